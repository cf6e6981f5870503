"""A model's reply, whole or as server-sent events: our copy of it, and its usage."""

import json
import re
from typing import Any

from memcoach.integrations._conversation.apis import Api
from memcoach.integrations._conversation.requests import Reply
from memcoach.trajectories.steps import parse_arguments
from memcoach.trajectories.streams import Json, events_in
from memcoach.wire.text import as_text

_EVENT_WITH_USAGE = re.compile(rb'(?m)^(data: ?)([^\r\n]*"usage"[^\r\n]*)')


class ReplyCopy:
    """What has come of a reply so far, up to `limit` bytes. A longer one is not kept."""

    def __init__(self, api: Api, options: Json, limit: int) -> None:
        self._api, self._options, self._limit = api, options, limit
        self.data = bytearray()

    def add(self, chunk: bytes) -> None:
        self.data += chunk
        if len(self.data) > self._limit:
            self.discard()

    def discard(self) -> None:
        self.data, self._limit = bytearray(), 0

    def read(self) -> Reply:
        answer = self._answer()
        return self._api.reply(self._options, answer) if answer else Reply([])

    def can_ask_again(self) -> bool:
        return self._api.can_ask_again(self._options, self._answer())

    def _answer(self) -> Json:
        text = as_text(bytes(self.data))
        if _is_whole(self.data):
            # It is cut short if the client has gone.
            return answer if isinstance(answer := parse_arguments(text), dict) else {}
        return self._api.assemble(events_in(text)) if text else {}


def with_usage_of(held: bytes, reply: bytes) -> bytes:
    """`reply`, with the usage of the one that was held added to its own."""
    extra: Json = {}
    for event in [json.loads(held)] if _is_whole(held) else events_in(as_text(held)):
        # Counts in a later event are totals, and may leave out those that have not changed.
        extra |= {name: count for name, count in _usage(event).items() if count is not None}

    def rewritten(data: bytes) -> bytes:
        event = json.loads(data)
        if not (usage := _usage(event)):
            return data
        # A client takes a count that `message_delta` lacks from `message_start`.
        _add(usage, extra, with_missing=event.get("type") != "message_delta")
        return json.dumps(event, separators=(",", ":")).encode()

    if _is_whole(reply):
        return rewritten(reply)
    return _EVENT_WITH_USAGE.sub(lambda line: line[1] + rewritten(line[2]), reply)


def _is_whole(reply: bytes | bytearray) -> bool:
    return reply[:64].lstrip().startswith(b"{")


def _usage(event: Json) -> Json:
    for holder in (event, event.get("message"), event.get("response")):
        if isinstance(holder, dict) and isinstance(usage := holder.get("usage"), dict):
            return usage
    return {}


def _add(usage: Json, extra: Json, *, with_missing: bool) -> None:
    for name, more in extra.items():
        own: Any = usage.get(name)
        if own is None and with_missing:
            usage[name] = more
        elif isinstance(own, dict) and isinstance(more, dict):
            _add(own, more, with_missing=with_missing)
        elif isinstance(own, list) and isinstance(more, list):
            usage[name] = more + own
        elif type(own) in (int, float) and type(more) in (int, float):
            usage[name] = own + more
