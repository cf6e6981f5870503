"""What a session can be found by. `lua/tags.lua` keeps a set of sessions for each tag."""

from collections.abc import Mapping
from functools import lru_cache
from hashlib import blake2s

from memcoach.core.state import State
from memcoach.core.trouble import trouble_of
from memcoach.wire.subjects import token

TROUBLE = "trouble"
ANY_CAUSE = "any"


@lru_cache(maxsize=256)
def of_policy(policy: str) -> str:
    return f"policy={token(policy)}"


def of_cause(degraded: str) -> str:
    return f"degraded={token(degraded)}"


def of_start(scope: str | None, labels: Mapping[str, str]) -> list[str]:
    """These are hashed, so that no key's name holds an end user's."""
    names = [f"{key}={value}" for key, value in labels.items()]
    names += [f"={scope}"] if scope else []
    return ["#" + blake2s(name.encode(), digest_size=12).hexdigest() for name in names]


def of_session(state: State) -> tuple[str, str]:
    """The session's tags, and the figures that it is sorted by, as the scripts take them."""
    tags = [of_policy(state.policy), "finished" if state.finished else "open"]
    if state.scope or state.labels:
        tags += of_start(state.scope, state.labels)
    if state.degraded:
        tags += of_cause(state.degraded), of_cause(ANY_CAUSE)
    if trouble_of(state):
        tags.append(TROUBLE)
    return " ".join(tags), f"{state.cost} {state.reminders}"
