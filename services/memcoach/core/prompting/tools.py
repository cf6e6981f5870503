"""Runs a model's tool calls. A tool is a Struct: a tag names it, a docstring describes it."""

import inspect
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from memcoach.core.chat import ToolCall, ToolSpec
from memcoach.core.draft import Draft, Refusal
from memcoach.core.log import Refused
from memcoach.wire.text import as_json, as_text, one_line

T = TypeVar("T", bound=Struct)

_MOST_CALLS = 64


class UpdateStatus(Struct, tag="memory_update_status"):
    """Replaces your private note on progress and open subgoals. The agent never sees it."""

    content: str


class Delete(Struct, tag="memory_delete"):
    """Deletes an entry that is wrong, outdated or covered by another."""

    memory_id: str


class StaySilent(Struct, tag="stay_silent"):
    """Ends the review with no reminder."""


@cache
def specs(tools: tuple[type[Struct], ...]) -> tuple[ToolSpec, ...]:
    return tuple(map(_spec, tools))


def run_calls(
    draft: Draft, calls: Iterable[ToolCall], tools: tuple[type[T], ...], run: Callable[[T], None]
) -> list[T]:
    """Runs each valid call and returns those. An invalid one is recorded and changes nothing."""
    by_name = {tool.__struct_config__.tag: tool for tool in tools}
    valid = []
    for index, call in enumerate(calls):
        arguments = as_json(call.arguments)
        try:
            if index == _MOST_CALLS:
                raise Refusal(f"a reply may hold {_MOST_CALLS} calls; the rest were not run")
            if call.name not in by_name:
                raise Refusal("there is no such tool in this phase")
            if not isinstance(arguments, dict):
                raise Refusal("the arguments are not a JSON object")
            # Models write null for "not given", and numbers as strings.
            given = {k: v for k, v in arguments.items() if v is not None and k != "type"}
            valid.append(msgspec.convert(given, by_name[call.name], strict=False))
            run(valid[-1])
        except (Refusal, msgspec.ValidationError) as error:
            name, shown = one_line(as_text(call.name), 80), one_line(as_text(arguments), 200)
            draft.record.refused.append(Refused(name, shown, one_line(str(error), 200)))
            if index == _MOST_CALLS:
                break
    return valid


def _spec(tool: type[Struct]) -> ToolSpec:
    (reference,), definitions = msgspec.json.schema_components([tool], ref_template="{name}")
    schema = _inline(reference, definitions)
    del schema["properties"]["type"]
    schema["required"].remove("type")
    description = " ".join(inspect.cleandoc(tool.__doc__ or "").split())
    return ToolSpec(str(tool.__struct_config__.tag), description, schema)


def _inline(node: Any, definitions: dict[str, Any]) -> Any:
    """Local servers often cannot follow `$ref`, and titles and defaults only cost tokens."""
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        target = definitions[node["$ref"]]
        node = {key: value for key, value in target.items() if key not in ("title", "description")}
    return {key: _inline(value, definitions) for key, value in node.items() if key != "default"}
