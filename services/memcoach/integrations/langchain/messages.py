"""LangChain's messages and tools, in the forms that the tracker reads."""

from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.tools import BaseTool

from memcoach.client.values import ToolLike
from memcoach.integrations._conversation.runs import Json, tool_result, tool_use, unread_on_error
from memcoach.wire.messages import Tool

_ROLES = {"human": "user"}
# Text and calls are read from the message's own fields, as its blocks may leave out calls and
# streamed text.
_READ_FROM_FIELDS = ("text", "tool_call", "tool_call_chunk", "invalid_tool_call")


def to_tool(tool: BaseTool | Json) -> ToolLike:
    return Tool(tool.name, tool.description) if isinstance(tool, BaseTool) else tool


@unread_on_error
def to_chat(message: BaseMessage) -> Json:
    if isinstance(message, ToolMessage):
        return tool_result(message.tool_call_id, message.content, failed=message.status == "error")
    if message.additional_kwargs.get("lc_source") == "summarization":
        # A model wrote it, so it must not count as the user's word.
        return {"role": "system", "content": message.content}
    if not isinstance(message, AIMessage):
        role = getattr(message, "role", None) or _ROLES.get(message.type, message.type)
        return {"role": role, "content": message.content}
    blocks: list[Any] = [b for b in message.content_blocks if b["type"] not in _READ_FROM_FIELDS]
    calls: list[Any] = [*message.tool_calls, *message.invalid_tool_calls]
    uses = [tool_use(call["id"], call["name"], call["args"]) for call in calls]
    return {"role": "assistant", "content": [message.text, *map(_block, blocks), *uses]}


@unread_on_error
def _block(block: Json) -> Any:
    """LangChain's standard block as Anthropic writes it."""
    match block["type"]:
        case "server_tool_call":
            return tool_use(block["id"], block["name"], block["args"])
        case "server_tool_result":
            return {
                "type": "tool_result",
                "tool_use_id": block["tool_call_id"],
                "content": block.get("output"),
                "is_error": block["status"] == "error",
            }
        case "non_standard":
            return block["value"]
    return block
