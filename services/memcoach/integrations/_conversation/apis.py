"""The three model APIs: where a request has its history, where a reminder goes, what a reply is.

The client wrappers and the proxy both use these. A message may be `Raw` JSON, which stays as it is
unless it has to change.
"""

from collections.abc import Sequence
from typing import Any, Protocol

import msgspec

from memcoach.integrations._conversation.requests import Reply, Request
from memcoach.integrations._conversation.tracker import Plan
from memcoach.trajectories import streams
from memcoach.trajectories.responses import input_items
from memcoach.trajectories.streams import Json

# Any other block is work that the server did, which asking again would repeat.
_PROPOSALS = {"text", "thinking", "redacted_thinking", "tool_use"}
# Where gateways carry Claude's thinking blocks in a chat message.
_THINKING = ("thinking_blocks", "reasoning_details")


class Api(Protocol):
    # The field of a request that holds its history.
    field: str

    def request(self, body: Json) -> Request: ...

    def edited(self, messages: Sequence[Any], plan: Plan) -> list[Any]:
        """The messages with the plan's reminders, and without the thinking that it leaves out."""

    def assemble(self, events: list[Json]) -> Json:
        """A streamed reply, as the API would have sent it whole."""

    def reply(self, body: Json, answer: Json) -> Reply: ...

    def can_ask_again(self, body: Json, answer: Json) -> bool:
        """Whether the reply can be dropped without leaving a trace on the server."""

    def is_stored(self, body: Json) -> bool:
        """Whether the server keeps the history, so that the next request need not repeat it."""


class Messages:
    field = "messages"

    def request(self, body: Json) -> Request:
        thread = body.get("thread")
        previous = thread.get("previous_message_id") if isinstance(thread, dict) else None
        tools = body.get("tools") or ()
        return Request(body["messages"], body.get("system"), tools, previous or "")

    def is_a_turn(self, body: Json) -> bool:
        """A request for a summary is no turn of the agent, so a reminder there would be wasted."""
        return not body.get("compaction")

    def edited(self, messages: Sequence[Any], plan: Plan, role: str = "user") -> list[Any]:
        edited = list(messages)
        for index in reversed(plan.changed):
            message, texts = opened(messages[index]), plan.after(index)
            if message["role"] == "assistant":
                kept = [b for b in _blocks(message) if not b["type"].endswith("thinking")]
                edited[index : index + 1] = [message | {"content": kept}] if kept else []
            elif not texts:
                continue
            elif role == "user":
                added = [{"type": "text", "text": text} for text in texts]
                edited[index] = message | {"content": [*_blocks(message), *added]}
            # If a user's turn comes next, the reminder got no reply. It is left out, as the API
            # allows no user's turn straight after it.
            elif [opened(after)["role"] for after in messages[index + 1 : index + 2]] != ["user"]:
                edited[index + 1 : index + 1] = [
                    {"role": "system", "content": text, "clear_at": "next_user_message"}
                    for text in texts
                ]
        return edited

    def assemble(self, events: list[Json]) -> Json:
        return streams.anthropic_message(events)

    def reply(self, body: Json, answer: Json) -> Reply:
        content = answer.get("content") or []
        return Reply([{"role": "assistant", "content": content}], answer.get("id") or "")

    def can_ask_again(self, body: Json, answer: Json) -> bool:
        return {block["type"] for block in answer.get("content", ())} <= _PROPOSALS

    def is_stored(self, body: Json) -> bool:
        return "thread" in body


class _OpenAi:
    field: str

    def request(self, body: Json) -> Request:
        continues = body.get("previous_response_id") or _conversation(body)
        tools = body.get("tools") or body.get("functions") or ()
        messages = input_items(body.get(self.field))
        return Request(messages, body.get("instructions"), tools, continues)

    def edited(self, messages: Sequence[Any], plan: Plan) -> list[Any]:
        edited = list(messages)
        for index in reversed(plan.changed):
            message = messages[index]
            kept = _without_thinking(opened(message)) if index < plan.strip_thinking else [message]
            added = [{"role": "user", "content": text} for text in plan.after(index)]
            edited[index : index + 1] = kept + added
        return edited

    def can_ask_again(self, body: Json, answer: Json) -> bool:
        """A `conversation` on the server has the reply already."""
        return not _conversation(body)


class Chat(_OpenAi):
    field = "messages"

    def assemble(self, events: list[Json]) -> Json:
        return streams.chat_completion(events)

    def reply(self, body: Json, answer: Json) -> Reply:
        return Reply([choice["message"] for choice in answer["choices"][:1]])

    def is_stored(self, body: Json) -> bool:
        return False


class Responses(_OpenAi):
    field = "input"

    def assemble(self, events: list[Json]) -> Json:
        return streams.openai_response(events)

    def reply(self, body: Json, answer: Json) -> Reply:
        return Reply(answer.get("output") or [], _conversation(body) or answer.get("id") or "")

    def is_stored(self, body: Json) -> bool:
        return body.get("store") is not False


MESSAGES, CHAT, RESPONSES = Messages(), Chat(), Responses()


def opened(message: Any) -> Any:
    return msgspec.json.decode(message) if isinstance(message, msgspec.Raw) else message


def _blocks(message: Json) -> list[Json]:
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def _conversation(body: Json) -> str:
    conversation = body.get("conversation") or ""
    return conversation if isinstance(conversation, str) else str(conversation["id"])


def _without_thinking(message: Json) -> list[Json]:
    if message.get("type") == "reasoning":
        return []
    return [{key: value for key, value in message.items() if key not in _THINKING}]
