"""Errors, as RFC 9457 problem details."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from http import HTTPStatus

from msgspec import Struct
from starlette.responses import Response

from memcoach.errors import ConnectError, MemcoachError, StoreError
from memcoach.wire.codec import encode
from memcoach.wire.text import as_text

MEDIA_TYPE = "application/problem+json"


class ProblemDetails(Struct):
    type: str
    title: str
    status: int
    detail: str


@dataclass
class HttpProblem(Exception):
    status: int
    detail: str
    headers: Mapping[str, str] = field(default_factory=dict)

    def response(self) -> Response:
        title = HTTPStatus(self.status).phrase
        body = ProblemDetails("about:blank", title, self.status, as_text(self.detail))
        return Response(encode(body), self.status, self.headers, MEDIA_TYPE)


def outage(error: Exception, *, to_agent: bool) -> HttpProblem:
    """An agent needs to know what to do, and a person which server to look at."""
    if to_agent:
        detail = "The coach cannot use its servers now. Carry on without it, or try again."
    elif isinstance(error, MemcoachError) and not isinstance(error, StoreError | ConnectError):
        detail = str(error)
    else:
        server = "Redis" if isinstance(error, StoreError) else "NATS"
        detail = f"The gateway cannot use {server}. Its log has the cause."
    return HttpProblem(503, detail, {"Retry-After": "1"})
