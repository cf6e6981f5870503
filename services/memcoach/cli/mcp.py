"""`memcoach mcp`."""

from importlib.util import find_spec
from typing import Annotated

import anyio
from typer import Argument

from memcoach.cli import options
from memcoach.errors import missing_extra
from memcoach.settings import load_for_tenant
from memcoach.wire.subjects import DEFAULT_TENANT, Address


def mcp(
    session: Annotated[str, Argument(envvar="MEMCOACH_SESSION", help="The session's id.")],
    tenant: options.Tenant = DEFAULT_TENANT,
    nats_url: options.NatsUrl = None,
    config: options.Config = None,
) -> None:
    """Give an agent one session's recall and brief as tools: an MCP server on stdio.

    A gateway serves the same over HTTP, at /v1/sessions/ID/mcp.
    """
    address = Address.of(tenant, session)
    settings = load_for_tenant(tenant, config, nats_url=nats_url)
    if not find_spec("mcp"):
        raise missing_extra("mcp", "`memcoach mcp`")
    from memcoach.integrations._mcp import serve_stdio

    anyio.run(serve_stdio, settings, address)
