"""Tells a caller what its token is good for."""

from msgspec import Struct

from memcoach.settings.tokens import Grant, Role


class Me(Struct):
    """`tenant` is null for a finance token that sees all tenants."""

    tenant: str | None
    role: Role
    name: str


class Identity:
    async def me(self, grant: Grant) -> Me:
        """The tenant, role and name of the caller's token."""
        return Me(grant.tenant_name or None, grant.role, grant.name)
