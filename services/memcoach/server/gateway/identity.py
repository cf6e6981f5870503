"""Tells a caller what its token is good for."""

from urllib.parse import unquote

from msgspec import Struct

from memcoach.server.gateway.access import Grant, Role


class Me(Struct):
    """`tenant` is null for a finance token that sees all tenants."""

    tenant: str | None
    role: Role
    name: str


class Identity:
    async def me(self, grant: Grant) -> Me:
        """The tenant, role and name of the caller's token."""
        return Me(unquote(grant.tenant) or None, grant.role, grant.name)
