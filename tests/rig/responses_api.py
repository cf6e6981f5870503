"""OpenAI's Responses API, which stores a conversation for `previous_response_id` to continue."""

from collections.abc import Iterator, Mapping
from itertools import groupby, pairwise

from tests.rig.openai_rules import BreakpointCache, responses_violations
from tests.rig.prompt_cache import CHARS_A_TOKEN
from tests.rig.scripts import Answer, Asked, Json, Rejected, as_json, halves, named_events, text_of


class ResponsesApi:
    def __init__(self) -> None:
        self._cache = BreakpointCache()
        self._stored: dict[str, list[Json]] = {}

    def read(self, body: Json, headers: Mapping[str, str]) -> Asked:
        if not body.get("model"):
            raise Rejected("model is required")
        previous, given = body.get("previous_response_id"), body.get("input", [])
        if previous and previous not in self._stored:
            raise Rejected(f"Previous response with id '{previous}' not found.")
        new = [{"role": "user", "content": given}] if isinstance(given, str) else given
        items = [*self._stored.get(previous or "", []), *new]
        _check(items)
        if reason := next(responses_violations(body, items), None):
            raise Rejected(reason)
        tools = [tool.get("name", tool["type"]) for tool in body.get("tools") or []]
        prompt = "\n\n".join(text_of(item.get("content") or item.get("output")) for item in items)
        turn = sum(models for models, _ in groupby(items, _from_model))
        return Asked(body, headers, tools, items, prompt, turn, self._cache.bill(body, items))

    def reply(self, asked: Asked, answer: Answer, number: int) -> Json:
        output = list(_output(answer, number))
        if asked.body.get("store") is not False:
            self._stored[f"resp_{number}"] = [*asked.messages, *output]
        read, written = asked.tokens
        return {
            "id": f"resp_{number}",
            "object": "response",
            "created_at": 1,
            "status": "incomplete" if answer.stop_reason else "completed",
            "incomplete_details": {"reason": answer.stop_reason} if answer.stop_reason else None,
            "model": asked.body["model"],
            "previous_response_id": asked.body.get("previous_response_id"),
            "output": output,
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": asked.body.get("tools") or [],
            "usage": {
                "input_tokens": read,
                "input_tokens_details": {
                    "cached_tokens": asked.billed.read // CHARS_A_TOKEN,
                    "cache_write_tokens": asked.billed.written // CHARS_A_TOKEN,
                },
                "output_tokens": written,
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": read + written,
            },
        }

    def stream(self, asked: Asked, reply: Json) -> str:
        opening: Json = reply | {"status": "in_progress", "output": [], "usage": None}
        events: list[tuple[str, Json]] = [
            ("created", {"response": opening}),
            *(
                (name, fields | {"output_index": index})
                for index, item in enumerate(reply["output"])
                for name, fields in _item_events(item)
            ),
            ("completed", {"response": reply}),
        ]
        return named_events(
            [
                {"type": f"response.{name}", "sequence_number": number, **fields}
                for number, (name, fields) in enumerate(events)
            ]
        )


def _from_model(item: Json) -> bool:
    return item.get("role") == "assistant" or item.get("type") in ("function_call", "reasoning")


def _check(items: list[Json]) -> None:
    if not items:
        raise Rejected("input is required")
    calls, outputs = (
        {item["call_id"] for item in items if item.get("type") == kind}
        for kind in ("function_call", "function_call_output")
    )
    if calls - outputs:
        raise Rejected(f"No tool output found for function call {min(calls - outputs)}.")
    if outputs - calls:
        raise Rejected(f"No tool call found for function call output {min(outputs - calls)}.")
    ids = [item["id"] for item in items if item.get("id")]
    if len(set(ids)) < len(ids):
        raise Rejected("Duplicate item found. Remove duplicate items from your input.")
    for item, following in pairwise([*items, {}]):
        if item.get("type") == "reasoning" and not _from_model(following):
            raise Rejected("A 'reasoning' item was provided without its required following item.")


def _output(answer: Answer, number: int) -> Iterator[Json]:
    if answer.thinking:
        summary = [{"type": "summary_text", "text": answer.thinking}]
        yield {"type": "reasoning", "id": f"rs_{number}", "summary": summary}
    if answer.text:
        yield {
            "type": "message",
            "id": f"msg_{number}",
            "role": "assistant",
            "status": "completed",
            "content": [{"type": "output_text", "text": answer.text, "annotations": []}],
        }
    for index, (name, arguments) in enumerate(answer.calls):
        yield {
            "type": "function_call",
            "id": f"fc_{number}_{index}",
            "call_id": f"call_{number}_{index}",
            "status": "completed",
            "name": name,
            "arguments": as_json(arguments),
        }


def _item_events(item: Json) -> Iterator[tuple[str, Json]]:
    at = {"item_id": item["id"]}
    if item["type"] == "function_call":
        yield "output_item.added", {"item": item | {"arguments": "", "status": "in_progress"}}
        for piece in halves(item["arguments"]):
            yield "function_call_arguments.delta", at | {"delta": piece}
        yield "function_call_arguments.done", at | {"arguments": item["arguments"]}
    elif item["type"] == "message":
        (part,), at = item["content"], at | {"content_index": 0}
        yield "output_item.added", {"item": item | {"content": [], "status": "in_progress"}}
        yield "content_part.added", at | {"part": part | {"text": ""}}
        for piece in halves(part["text"]):
            yield "output_text.delta", at | {"delta": piece, "logprobs": []}
        yield "output_text.done", at | {"text": part["text"], "logprobs": []}
        yield "content_part.done", at | {"part": part}
    else:
        yield "output_item.added", {"item": item}
    yield "output_item.done", {"item": item}
