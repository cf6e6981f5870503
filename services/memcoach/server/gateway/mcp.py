"""A session's MCP server over HTTP. It keeps no state, so any replica takes any request."""

import logging
from importlib import import_module
from urllib.parse import unquote

import anyio.to_thread
from starlette.requests import Request
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from memcoach.client.relay import Relay
from memcoach.server.gateway.access import Access
from memcoach.server.store.sessions import Store
from memcoach.wire import limits
from memcoach.wire.subjects import Address, session_token

PATH = "/v1/sessions/{id}/mcp"


class McpEndpoint:
    def __init__(self, access: Access, relay: Relay, store: Store) -> None:
        self._access, self._relay, self._store = access, relay, store
        self._loaded = False
        # The SDK would log a start and a stop for each request.
        logging.getLogger("mcp").setLevel(logging.WARNING)

    @property
    def route(self) -> Route:
        return Route(PATH, self, methods=["POST"])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        grant = self._access.admit(request, "agent")
        address = Address(grant.tenant, session_token(unquote(request.path_params["id"])))
        if not self._loaded:
            # The SDK takes a second to import, which a gateway with no MCP client should not pay.
            await anyio.to_thread.run_sync(import_module, "memcoach.integrations._mcp")
            self._loaded = True
        from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

        from memcoach.integrations._mcp import server_for

        masker = self._store.settings.of(address.tenant_name).masker
        manager = StreamableHTTPSessionManager(
            server_for(address, self._relay, masker),
            json_response=True,
            stateless=True,
            max_request_body_size=limits.MESSAGE_BYTES,
        )
        async with manager.run():
            await manager.handle_request(scope, receive, send)
