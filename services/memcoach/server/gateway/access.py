"""Who is calling, and whether they may. A tenant comes from the token and from nothing else."""

import hashlib
import ipaddress
import math
import re
import time
from pathlib import Path
from typing import Literal, NamedTuple, cast
from urllib.parse import unquote, urlsplit

from starlette.requests import Request

from memcoach.errors import ConfigError
from memcoach.server.gateway.problems import HttpProblem
from memcoach.settings import Settings, read_text
from memcoach.wire.subjects import DEFAULT_TENANT, tenant_token

Role = Literal["agent", "operator", "finance"]
# Whom a route is for. An operator may do all that the others may, within its tenant.
Audience = Role | Literal["anyone"]

# In place of a tenant, for the role `finance` alone.
_ALL_TENANTS = "*"
_ENTRY = re.compile(r"(.+):(agent|operator|finance):([!-9;-~]{16,})(?::([^:]{1,64}))?")
_NEEDS = {
    "agent": "an agent's or an operator's token",
    "operator": "an operator's token",
    "finance": "an operator's or a finance token",
}


class Grant(NamedTuple):
    # As its token in subjects and keys. Empty for a finance token that sees all tenants.
    tenant: str
    role: Role
    # Who holds the token, for the audit log.
    name: str


class Access:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._grants = settings, read_grants(settings)
        self._buckets: dict[tuple[str, str], tuple[float, float]] = {}

    def use(self, settings: Settings) -> None:
        """Takes new tokens and rates, or raises and keeps the old ones."""
        grants = read_grants(settings)
        if self._grants and not grants:
            raise ConfigError("There are no tokens left, which would let anyone in.")
        self._settings, self._grants = settings, grants

    def check_host(self, host: str) -> None:
        if not self._grants and not _is_loopback(host):
            raise ConfigError(
                f"With no tokens, the gateway serves loopback only, not {host}."
                " Set MEMCOACH_TOKENS."
            )

    def check_origin(self, request: Request) -> None:
        """With no tokens, a web page must not reach us through its visitor's browser."""
        if self._grants:
            return
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        try:
            local = _is_loopback(urlsplit(f"//{host}").hostname or "")
        except ValueError:
            local = False
        if not local or origin not in (None, f"http://{host}"):
            raise HttpProblem(403, "With no tokens set, Host and Origin must be this machine.")

    def admit(self, request: Request, audience: Audience) -> Grant:
        self.check_origin(request)
        grant: Grant | None = Grant(DEFAULT_TENANT, "operator", "local")
        if self._grants:
            scheme, _, token = request.headers.get("authorization", "").partition(" ")
            grant = self._grants.get(_hash(token.strip())) if scheme.lower() == "bearer" else None
        if grant is None:
            raise HttpProblem(401, "Send a valid bearer token.", {"WWW-Authenticate": "Bearer"})
        if audience not in ("anyone", grant.role) and grant.role != "operator":
            raise HttpProblem(403, f"This needs {_NEEDS[audience]}.")
        self._limit_rate(grant.tenant, "agent" if audience == "agent" else grant.role)
        return grant

    def _limit_rate(self, tenant: str, role: Role) -> None:
        """Agents' calls have a bucket of their own, so a flood cannot lock an operator out."""
        rate = self._settings.of(unquote(tenant)).gateway_rate
        now, most = time.monotonic(), max(rate, 1)
        left, then = self._buckets.get((tenant, role), (most, now))
        left = min(left + (now - then) * rate, most)
        self._buckets[tenant, role] = (left - 1 if left >= 1 else left), now
        if left < 1:
            wait = {"Retry-After": str(math.ceil((1 - left) / rate))}
            raise HttpProblem(429, f"The limit is {rate:g} requests a second.", wait)


def read_grants(settings: Settings) -> dict[bytes, Grant]:
    """By each token's hash, so that the time a look-up takes says nothing about the tokens."""
    lists = {"`tokens`": settings.tokens or ""}
    if file := settings.tokens_file:
        lists[file] = re.sub(r"(?m)^\s*#.*", "", read_text(Path(file)))
        if not _entries(lists[file]):
            raise ConfigError(f"{file} holds no token.")
    grants: dict[bytes, Grant] = {}
    for origin, text in lists.items():
        for place, entry in enumerate(_entries(text), 1):
            if not (parts := _ENTRY.fullmatch(entry)):
                raise ConfigError(
                    f"Entry {place} of {origin} is not TENANT:ROLE:TOKEN[:NAME], with the role"
                    " agent, operator or finance and a token of 16 characters or more."
                )
            tenant, role, digest = parts[1], cast(Role, parts[2]), _hash(parts[3])
            if digest in grants:
                raise ConfigError(f"Entry {place} of {origin} repeats an earlier entry's token.")
            sees_all = (tenant, role) == (_ALL_TENANTS, "finance")
            name = parts[4] or f"token {digest.hex()[:8]}"
            grants[digest] = Grant("" if sees_all else tenant_token(tenant), role, name)
    return grants


def _entries(text: str) -> list[str]:
    return list(filter(None, map(str.strip, re.split(r"[,\n]", text))))


def _hash(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
