"""Reads the bearer tokens of the gateway and the proxy."""

import hashlib
import re
from pathlib import Path
from typing import Literal, NamedTuple, cast
from urllib.parse import unquote

from memcoach.errors import ConfigError
from memcoach.settings.source import read_text
from memcoach.settings.values import Settings
from memcoach.wire.subjects import tenant_token

Role = Literal["agent", "operator", "finance"]

# In place of a tenant, for the role `finance` alone.
_ALL_TENANTS = "*"
_ENTRY = re.compile(r"(.+):(agent|operator|finance):([!-9;-~]{16,})(?::([^:]{1,64}))?")


class Grant(NamedTuple):
    # As its token in subjects and keys. Empty for a finance token that sees all tenants.
    tenant: str
    role: Role
    # Who holds the token, for the audit log.
    name: str

    @property
    def tenant_name(self) -> str:
        return unquote(self.tenant)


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
            tenant, role, digest = parts[1], cast(Role, parts[2]), token_hash(parts[3])
            if digest in grants:
                raise ConfigError(f"Entry {place} of {origin} repeats an earlier entry's token.")
            sees_all = (tenant, role) == (_ALL_TENANTS, "finance")
            name = parts[4] or f"token {digest.hex()[:8]}"
            grants[digest] = Grant("" if sees_all else tenant_token(tenant), role, name)
    return grants


def _entries(text: str) -> list[str]:
    return list(filter(None, map(str.strip, re.split(r"[,\n]", text))))


def token_hash(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()
