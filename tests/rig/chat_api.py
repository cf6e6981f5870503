"""OpenAI's chat completions."""

import json
from collections.abc import Iterator, Mapping

from tests.rig.openai_rules import chat_violations
from tests.rig.prompt_cache import Billed
from tests.rig.scripts import Answer, Asked, Json, Rejected, as_json, halves, text_of

_INSTRUCTING = ("system", "developer")


class ChatApi:
    def read(self, body: Json, headers: Mapping[str, str]) -> Asked:
        if not (body.get("model") and (messages := body.get("messages"))):
            raise Rejected("model and messages are required")
        if reason := next(chat_violations(body), None):
            raise Rejected(reason)
        _check_order(messages)
        tools = [tool["function"]["name"] for tool in body.get("tools") or []]
        shown = messages[1:] if messages[0]["role"] in _INSTRUCTING else messages
        prompt = "\n\n".join(text_of(message.get("content")) for message in shown)
        turn = sum(message["role"] == "assistant" for message in messages)
        billed = Billed(len(json.dumps(body)), 0, 0)
        return Asked(body, headers, tools, messages, prompt, turn, billed)

    def reply(self, asked: Asked, answer: Answer, number: int) -> Json:
        message: Json = {"role": "assistant", "content": answer.text or None}
        if answer.calls:
            message["tool_calls"] = [
                {
                    "id": f"call_{number}_{index}",
                    "type": "function",
                    "function": {"name": name, "arguments": as_json(arguments)},
                }
                for index, (name, arguments) in enumerate(answer.calls)
            ]
        reason = answer.stop_reason or ("tool_calls" if answer.calls else "stop")
        read, written = asked.tokens
        return {
            "id": f"chatcmpl-{number}",
            "object": "chat.completion",
            "created": 1,
            "model": asked.body["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": reason}],
            "usage": {
                "prompt_tokens": read,
                "completion_tokens": written,
                "total_tokens": read + written,
            },
        }

    def stream(self, asked: Asked, reply: Json) -> str:
        (choice,) = reply["choices"]
        chunk = reply | {"object": "chat.completion.chunk", "usage": None}
        parts = [(delta, None) for delta in _deltas(choice["message"])]
        chunks = [
            chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}
            for delta, reason in [*parts, ({}, choice["finish_reason"])]
        ]
        if (asked.body.get("stream_options") or {}).get("include_usage"):
            chunks.append(chunk | {"choices": [], "usage": reply["usage"]})
        return "".join(f"data: {data}\n\n" for data in [*map(json.dumps, chunks), "[DONE]"])


def _check_order(messages: list[Json]) -> None:
    waiting: set[str] = set()
    for index, message in enumerate(messages):
        if message["role"] not in (*_INSTRUCTING, "user", "assistant", "tool"):
            raise Rejected(f"messages[{index}].role: invalid value {message['role']}")
        if message["role"] == "tool":
            if message.get("tool_call_id") not in waiting:
                raise Rejected(f"messages[{index}]: a 'tool' message must answer a preceding call")
            waiting.remove(message["tool_call_id"])
        elif waiting:
            break
        else:
            waiting = {call["id"] for call in message.get("tool_calls") or []}
    if waiting:
        raise Rejected(f"'tool_calls' must be followed by a 'tool' message for {min(waiting)}")


def _deltas(message: Json) -> Iterator[Json]:
    yield {"role": "assistant"}
    for piece in halves(message["content"] or ""):
        yield {"content": piece}
    for index, call in enumerate(message.get("tool_calls", [])):
        opening = call | {"index": index, "function": call["function"] | {"arguments": ""}}
        yield {"tool_calls": [opening]}
        for piece in halves(call["function"]["arguments"]):
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}
