"""Generates the OpenAPI document. `make schemas` writes it to `schemas/v1/`."""

import sys
from http import HTTPStatus
from typing import Any

import msgspec

from memcoach.server.gateway.problems import MEDIA_TYPE, ProblemDetails
from memcoach.server.gateway.routes import OPERATIONS, Operation

_ID = {
    "name": "id",
    "in": "path",
    "required": True,
    "description": "The session's id, percent-encoded.",
    "schema": {"type": "string", "minLength": 1},
}
_ITEM = {"name": "item", "in": "path", "required": True, "schema": {"type": "string"}}
_KEY = {"name": "Idempotency-Key", "in": "header", "schema": {"type": "string"}}
_PROBLEMS = (400, 401, 403, 404, 409, 410, 413, 429, 503)


def document() -> bytes:
    kinds = [
        ProblemDetails,
        *(op.annotations.get(part) for op in OPERATIONS for part in ("body", "return")),
    ]
    kinds = list(dict.fromkeys(filter(None, kinds)))
    references, schemas = msgspec.json.schema_components(
        kinds, ref_template="#/components/schemas/{name}"
    )
    reference = dict(zip(kinds, references, strict=True))
    paths: dict[str, dict[str, Any]] = {}
    for operation in OPERATIONS:
        paths.setdefault(operation.path, {})[operation.method.lower()] = _describe(
            operation, reference
        )
    problem = {MEDIA_TYPE: {"schema": reference[ProblemDetails]}}
    whole = {
        "openapi": "3.1.0",
        "info": {"title": "memcoach gateway", "version": "1"},
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "responses": {"Problem": {"description": "What was wrong.", "content": problem}},
            "schemas": schemas,
        },
    }
    return msgspec.json.format(msgspec.json.encode(whole)) + b"\n"


def _describe(operation: Operation, reference: dict[Any, Any]) -> dict[str, Any]:
    def content(kind: Any) -> dict[str, Any]:
        return {"content": {"application/json": {"schema": reference[kind]}}}

    query = msgspec.json.schema(operation.query)["$defs"][operation.query.__name__]["properties"]
    body, answer = operation.annotations.get("body"), operation.annotations["return"]
    success = HTTPStatus.OK if answer else HTTPStatus.NO_CONTENT
    return {
        "operationId": operation.handler.__name__,
        "summary": operation.handler.__doc__,
        "tags": [operation.role],
        "parameters": [
            *[_ID] * ("{id}" in operation.path),
            *[_ITEM] * ("{item}" in operation.path),
            *[_KEY] * ("key" in operation.annotations),
            *({"name": name, "in": "query", "schema": schema} for name, schema in query.items()),
        ],
        **({"requestBody": content(body)} if body else {}),
        "responses": {
            str(success.value): {
                "description": success.phrase,
                **(content(answer) if answer else {}),
            },
            **{str(status): {"$ref": "#/components/responses/Problem"} for status in _PROBLEMS},
        },
    }


if __name__ == "__main__":
    sys.stdout.buffer.write(document())
