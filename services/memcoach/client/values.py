"""What an agent gives the SDK, and the warning that it may get back."""

import logging
import math
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from datetime import timedelta
from typing import Any, cast, get_args

from memcoach.core.delivery import is_reminder_id
from memcoach.errors import ConfigError
from memcoach.wire import messages
from memcoach.wire.messages import Evidence, Mark, Reminder, Tool

log = logging.getLogger(__name__)

ToolLike = Tool | Mapping[str, Any] | str


@dataclass(frozen=True, slots=True)
class Call:
    """A tool call of the agent. `arguments` and `result` may be any values.

    `failed=None` means unknown, and the coach then judges from the result. `held` marks a call
    that never ran, because `check` warned of it or it was denied permission.
    """

    tool: str
    arguments: Any = None
    result: Any = None
    _: KW_ONLY
    failed: bool | None = None
    id: str | None = None
    held: bool = False


@dataclass(frozen=True, slots=True)
class CallWarning:
    """Why a proposed call looks like a mistake. Show `text` to the agent in place of the result.

    From `vet_reply`, `call` is the index of the call, or None if the reply's text is at fault.
    """

    text: str
    evidence: tuple[Evidence, ...] = ()
    call: int | None = None


def seconds(wait: Any) -> float:
    """A `wait` as a number from 0 to infinity. A bad one must not raise into the agent."""
    try:
        number = wait.total_seconds() if isinstance(wait, timedelta) else float(wait or 0)
    except OverflowError:
        number = math.inf if wait > 0 else 0.0
    except (TypeError, ValueError):
        log.warning("`wait` must be a number of seconds, not %r. Not waiting.", wait)
        number = 0.0
    return number if number > 0 else 0.0


def checked_mark(reminder: object, mark: Mark) -> tuple[str, Mark]:
    id = reminder.id if isinstance(reminder, Reminder) else reminder
    if not (isinstance(id, str) and is_reminder_id(id)):
        raise ConfigError(f"`mark` takes a reminder, or its id such as 'r4', not {id!r:.80}.")
    if mark not in get_args(Mark):
        raise ConfigError(f"A mark is 'useful' or 'wrong', not {mark!r:.80}.")
    return id, mark


def wire_call(call: Call | messages.Call) -> messages.Call:
    """Not yet fit to send: `scrub` turns its values into text and JSON."""
    return messages.Call(
        call.tool, call.arguments, cast(str, call.result), call.failed, call.id, call.held
    )


def proposed_calls(text: object, calls: Iterable[Call] | Call | None) -> list[messages.Call]:
    """Refuses what would otherwise let a reply's calls go unvetted without a word."""
    given = [calls] if isinstance(calls, Call) else list(calls or ())
    texts = text if isinstance(text, list | tuple) else [text]
    if any(isinstance(item, Call) for item in texts):
        raise ConfigError("vet_reply takes the reply's text first: vet_reply(text, calls).")
    if not all(isinstance(call, Call) for call in given):
        raise ConfigError("Each of vet_reply's calls must be a memcoach.Call(tool, arguments).")
    return list(map(wire_call, given))


def wire_tools(tools: Iterable[ToolLike]) -> tuple[Tool, ...]:
    """Takes names, `Tool`s, and tool definitions as Anthropic, OpenAI and MCP write them."""
    return tuple(map(_wire_tool, tools))


def _wire_tool(tool: ToolLike) -> Tool:
    if isinstance(tool, Tool):
        return tool
    if isinstance(tool, str):
        return Tool(tool)
    fields = {**tool, **tool.get("function", {})} if isinstance(tool, Mapping) else {}
    if not (name := fields.get("name") or fields.get("type")):
        raise ConfigError("A tool must be a name, a memcoach.Tool, or a mapping with a name.")
    description = fields.get("description") or ""
    only_reads = (fields.get("annotations") or {}).get("readOnlyHint")
    writes = fields.get("writes", None if only_reads is None else not only_reads)
    return Tool(name, description, writes, fields.get("consequential"))
