"""Subjects, and the names that go into them."""

import hashlib
import re
from typing import NamedTuple, Self
from urllib.parse import quote, unquote

from memcoach.errors import ConfigError
from memcoach.wire import limits
from memcoach.wire.text import as_text

STEPS = "memcoach.v1.steps"
REPLIES = "memcoach.v1.replies"
QUERIES = "memcoach.v1.queries"
ERASURES = "memcoach.v1.erasures"
REVIEWS = "memcoach.v1.reviews"

# A header that names the masker a message went through, so that a worker need not mask it again.
MASKED_BY = "Memcoach-Masked-By"

DEFAULT_TENANT = "default"
_PLAIN = re.compile(
    rf"[\w-]{{1,{limits.TENANT_BYTES}}}\.[\w-]{{1,{limits.SESSION_BYTES}}}", re.ASCII
)


def token(name: str) -> str:
    """Percent-encodes all but letters, digits, `_` and `-`: safe in a subject and in a key."""
    return quote(name, safe="").replace(".", "%2E").replace("~", "%7E")


def tenant_token(tenant: str) -> str:
    if not 0 < len(as_text(tenant).encode()) <= limits.TENANT_BYTES:
        raise ConfigError(f"A tenant's name must be 1 to {limits.TENANT_BYTES} bytes long.")
    return token(as_text(tenant))


def session_token(session: str) -> str:
    """An id too long for a subject keeps its head and gains a hash, so that every id works."""
    name = as_text(session)
    if not name:
        raise ConfigError("A session id must not be empty.")
    if len(name.encode()) > limits.SESSION_BYTES:
        name = f"{name[:100]}~{hashlib.sha256(name.encode()).hexdigest()}"
    return token(name)


class Address(NamedTuple):
    """A session inside a tenant, as the two encoded tokens of its subjects."""

    tenant: str
    session: str

    @classmethod
    def of(cls, tenant: str, session: str) -> Self:
        return cls(tenant_token(tenant), session_token(session))

    @classmethod
    def parse(cls, subject: str) -> Self:
        return cls(*subject.rsplit(".", 2)[-2:])

    @property
    def tenant_name(self) -> str:
        return unquote(self.tenant)

    @property
    def session_id(self) -> str:
        return unquote(self.session)

    @property
    def canonical(self) -> bool:
        """Whether these are the tokens that `of` gives. One session must have one spelling."""
        if _PLAIN.fullmatch(f"{self.tenant}.{self.session}"):
            return True
        try:
            return self == self.of(self.tenant_name, self.session_id)
        except ConfigError:
            return False

    def beside(self, session: str) -> Self:
        """Another session of the same tenant."""
        return self._replace(session=session_token(session))

    def subject(self, prefix: str) -> str:
        return f"{prefix}.{self.tenant}.{self.session}"

    def __str__(self) -> str:
        return f"{self.tenant}.{self.session}"
