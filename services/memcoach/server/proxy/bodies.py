"""A request's body, split into its messages without reading them."""

from collections.abc import AsyncIterator
from typing import Any

import msgspec
from aiohttp import StreamReader
from msgspec import Raw

from memcoach.integrations._conversation.apis import RESPONSES, Api, opened
from memcoach.integrations._conversation.tracker import Plan
from memcoach.trajectories.streams import Json

_Field = list[Raw] | dict[str, Raw] | str | int | float | bool | None
_split = msgspec.json.Decoder(dict[str, _Field]).decode
# What a body raises if it is not JSON of the API's shape.
UNREADABLE = (msgspec.DecodeError, RecursionError, LookupError, TypeError, ValueError)


class Body:
    def __init__(self, api: Api, data: bytes) -> None:
        self._api, self._data, self.size = api, data, len(data)
        self._fields = _split(data)
        history, tools = self._fields[api.field], self._fields.get("tools")
        if not isinstance(history, list | str) or (
            api is not RESPONSES and isinstance(history, str)
        ):
            raise TypeError(f"`{api.field}` is no list")
        # All but the two long lists. It holds no part of `data`, so it may outlive the body.
        self.options: Json = {
            name: _whole(value)
            for name, value in self._fields.items()
            if name not in (api.field, "tools")
        }
        unread_tools = map(opened, tools) if isinstance(tools, list) and tools else ()
        self.request = api.request(self.options | {api.field: history, "tools": unread_tools})
        self.messages = list(self.request.messages)

    def edited(self, plan: Plan) -> bytes:
        """The caller's own bytes, unless the plan changes something."""
        if not plan.changed:
            return self._data
        messages = self._api.edited(self.messages, plan)
        return msgspec.json.encode(self._fields | {self._api.field: messages})


async def read_up_to(content: StreamReader, limit: int) -> bytes | AsyncIterator[bytes]:
    """The whole body, or all of it as a stream if it is longer than `limit`."""
    chunks, size = [], 0
    async for chunk in content.iter_any():
        chunks.append(chunk)
        size += len(chunk)
        if size > limit:
            return _resumed(chunks, content)
    return b"".join(chunks)


async def _resumed(read: list[bytes], content: StreamReader) -> AsyncIterator[bytes]:
    read.reverse()
    while read:
        yield read.pop()
    async for chunk in content.iter_any():
        yield chunk


def _whole(field: _Field) -> Any:
    if isinstance(field, dict):
        return {name: opened(value) for name, value in field.items()}
    return list(map(opened, field)) if isinstance(field, list) else field
