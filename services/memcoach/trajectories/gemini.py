"""The parts of a Gemini API message, as the Anthropic blocks that `chat` reads."""

import re
from typing import Any

from memcoach.wire.text import as_text

# Gemini CLI sends these in the user's name, to tell the model of its surroundings.
_INJECTED = re.compile(
    r"\s*(?:<session_context>|<hook_context>|This is the Gemini CLI\. We are setting up"
    r"|Here is the user's editor context|Here is a summary of changes in the user's editor)"
)


def to_block(part: Any) -> Any:
    """The API's JSON names fields in camel case, and its Python SDK in snake case."""
    if not isinstance(part, dict):
        return part
    if isinstance(call := part.get("functionCall") or part.get("function_call"), dict):
        return {**call, "type": "tool_use", "input": call.get("args")}
    if isinstance(answer := part.get("functionResponse") or part.get("function_response"), dict):
        return result_block(answer.get("id"), answer.get("response"))
    if part.get("thought") or _INJECTED.match(as_text(part.get("text"))):
        return {"type": "thinking"}
    if part.get("text") is not None:
        return {"type": "text", "text": part["text"]}
    attached = ("inlineData", "inline_data", "fileData", "file_data")
    kind = "file" if any(map(part.get, attached)) else next(iter(part), "thinking")
    return {"type": "thinking" if kind.startswith("thought") else kind}


def result_block(call_id: Any, response: Any) -> dict[str, Any]:
    """By the API's convention a response has an `output` or an `error`, or else is the output."""
    fields = response if isinstance(response, dict) else {}
    error = fields.get("error")
    output = error or (fields["output"] if fields.keys() == {"output"} else response)
    block = {"type": "tool_result", "tool_use_id": call_id, "content": as_text(output)}
    return block | {"is_error": True} if error else block
