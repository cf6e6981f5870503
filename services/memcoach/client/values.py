"""What an agent gives the SDK, and the warning that it may get back."""

from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, cast

from memcoach.errors import ConfigError
from memcoach.wire import messages
from memcoach.wire.messages import Evidence, Tool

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


def wire_call(call: Call | messages.Call) -> messages.Call:
    """Not yet fit to send: `scrub` turns its values into text and JSON."""
    return messages.Call(
        call.tool, call.arguments, cast(str, call.result), call.failed, call.id, call.held
    )


def wire_tools(tools: Iterable[ToolLike]) -> tuple[Tool, ...]:
    """Takes names, `Tool`s, and tool definitions as the Anthropic and OpenAI APIs write them."""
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
    return Tool(name, description, fields.get("writes"), fields.get("consequential"))
