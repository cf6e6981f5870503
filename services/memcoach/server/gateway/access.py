"""Who is calling, and whether they may. A tenant comes from the token and from nothing else."""

import ipaddress
import math
import time
from collections.abc import Mapping
from functools import lru_cache
from typing import Literal
from urllib.parse import urlsplit

from starlette.requests import Request

from memcoach.errors import ConfigError
from memcoach.server.gateway.problems import HttpProblem
from memcoach.settings import Settings
from memcoach.settings.tokens import Grant, Role, read_grants, token_hash
from memcoach.wire.subjects import DEFAULT_TENANT
from memcoach.wire.text import as_text

# Whom a route is for. An operator may do all that the others may, within its tenant.
Audience = Role | Literal["anyone"]

_NEEDS = {
    "agent": "an agent's or an operator's token",
    "operator": "an operator's token",
    "finance": "an operator's or a finance token",
}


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
                f"With no tokens, memcoach serves loopback only, not {host}. Set MEMCOACH_TOKENS."
            )

    def check_origin(self, headers: Mapping[str, str]) -> None:
        """With no tokens, a web page must not reach us through its visitor's browser."""
        if self._grants:
            return
        host, origin = headers.get("host", ""), headers.get("origin")
        try:
            local = _is_loopback(urlsplit(f"//{host}").hostname or "")
        except ValueError:
            local = False
        if not local or origin not in (None, f"http://{host}"):
            raise HttpProblem(403, "With no tokens set, Host and Origin must be this machine.")

    def admit(self, request: Request, audience: Audience) -> Grant:
        self.check_origin(request.headers)
        if (grant := self.grant_of(bearer_token(request.headers), audience)) is None:
            raise HttpProblem(401, "Send a valid bearer token.", {"WWW-Authenticate": "Bearer"})
        self._limit_rate(grant, "agent" if audience == "agent" else grant.role)
        return grant

    def grant_of(self, token: str, audience: Audience) -> Grant | None:
        """None if the token is not one of ours, and one is needed."""
        if not self._grants:
            return Grant(DEFAULT_TENANT, "operator", "local")
        grant = self._grants.get(token_hash(token))
        if grant and audience not in ("anyone", grant.role) and grant.role != "operator":
            raise HttpProblem(403, f"This needs {_NEEDS[audience]}.")
        return grant

    def is_ours(self, token: str) -> bool:
        return bool(self._grants) and token_hash(token) in self._grants

    def _limit_rate(self, grant: Grant, role: Role) -> None:
        """Agents' calls have a bucket of their own, so a flood cannot lock an operator out."""
        rate = self._settings.of(grant.tenant_name).gateway_rate
        now, most = time.monotonic(), max(rate, 1)
        left, then = self._buckets.get((grant.tenant, role), (most, now))
        left = min(left + (now - then) * rate, most)
        self._buckets[grant.tenant, role] = (left - 1 if left >= 1 else left), now
        if left < 1:
            wait = {"Retry-After": str(math.ceil((1 - left) / rate))}
            raise HttpProblem(429, f"The limit is {rate:g} requests a second.", wait)


def bearer_token(headers: Mapping[str, str]) -> str:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    return as_text(token.strip()) if scheme.lower() == "bearer" else ""


@lru_cache(maxsize=16)
def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
