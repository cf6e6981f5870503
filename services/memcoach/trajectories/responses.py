"""OpenAI's Responses items: a bare list, a response, or a request with its response."""

from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from memcoach.trajectories import chat
from memcoach.trajectories.run import Run, Unreadable, convert
from memcoach.trajectories.steps import (
    Result,
    RunBuilder,
    Turn,
    content_text,
    parse_arguments,
    unread_parts,
)
from memcoach.wire.messages import Call
from memcoach.wire.text import as_text

# Kinds of item that say nothing of what the agent did.
_BOOKKEEPING = ("reasoning", "mcp_list_tools", "mcp_approval_request", "mcp_approval_response")
# Each kind of call has its own name for its arguments.
_ARGUMENTS = ("arguments", "input", "action", "actions", "operation", "code", "queries")


class _Request(Struct):
    input: str | list[dict[str, Any]] | None = None
    instructions: str | list[Any] | None = None
    tools: list[chat.Definition] | None = None
    metadata: dict[str, Any] | None = None


class _Response(_Request):
    output: list[dict[str, Any]] = []


class _Log(_Response):
    """NeMo Gym calls the request `responses_create_params`."""

    request: _Request | None = None
    responses_create_params: _Request | None = None
    response: _Response | None = None
    reward: float | None = None
    instance_id: Any = None


def recognises(document: Any) -> bool:
    if isinstance(document, list):
        return any(map(_is_call, document))
    if not isinstance(document, dict):
        return False
    response = document.get("response") or document
    answered = isinstance(response, dict) and response.get("object") == "response"
    return answered or "responses_create_params" in document or _holds_items(document)


def read(document: Any) -> list[Run]:
    if isinstance(document, list):
        log = _Log(input=convert(document, list[dict[str, Any]]))
    else:
        log = convert(document, _Log)
    request, response = log.responses_create_params or log.request or log, log.response or log
    items = [*input_items(request.input), *response.output]
    if not items:
        raise Unreadable("there is no input and no output")
    builder = RunBuilder()
    builder.system(content_text(request.instructions or response.instructions))
    for item in items:
        builder.add(to_turn(item))
    run = builder.run
    run.declared = tuple(tool.as_tool() for tool in request.tools or response.tools or ())
    metadata = request.metadata or {}
    # NeMo Gym's SWE-bench runs have no input, and keep the task beside it.
    run.task = run.task or as_text(metadata.get("problem_statement"))
    run.task_id = as_text(log.instance_id or metadata.get("instance_id")) or None
    run.score = log.reward
    return [run]


def input_items(given: str | list[dict[str, Any]] | None) -> list[dict[str, Any]]:
    return [{"role": "user", "content": given}] if isinstance(given, str) else list(given or ())


def to_turn(item: dict[str, Any]) -> Turn:
    """One reply is spread over several items, so the agent's turns join."""
    kind = as_text(item.get("type") or "message")
    call_id = as_text(item.get("call_id") or item.get("id")) or None
    if kind == "message":
        turn = chat.to_turn(convert(item, chat.Message))
        return replace(turn, joins=turn.role == "agent")
    if kind.endswith("_output"):
        output = item.get("output")
        # A screenshot comes as one part, and not in a list.
        output = [output] if kind == "computer_call_output" else output
        result = Result(call_id, content_text(output), _failed(item))
        return Turn("user", results=(result,), unread=unread_parts(output))
    if kind.endswith("_call"):
        given = next((item[name] for name in _ARGUMENTS if name in item), None)
        arguments = parse_arguments(given) if "arguments" in item else given
        call = Call(as_text(item.get("name") or kind.removesuffix("_call")), arguments, id=call_id)
        if not item.get("call_id") and kind != "function_call":
            # The API ran this tool itself, so the same item holds the result.
            output = item.get("error") or item.get("output") or item.get("outputs")
            call = replace(
                call, result=as_text(output or item.get("results")), failed=_failed(item)
            )
        return Turn("agent", calls=(call,), joins=True)
    if kind == "compaction":
        return Turn("system", compacted=True)
    return Turn("system", unread=() if kind in _BOOKKEEPING else (f"item {kind}",))


def _failed(item: dict[str, Any]) -> bool | None:
    return True if item.get("status") == "failed" or item.get("error") else None


def _is_call(item: Any) -> bool:
    return isinstance(item, dict) and str(item.get("type")).endswith(("_call", "_call_output"))


def _holds_items(request: dict[str, Any]) -> bool:
    items = request.get("input")
    return isinstance(items, list) and any(_is_call(i) or chat.is_message(i) for i in items)
