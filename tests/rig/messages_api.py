"""Anthropic's Messages API. Every reply opens with a signed thinking block."""

import json
from collections.abc import Iterator, Mapping

from tests.rig.messages_rules import violations
from tests.rig.prompt_cache import CHARS_A_TOKEN, PromptCache
from tests.rig.scripts import Answer, Asked, Json, Rejected, halves, named_events, text_of
from tests.rig.thinking import sign


class MessagesApi:
    def __init__(self, cache: PromptCache) -> None:
        self._cache = cache
        self._threads: dict[str, Json] = {}

    def read(self, body: Json, headers: Mapping[str, str]) -> Asked:
        if "anthropic-version" not in headers:
            raise Rejected("anthropic-version: header is required")
        whole = self._whole(body)
        if reason := next(violations(whole, headers.get("anthropic-beta", "")), None):
            raise Rejected(reason)
        messages = whole["messages"]
        roles = [message["role"] for message in messages]
        shown = (
            text_of(message.get("content"))
            for index, message in enumerate(messages)
            if not (message.get("clear_at") == "next_user_message" and "user" in roles[index:])
        )
        tools = [tool["name"] for tool in whole.get("tools", [])]
        prompt, turn = "\n\n".join(shown), roles.count("assistant")
        return Asked(body, headers, tools, messages, prompt, turn, self._cache.bill(whole))

    def reply(self, asked: Asked, answer: Answer, number: int) -> Json:
        whole = self._whole(asked.body)
        signature = sign(whole, answer.thinking)
        content: list[Json] = [
            {"type": "thinking", "thinking": answer.thinking, "signature": signature}
        ]
        if answer.text:
            content.append({"type": "text", "text": answer.text})
        content += [
            {"type": "tool_use", "id": f"toolu_{number}_{index}", "name": name, "input": arguments}
            for index, (name, arguments) in enumerate(answer.calls)
        ]
        if "thread" in whole:
            answered = {"role": "assistant", "content": content}
            self._threads[f"msg_{number}"] = whole | {"messages": [*asked.messages, answered]}
        return {
            "id": f"msg_{number}",
            "type": "message",
            "role": "assistant",
            "model": asked.body["model"],
            "content": content,
            "stop_reason": answer.stop_reason or ("tool_use" if answer.calls else "end_turn"),
            "stop_sequence": None,
            "usage": {
                "input_tokens": asked.billed.fresh // CHARS_A_TOKEN,
                "cache_read_input_tokens": asked.billed.read // CHARS_A_TOKEN,
                "cache_creation_input_tokens": asked.billed.written // CHARS_A_TOKEN,
                "output_tokens": asked.tokens[1],
            },
        }

    def stream(self, asked: Asked, reply: Json) -> str:
        opening: Json = reply | {"content": [], "stop_reason": None}
        ending = {"stop_reason": reply["stop_reason"], "stop_sequence": None}
        return named_events(
            [
                {"type": "message_start", "message": opening},
                *(e for i, block in enumerate(reply["content"]) for e in _block_events(i, block)),
                {"type": "message_delta", "delta": ending, "usage": reply["usage"]},
                {"type": "message_stop"},
            ]
        )

    def _whole(self, body: Json) -> Json:
        """A request that continues a thread holds only the new messages."""
        previous = body.get("thread", {}).get("previous_message_id")
        if previous is None:
            return body
        if (stored := self._threads.get(previous)) is None:
            raise Rejected(f"thread: {previous} was not found")
        kept = {name: stored[name] for name in ("system", "tools") if name in stored}
        return kept | body | {"messages": stored["messages"] + body["messages"]}


def _block_events(index: int, block: Json) -> Iterator[Json]:
    kind = block["type"]
    empty: Json
    if kind == "tool_use":
        empty = {"input": {}}
        pieces = halves(json.dumps(block["input"]))
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
    else:
        empty = {key: "" for key in block if key != "type"}
        deltas = [{"type": f"{kind}_delta", kind: piece} for piece in halves(block[kind])]
    if kind == "thinking":
        deltas.append({"type": "signature_delta", "signature": block["signature"]})
    yield {"type": "content_block_start", "index": index, "content_block": block | empty}
    for delta in deltas:
        yield {"type": "content_block_delta", "index": index, "delta": delta}
    yield {"type": "content_block_stop", "index": index}
