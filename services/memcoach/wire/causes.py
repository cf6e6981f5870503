"""Plain words for the codes in `degraded` and `skipped`, which `docs/using/protocol.md` lists."""

WORDS = {
    "over_budget": "over budget",
    "busy": "no model slot was free",
    "model_slow": "the model was slow",
    "model_timeout": "the model timed out",
    "model_overloaded": "the provider was overloaded",
    "model_error": "the provider gave an error",
    "model_refused": "the model refused",
    "model_truncated": "the answer was cut off",
    "model_context": "the prompt was too long",
    "model_paused": "the model paused its turn",
    "model_invalid": "the answer had no usable call",
    "no_model": "no model is set",
    "unknown_policy": "the policy is unknown",
    "recovered": "recovered after a loss in Redis",
    "unavailable": "the session could not be read",
    "internal_error": "an internal error",
    "unreachable": "the coach was unreachable",
    "closed": "the session was closed",
    "shadow": "in shadow",
    "vet_cap": "over the cap on vets",
    "no_vets": "the policy does not vet",
    "not_consequential": "not consequential",
    "overtaken": "a review had read later steps",
    "timeout": "the wait ran out",
    "old_worker": "the worker is too old to vet",
}


def in_words(cause: str) -> str:
    """A later release may send a cause that this one does not know."""
    return WORDS.get(cause) or cause.replace("_", " ")
