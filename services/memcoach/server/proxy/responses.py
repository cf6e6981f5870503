"""Answers the client: with the upstream's bytes as they come, or with an error of our own."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import aiohttp
from aiohttp import web
from multidict import CIMultiDict

from memcoach.server.gateway.problems import HttpProblem
from memcoach.server.proxy.upstreams import passed_on

_ERROR_TYPES = {401: "authentication_error", 403: "permission_error", 404: "not_found_error"}


@dataclass
class Answer:
    """The upstream's answer, and the headers that the client gets with it."""

    response: aiohttp.ClientResponse
    headers: CIMultiDict[str]
    # What has been read of it already.
    begun: bytes = b""
    copy: Callable[[bytes], None] | None = None
    before_end: Callable[[], Awaitable[None]] | None = None


async def relay(request: web.BaseRequest, answer: Answer) -> web.StreamResponse:
    """If either side breaks off, so does the other, or half a reply would pass for a whole one."""
    given, headers = answer.response, answer.headers
    if answer.begun or answer.before_end:
        headers.popall("Content-Length", None)
    response = web.StreamResponse(status=given.status, reason=given.reason, headers=headers)
    async with given:
        try:
            await response.prepare(request)
            chunk, answer.begun = answer.begun, b""
            while chunk := chunk or await given.content.readany():
                if answer.copy:
                    answer.copy(chunk)
                await response.write(chunk)
                chunk = b""
            if answer.before_end:
                await answer.before_end()
            await response.write_eof()
        except (aiohttp.ClientError, ConnectionError):
            if request.transport:
                request.transport.close()
    return response


def uncompressed(response: aiohttp.ClientResponse, begun: bytes = b"") -> Answer:
    """For a response that was asked for `to_read`."""
    headers = passed_on(response.headers)
    if headers.popall("Content-Encoding", None):
        headers.popall("Content-Length", None)
    return Answer(response, headers, begun)


def refusal(problem: HttpProblem) -> web.Response:
    """In a shape that both providers' clients show to their user."""
    other = "api_error" if problem.status >= 500 else "invalid_request_error"
    kind, message = _ERROR_TYPES.get(problem.status, other), f"memcoach: {problem.detail}"
    error = {"type": "error", "error": {"type": kind, "message": message}}
    return web.json_response(error, status=problem.status)
