"""Who is calling, and whether they may. A tenant comes from the token and from nothing else."""

import hashlib
import ipaddress
import math
import re
import time
from typing import Literal, NamedTuple
from urllib.parse import urlsplit

from starlette.requests import Request

from memcoach.errors import ConfigError
from memcoach.server.gateway.problems import HttpProblem
from memcoach.settings import Settings
from memcoach.wire.subjects import DEFAULT_TENANT, tenant_token

Role = Literal["agent", "operator"]

_ENTRY = re.compile(r"(.+):(agent|operator):([!-9;-~]{16,})(?::([^:]{1,64}))?")


class Grant(NamedTuple):
    # As its token in subjects and keys.
    tenant: str
    role: str
    # Who holds the token, for the audit log.
    name: str


class Access:
    def __init__(self, settings: Settings) -> None:
        # Tokens are looked up by hash, so that the time a look-up takes says nothing about them.
        self._grants: dict[bytes, Grant] = {}
        entries = filter(None, map(str.strip, re.split(r"[,\n]", settings.tokens or "")))
        for place, entry in enumerate(entries, 1):
            if not (parts := _ENTRY.fullmatch(entry)):
                raise ConfigError(
                    f"Entry {place} of `tokens` is not TENANT:ROLE:TOKEN[:NAME], with the role"
                    " agent or operator and a token of 16 characters or more."
                )
            if _hash(parts[3]) in self._grants:
                raise ConfigError(f"Entry {place} of `tokens` repeats an earlier entry's token.")
            name = parts[4] or f"token {_hash(parts[3]).hex()[:8]}"
            self._grants[_hash(parts[3])] = Grant(tenant_token(parts[1]), parts[2], name)
        self._rate = settings.gateway_rate
        self._buckets: dict[tuple[str, str], tuple[float, float]] = {}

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

    def admit(self, request: Request, role: Role) -> Grant:
        self.check_origin(request)
        grant: Grant | None = Grant(DEFAULT_TENANT, "operator", "local")
        if self._grants:
            scheme, _, token = request.headers.get("authorization", "").partition(" ")
            grant = self._grants.get(_hash(token.strip())) if scheme.lower() == "bearer" else None
        if grant is None:
            raise HttpProblem(401, "Send a valid bearer token.", {"WWW-Authenticate": "Bearer"})
        if role == "operator" and grant.role != "operator":
            raise HttpProblem(403, "This needs an operator's token.")
        self._limit_rate(grant.tenant, role)
        return grant

    def _limit_rate(self, tenant: str, role: Role) -> None:
        """Agents' calls have a bucket of their own, so a flood cannot lock an operator out."""
        now, most = time.monotonic(), max(self._rate, 1)
        left, then = self._buckets.get((tenant, role), (most, now))
        left = min(left + (now - then) * self._rate, most)
        self._buckets[tenant, role] = (left - 1 if left >= 1 else left), now
        if left < 1:
            wait = {"Retry-After": str(math.ceil((1 - left) / self._rate))}
            raise HttpProblem(429, f"The limit is {self._rate:g} requests a second.", wait)


def _hash(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
