"""Turns HTTP requests into operations: admits the caller, reads the input, and shapes errors."""

from collections.abc import Awaitable, Callable, Sequence
from itertools import chain, groupby
from typing import Any
from urllib.parse import unquote

import msgspec
import structlog
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from memcoach.client.connection import BUS_ERRORS
from memcoach.errors import MemcoachError
from memcoach.server.control.errors import NotFound, Refused
from memcoach.server.gateway import bodies, openapi, unknown_fields
from memcoach.server.gateway.access import Access
from memcoach.server.gateway.problems import HttpProblem, outage
from memcoach.server.gateway.routes import OPERATIONS, Operation
from memcoach.server.inspector import live_page
from memcoach.settings.tokens import Grant
from memcoach.telemetry import metrics, tracing
from memcoach.wire import limits
from memcoach.wire.codec import decode, encode, nests_past, without_nulls
from memcoach.wire.messages import Problem
from memcoach.wire.subjects import Address, session_token

log = structlog.get_logger(__name__)

Endpoint = Callable[[Request], Awaitable[Response]]

_HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}
_TOO_LARGE = f"A body may hold {limits.MESSAGE_BYTES} bytes at most."


def build(access: Access, handlers: Sequence[object], others: list[Route]) -> ASGIApp:
    """`handlers` has an instance of each class whose methods `OPERATIONS` names."""
    owners = {
        operation.handler: handler
        for operation in OPERATIONS
        for handler in handlers
        if operation.handler in vars(type(handler)).values()
    }

    def fixed(content: bytes | str, media_type: str) -> Endpoint:
        async def endpoint(request: Request) -> Response:
            access.check_origin(request.headers)
            return Response(content, headers=_HEADERS, media_type=media_type)

        return endpoint

    def on_path(operations: dict[str, Operation]) -> Endpoint:
        async def endpoint(request: Request) -> Response:
            operation = operations.get(request.method) or operations["GET"]
            return await _serve(request, operation, access, owners[operation.handler])

        return endpoint

    routes = [
        *others,
        Route("/", fixed(live_page(), "text/html")),
        Route("/openapi.json", fixed(openapi.document(), "application/json")),
    ]
    for path, group in groupby(sorted(OPERATIONS, key=lambda op: op.path), lambda op: op.path):
        operations = {operation.method: operation for operation in group}
        routes.append(Route(path, on_path(operations), methods=list(operations)))
    app = Starlette(
        routes=routes, exception_handlers={HTTPException: _as_problem, HttpProblem: _as_problem}
    )
    app.router.redirect_slashes = False

    async def on_raw_paths(scope: Scope, receive: Receive, send: Send) -> None:
        # Routed before decoding, so that a session's id may hold a slash.
        await app(scope | {"path": scope["raw_path"].decode("latin-1")}, receive, send)  # type: ignore[operator]

    return on_raw_paths


async def _serve(
    request: Request, operation: Operation, access: Access, handler: object
) -> Response:
    with tracing.request(
        operation.method, operation.path, tracing.from_headers(request.headers)
    ) as span:
        try:
            grant = access.admit(request, operation.role)
            arguments, ignored = await _arguments(request, operation, grant)
            if ignored:
                unknown_fields.log_once(grant.tenant, operation.path, ignored)
            answer = await operation.handler(handler, **arguments)
            if ignored and isinstance(answer, bodies.ToAgent):
                answer.ignored = ignored
            body = b"" if answer is None else encode(answer)
            response = Response(
                body, 200 if body else 204, _HEADERS, "application/json" if body else None
            )
        except HttpProblem as problem:
            response = problem.response()
        except (NotFound, Refused) as error:
            response = HttpProblem(
                404 if isinstance(error, NotFound) else 409, str(error)
            ).response()
        except (MemcoachError, *BUS_ERRORS) as error:
            log.warning("unavailable", route=operation.path, error=repr(error))
            response = outage(error, to_agent=operation.role == "agent").response()
        except Exception:
            log.exception("request failed", route=operation.path)
            response = HttpProblem(500, "The gateway's log has the cause.").response()
        tracing.note_status(span, response.status_code)
    metrics.requests.add(1, f"{operation.method} {operation.path}", str(response.status_code))
    return response


async def _arguments(
    request: Request, operation: Operation, grant: Grant
) -> tuple[dict[str, Any], tuple[str, ...]]:
    """The handler's arguments, and the names of what it has no use for."""
    try:
        query = msgspec.convert(_query_fields(request, operation), operation.query, strict=False)
    except msgspec.ValidationError as error:
        raise HttpProblem(400, f"In the query: {error}.") from None
    kind = operation.annotations.get("body")
    body: Any
    body, unknown = await _body(request, kind) if kind else (None, ())
    offered = {
        "tenant": grant.tenant,
        "grant": grant,
        "author": grant.name,
        "body": body,
        "unknown": unknown,
        "key": request.headers.get("idempotency-key"),
        "client_left": request.is_disconnected,
        "item": unquote(request.path_params.get("item", "")),
    }
    if "address" in operation.annotations:
        name = unquote(request.path_params["id"]) if request.path_params else body.id
        offered["address"] = Address(grant.tenant, session_token(name))
    arguments = {name: value for name, value in offered.items() if name in operation.annotations}
    in_query = unknown_fields.listed(unknown_fields.of_query(request.query_params, operation.query))
    if in_query and operation.is_strict:
        raise HttpProblem(400, f"This route has no parameter {', '.join(in_query)}.")
    ignored = unknown_fields.listed(chain(unknown, in_query))
    asked = {"query": query} if "query" in operation.annotations else msgspec.structs.asdict(query)
    return arguments | asked, ignored


def _query_fields(request: Request, operation: Operation) -> dict[str, Any]:
    """A field whose default is a tuple may be given many times."""
    given, kind = request.query_params, operation.query
    defaults = zip(
        reversed(kind.__struct_fields__), reversed(kind.__struct_defaults__), strict=False
    )
    return dict(given) | {name: given.getlist(name) for name, default in defaults if default == ()}


async def _body(request: Request, kind: type[msgspec.Struct]) -> tuple[Any, tuple[str, ...]]:
    """The body, and the names of its unknown fields."""
    if int(request.headers.get("content-length", 0)) > limits.MESSAGE_BYTES:
        raise HttpProblem(413, _TOO_LARGE)
    data = bytearray()
    try:
        async for chunk in request.stream():
            data += chunk
            if len(data) > limits.MESSAGE_BYTES:
                raise HttpProblem(413, _TOO_LARGE)
    except ClientDisconnect:
        raise HttpProblem(400, "The body was cut short.") from None
    plain = decode(msgspec.json.Decoder(), bytes(data) or b"{}")
    if isinstance(plain, Problem):
        raise HttpProblem(400, plain.message)
    if nests_past([plain], limits.NESTING + 1):
        raise HttpProblem(400, f"JSON may nest {limits.NESTING} levels deep at most.")
    given = without_nulls(plain)
    try:
        body = msgspec.convert(given, kind)
    except msgspec.ValidationError as error:
        raise HttpProblem(400, f"{error}.") from None
    return body, unknown_fields.listed(unknown_fields.of_body(given, body))


async def _as_problem(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        error = HttpProblem(
            error.status_code, "/openapi.json lists the routes.", error.headers or {}
        )
    assert isinstance(error, HttpProblem)
    return error.response()
