"""OpenHands' events: a list of them, or the `history` of an evaluation's or a resolver's output.

An event is an action or an observation. Older ones have no id or source, and keep their arguments
at the top.
"""

import re
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from memcoach.trajectories import chat, results
from memcoach.trajectories.run import Run, convert
from memcoach.trajectories.steps import RunBuilder
from memcoach.wire.messages import Call
from memcoach.wire.text import as_text

_CALLS = {
    "browse", "browse_interactive", "call_tool_mcp", "delegate", "edit", "finish", "read", "reject",
    "run", "run_ipython", "task_tracking", "think", "write",
}  # fmt: skip
_TOOLS = {"run": "execute_bash", "run_ipython": "execute_ipython_cell"}
_BOOKKEEPING = {"agent_state_changed", "change_agent_state", "condensation_request", "null"}
_NOT_ARGUMENTS = {
    "action", "action_risk", "blocking", "confirmation_state", "hidden", "impl_source",
    "is_confirmed", "keep_prompt", "kernel_init_code", "security_risk", "thought",
}  # fmt: skip
# How its file editors say that they made no change.
_REFUSED_EDIT = re.compile(r"ERROR:|\[Your proposed edit has introduced|\[No exact match found")


class _Choice(Struct):
    message: chat.Message


class _Response(Struct):
    id: str | None = None
    choices: list[_Choice] = []


class _Metadata(Struct):
    tool_call_id: str | None = None
    model_response: _Response | None = None


class _Event(Struct):
    id: int | None = None
    source: str | None = None
    action: str | None = None
    observation: str | None = None
    cause: int | None = None
    args: dict[str, Any] | None = None
    extras: dict[str, Any] | None = None
    tool_call_metadata: _Metadata | None = None


class _Report(Struct):
    resolved: bool | None = None


class _Output(Struct):
    history: list[Any] | None
    instance_id: str | int | None = None
    report: _Report | None = None


def is_line(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and "source" in value
        and ("action" in value or "observation" in value)
    )


def recognises(document: Any) -> bool:
    if isinstance(document, list):
        return any(map(is_line, document))
    return isinstance(document, dict) and {"history", "instruction"} <= document.keys()


def read(document: Any) -> list[Run]:
    output = _Output(document) if isinstance(document, list) else convert(document, _Output)
    # The oldest outputs pair each action with its observation.
    raw = [e for item in output.history or () for e in (item if isinstance(item, list) else [item])]
    reader = _Reader()
    for event, fields in zip(convert(raw, list[_Event]), raw, strict=True):
        reader.add(event, fields)
    run = reader.builder.run
    run.task_id = as_text(output.instance_id) or None
    if output.report and output.report.resolved is not None:
        run.score = float(output.report.resolved)
    return [run]


class _Reader:
    def __init__(self) -> None:
        self.builder = RunBuilder()
        self._response: str | None = None

    def add(self, event: _Event, fields: dict[str, Any]) -> None:
        if (event.action or event.observation) in _BOOKKEEPING:
            return
        if event.action:
            self._act(event, fields if event.args is None else event.args)
        elif event.observation:
            self._observe(event, as_text(fields.get("content")), event.extras or fields)
        else:
            self.builder.unread("event that is no action or observation")

    def _act(self, event: _Event, args: dict[str, Any]) -> None:
        builder, text = self.builder, as_text(args.get("content"))
        steps = builder.run.steps
        if event.action == "system":
            builder.system(text)
            tools = convert(args.get("tools") or [], list[chat.Definition])
            builder.run.declared = tuple(tool.as_tool() for tool in tools)
        elif event.action == "message":
            users_turn = not steps or not (steps[-1].calls or steps[-1].user)
            by_user = event.source == "user" if event.source else users_turn
            (builder.user if by_user else builder.reply)(text)
        elif event.action == "condensation":
            builder.mark_compacted()
        elif event.action in _CALLS or event.tool_call_metadata:
            if event.source != "user":
                self._call(event, args)
        elif event.action != "recall":
            builder.unread(f"action {event.action}")

    def _call(self, event: _Event, args: dict[str, Any]) -> None:
        """The call as the model made it, or else as OpenHands understood it."""
        tool, call_id = _TOOLS.get(event.action or "", event.action or ""), _id(event.id)
        call = Call(tool, {k: v for k, v in args.items() if k not in _NOT_ARGUMENTS}, id=call_id)
        text, metadata = as_text(args.get("thought")), event.tool_call_metadata or _Metadata()
        response = metadata.model_response or _Response()
        for turn in (chat.to_turn(choice.message) for choice in response.choices[:1]):
            text = turn.text or text
            for made in turn.calls:
                if made.id == metadata.tool_call_id:
                    call = replace(made, id=call_id)
        if response.id and response.id == self._response:
            self.builder.extend_reply("", [call])
        else:
            self.builder.reply(text, [call])
        self._response = response.id

    def _observe(self, event: _Event, text: str, extras: dict[str, Any]) -> None:
        builder, steps = self.builder, self.builder.run.steps
        waiting = bool(steps) and any(call.result is None for call in steps[-1].calls)
        if event.observation == "recall":
            if instructions := as_text(extras.get("repo_instructions")):
                builder.system(instructions)
        elif event.observation == "error" and event.source == "agent" and not waiting:
            # The reply itself is not kept when its call could not be parsed.
            builder.reply("")
            builder.amend(observation=text, failed=True)
        elif event.observation == "user_rejected":
            builder.result(_id(event.cause), text)
            results.deny(builder, _id(event.cause))
        else:
            builder.result(_id(event.cause), text, _failed(event, text, extras))


def _failed(event: _Event, text: str, extras: dict[str, Any]) -> bool | None:
    if event.observation == "run":
        metadata = extras.get("metadata")
        code = (metadata if isinstance(metadata, dict) else extras).get("exit_code")
        # -1 is a command that is still running.
        return None if code in (None, -1) else code != 0
    if event.observation == "error" or _REFUSED_EDIT.match(text):
        return True
    return False if event.observation in ("edit", "read", "write") else None


def _id(number: int | None) -> str | None:
    return None if number is None else str(number)
