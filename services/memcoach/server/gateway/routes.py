"""The API as a table. The app serves it, and `openapi.py` describes it."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from msgspec import Struct

from memcoach.server.gateway import bodies
from memcoach.server.gateway.access import Role
from memcoach.server.gateway.agents import Agents
from memcoach.server.gateway.operators import Operators


class Operation(NamedTuple):
    """The handler's signature gives the rest: its `body`, its answer, and whether it takes a `key`.

    It gets the tenant or the session's address first, and the fields of `query` by name.
    """

    method: str
    path: str
    role: Role
    handler: Callable[..., Awaitable[Any]]
    query: type[Struct] = bodies.Nothing

    @property
    def takes(self) -> dict[str, Any]:
        return self.handler.__annotations__


OPERATIONS = (
    Operation("POST", "/v1/sessions", "agent", Agents.start, bodies.Waiting),
    Operation("POST", "/v1/sessions/{id}/steps", "agent", Agents.step, bodies.Waiting),
    Operation("POST", "/v1/sessions/{id}/reminder", "agent", Agents.reminder, bodies.Waiting),
    Operation("POST", "/v1/sessions/{id}/check", "agent", Agents.check),
    Operation("POST", "/v1/sessions/{id}/finish", "agent", Agents.finish, bodies.Finishing),
    Operation("GET", "/v1/sessions", "operator", Operators.sessions, bodies.Listing),
    Operation("GET", "/v1/sessions/{id}", "operator", Operators.show, bodies.Showing),
    Operation("DELETE", "/v1/sessions/{id}", "operator", Operators.erase),
    Operation("GET", "/v1/fleet", "operator", Operators.fleet),
    Operation("GET", "/v1/lift", "operator", Operators.lift, bodies.Comparing),
)
