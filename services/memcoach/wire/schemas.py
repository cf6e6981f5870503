"""Generates `schemas/v1/` from the messages: `python -m memcoach.wire.schemas schemas/v1`."""

import sys
from pathlib import Path
from typing import Any

import msgspec

from memcoach.wire import lookups, subjects
from memcoach.wire import messages as m

_WRITER = "5f1c0a9be2d74c63"
_EVIDENCE = (m.Evidence("tool", 2, "bash: pytest: command not found", "p2"),)

EXAMPLES: dict[str, msgspec.Struct] = {
    "start": m.Start(
        writer=_WRITER,
        seq=1,
        task="Make the tests pass. Do not edit the tests.",
        tools=(m.Tool("bash", "Runs a shell command."), m.Tool("deploy", writes=True)),
        scope="acme/billing",
        labels={"user": "u7"},
    ),
    "step": m.Step(
        writer=_WRITER,
        seq=8,
        agent="Running the tests again.",
        calls=(m.Call("bash", {"command": "pytest"}, "bash: pytest: command not found", True),),
    ),
    "receipt": m.Receipt(writer=_WRITER, seq=9, shown=("r7",)),
    "end": m.End(writer=_WRITER, seq=10, score=1.0),
    "query": m.Query(writer=_WRITER, take=True),
    "vet": m.Vet(
        id="9d2e61b0",
        writer=_WRITER,
        seq=8,
        calls=(m.Call("deploy", {"to": "production"}),),
        asked=(0,),
    ),
    "vetted": m.Vetted(
        "9d2e61b0", (m.Objection("v9d2e61b0.0", "The tests have never run.", _EVIDENCE, 0),)
    ),
    "recall": lookups.Recall("41c7", "which port did the tests use?"),
    "recalled": lookups.Recalled(
        "41c7", (lookups.Passage(3, "listening on port 8443", "tool", "bash command: make test"),)
    ),
    "brief": lookups.BriefRequest("8be0", max_chars=2_000),
    "briefed": lookups.Briefed("8be0", skipped="shadow"),
    "erasure": m.Erasure(writers=(_WRITER,)),
    "verdict": m.Verdict(
        revision=1_798_200_000_000_000,
        decision="remind",
        first=7,
        through=7,
        writers={_WRITER: 8},
        reminder=m.Reminder("r7", "`pytest` was already missing at step 2.", 7, 3, _EVIDENCE),
        holder=_WRITER,
        cues=(m.Cue("c2", "bash", "`pytest` was missing at step 2.", program="pytest"),),
        failures=(m.FailedCall("f3a81c07d94be", 7, "bash: pytest: command not found"),),
    ),
    "error": m.Problem("malformed", "Expected `str`, got `int` - at `$.agent`"),
}

# Channel: its subject prefix, what a worker does there, and its messages.
_CHANNELS = {
    "steps": (subjects.STEPS, "receive", ("start", "step", "receipt", "end")),
    "queries": (subjects.QUERIES, "receive", ("query", "vet", "recall", "brief")),
    "erasures": (subjects.ERASURES, "receive", ("erasure",)),
    "replies": (subjects.REPLIES, "send", ("verdict", "vetted", "recalled", "briefed", "error")),
}
_TOKEN = "as UTF-8, with every byte but A-Z, a-z, 0-9, _ and - percent-encoded in upper case."


def generate() -> dict[str, bytes]:
    """Every file of `schemas/v1/`, by its relative path."""
    documents: dict[str, Any] = {"asyncapi.json": _asyncapi()}
    for name, example in EXAMPLES.items():
        documents[f"examples/{name}.json"] = example
        documents[f"{name}.schema.json"] = {
            "$schema": "https://json-schema.org/draft/2020-12/schema",
            **msgspec.json.schema(type(example)),
        }
    return {
        path: msgspec.json.format(msgspec.json.encode(document)) + b"\n"
        for path, document in documents.items()
    }


def _asyncapi() -> dict[str, Any]:
    references, schemas = msgspec.json.schema_components(
        [type(example) for example in EXAMPLES.values()], ref_template="#/components/schemas/{name}"
    )
    return {
        "asyncapi": "3.0.0",
        "info": {
            "title": "memcoach",
            "version": "1",
            "description": "The NATS subjects of a memcoach worker.",
        },
        "defaultContentType": "application/json",
        "channels": {
            channel: {
                "address": f"{prefix}.{{tenant}}.{{session}}",
                "parameters": {
                    "tenant": {"description": f"The tenant's name, {_TOKEN}"},
                    "session": {"description": f"The session's id, {_TOKEN}"},
                },
                "messages": {name: {"$ref": f"#/components/messages/{name}"} for name in names},
            }
            for channel, (prefix, _, names) in _CHANNELS.items()
        },
        "operations": {
            f"{action}_{channel}": {"action": action, "channel": {"$ref": f"#/channels/{channel}"}}
            for channel, (_, action, _) in _CHANNELS.items()
        },
        "components": {
            "messages": {
                name: {"name": name, "payload": reference, "examples": [{"payload": example}]}
                for (name, example), reference in zip(EXAMPLES.items(), references, strict=True)
            },
            "schemas": schemas,
        },
    }


if __name__ == "__main__":
    for relative, content in generate().items():
        target = Path(sys.argv[1], relative)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content)
