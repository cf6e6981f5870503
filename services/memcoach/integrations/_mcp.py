"""One session's recall and brief as the tools of an MCP server. They read, and change nothing."""

from importlib.metadata import version
from typing import Annotated, Any

import msgspec
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from msgspec import Meta, Struct

from memcoach.client.connection import Connection
from memcoach.client.lookups import make_brief_request, make_recall
from memcoach.client.relay import Relay
from memcoach.core.prompting.tools import specs
from memcoach.core.quoting import recalled_text
from memcoach.settings import Settings
from memcoach.wire import lookups
from memcoach.wire.lookups import Briefed, Recalled
from memcoach.wire.secrets import Masker
from memcoach.wire.subjects import Address

# An agent that calls a tool would rather wait than go without its result.
_WAIT_SECONDS = 20
_READS = types.ToolAnnotations(read_only_hint=True, open_world_hint=False)


class _Recall(Struct, tag="recall"):
    """Searches all earlier steps of this session, including those that have left your context:
    tool results, your own calls and words, and the user's messages. Gives the best passages word
    for word, with their steps. Use it for something that you saw before and no longer have."""

    query: Annotated[
        lookups.QueryText,
        Meta(description="Words that the passage would have, or an exact name, path or error."),
    ]
    limit: Annotated[lookups.PassageCount, Meta(description="The most passages to give.")] = (
        lookups.RECALL_PASSAGES
    )


class _Brief(Struct, tag="brief"):
    """Gives a short account of this session so far: what you were told, the verified facts, what
    failed and what worked, and what is still open. Use it after your context was compacted."""

    max_chars: lookups.BriefSize = lookups.BRIEF_CHARS


_TOOLS = [
    types.Tool(name=s.name, description=s.description, input_schema=s.schema, annotations=_READS)
    for s in specs((_Recall, _Brief))
]
_VERSION = version("memcoach")


def server_for(address: Address, relay: Relay, masker: Masker) -> Server[Any]:
    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=_TOOLS)

    async def call_tool(_: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        # Models write null for "not given", and numbers as strings.
        given = {name: value for name, value in (call.arguments or {}).items() if value is not None}
        try:
            asked = msgspec.convert(given | {"type": call.name}, _Recall | _Brief, strict=False)
        except msgspec.ValidationError as error:
            known = call.name in (tool.name for tool in _TOOLS)
            return _result(f"{error}." if known else "The tools are recall and brief.", failed=True)
        if isinstance(asked, _Recall):
            recall = make_recall(asked.query, asked.limit, masker)
            found = await relay.send_and_wait(address, recall, Recalled, _WAIT_SECONDS)
            return _result(recalled_text(found.passages, found.skipped), failed=bool(found.skipped))
        request = make_brief_request(asked.max_chars)
        brief = await relay.send_and_wait(address, request, Briefed, _WAIT_SECONDS)
        text = (
            brief.text or f"There is no brief ({brief.skipped or 'nothing to say in that size'})."
        )
        return _result(text, failed=bool(brief.skipped))

    return Server("memcoach", version=_VERSION, on_list_tools=list_tools, on_call_tool=call_tool)


async def serve_stdio(settings: Settings, address: Address) -> None:
    """Runs until the client closes its end. A coach that is down fails calls, and not the start."""
    bus = Connection(settings, inbox=f"tenant.{address.tenant}")
    server = server_for(address, Relay(bus), settings.masker)
    await bus.open(required=False)
    try:
        async with stdio_server() as (reading, writing):
            await server.run(reading, writing, server.create_initialization_options())
    finally:
        await bus.close()


def _result(text: str, *, failed: bool) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=failed)
