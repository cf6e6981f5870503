"""Puts a streamed reply together as the API would have sent it whole, or as far as it came."""

from typing import Any

from memcoach.trajectories.steps import parse_arguments

Json = dict[str, Any]


def events_in(stream: str) -> list[Json]:
    """Server-sent events, as these APIs write them: one JSON object a line."""
    lines = (line.removeprefix("data:") for line in stream.split("\n") if line.startswith("data:"))
    return [event for event in map(parse_arguments, lines) if isinstance(event, dict)]


def anthropic_message(events: list[Json]) -> Json:
    """The whole message, but for the text of its thinking blocks."""
    message: Json = {}
    blocks: dict[int, Json] = {}
    for event in events:
        if event.get("type") == "message_start":
            message = event["message"]
        elif event.get("type") == "content_block_start":
            blocks[event["index"]] = event["content_block"]
        elif event.get("type") == "content_block_delta":
            block = blocks[event["index"]]
            for field in ("text", "partial_json", "content", "encrypted_content"):
                if piece := event["delta"].get(field):
                    block[field] = (block.get(field) or "") + piece
    for block in blocks.values():
        if "partial_json" in block:
            block["input"] = parse_arguments(block.pop("partial_json"))
    return message | {"content": [*message.get("content", ()), *blocks.values()]}


def chat_completion(events: list[Json]) -> Json:
    """The whole completion, with its first choice only."""
    choices = (choice for event in events for choice in event.get("choices") or ())
    deltas = [choice.get("delta") or {} for choice in choices if not choice.get("index")]
    calls: dict[int, Json] = {}
    for piece in (piece for delta in deltas for piece in delta.get("tool_calls") or ()):
        call = calls.setdefault(piece.get("index", 0), {})
        call["id"] = call.get("id") or piece.get("id")
        for kind in ("function", "custom"):
            for field, text in (piece.get(kind) or {}).items():
                part = call.setdefault(kind, {})
                part[field] = part.get(field, "") + (text or "")
    text = "".join(delta.get("content") or delta.get("refusal") or "" for delta in deltas)
    message = {"role": "assistant", "content": text, "tool_calls": list(calls.values())}
    return {"choices": [{"message": message}]}


def openai_response(events: list[Json]) -> Json:
    done = [event["item"] for event in events if event.get("type") == "response.output_item.done"]
    latest: Json = next((e["response"] for e in reversed(events) if "response" in e), {})
    return latest | {"output": done or latest.get("output")}
