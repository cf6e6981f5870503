"""Errors, as RFC 9457 problem details."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from http import HTTPStatus

from msgspec import Struct
from starlette.responses import Response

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
