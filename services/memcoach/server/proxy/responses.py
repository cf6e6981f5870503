"""Answers the client: with the upstream's bytes as they come, or with an error of our own."""

from collections.abc import Callable, Mapping

import aiohttp
from aiohttp import web
from multidict import CIMultiDict

from memcoach.server.gateway.problems import HttpProblem
from memcoach.server.proxy.upstreams import passed_on

_ERROR_TYPES = {401: "authentication_error", 403: "permission_error", 404: "not_found_error"}


async def relay(
    request: web.BaseRequest,
    answer: aiohttp.ClientResponse,
    headers: CIMultiDict[str],
    *,
    begun: bytes = b"",
    copy: Callable[[bytes], None] | None = None,
) -> web.StreamResponse:
    """`begun` is what was read of the answer already. If either side breaks off, so does the
    other, or a client would take half a reply for a whole one."""
    response = web.StreamResponse(status=answer.status, reason=answer.reason, headers=headers)
    async with answer:
        try:
            await response.prepare(request)
            if begun:
                await response.write(begun)
            async for chunk in answer.content.iter_any():
                if copy:
                    copy(chunk)
                await response.write(chunk)
            await response.write_eof()
        except (aiohttp.ClientError, ConnectionError):
            if request.transport:
                request.transport.close()
    return response


def uncompressed(headers: Mapping[str, str]) -> CIMultiDict[str]:
    """The headers of an answer that was asked for `to_read`."""
    kept = passed_on(headers)
    if kept.popall("Content-Encoding", None):
        kept.popall("Content-Length", None)
    return kept


def refusal(problem: HttpProblem) -> web.Response:
    """In a shape that both providers' clients show to their user."""
    other = "api_error" if problem.status >= 500 else "invalid_request_error"
    kind, message = _ERROR_TYPES.get(problem.status, other), f"memcoach: {problem.detail}"
    error = {"type": "error", "error": {"type": kind, "message": message}}
    return web.json_response(error, status=problem.status)
