"""The API as a table. The app serves it, and `openapi.py` describes it."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from msgspec import Struct

from memcoach.server.gateway import bodies
from memcoach.server.gateway.access import Audience
from memcoach.server.gateway.agents import Agents
from memcoach.server.gateway.audit import Audit, AuditQuery
from memcoach.server.gateway.control import Control, CorrectionQuery
from memcoach.server.gateway.erasures import ErasureQuery, Erasures
from memcoach.server.gateway.identity import Identity
from memcoach.server.gateway.lessons import Lessons, ScopeQuery
from memcoach.server.gateway.lookups import LookupQuery, Memory
from memcoach.server.gateway.operators import Operators
from memcoach.server.gateway.spend import Spend, SpendQuery
from memcoach.server.listing import ListQuery


class Operation(NamedTuple):
    """One route. The handler's signature gives its `body`, its answer, and if it takes a `key`.

    It gets the tenant or the session's address first, and `query` whole or its fields by name. It
    may also ask for its body's `unknown` fields, for `client_left`, for the caller's `grant`, and
    for a change's `author`.
    """

    method: str
    path: str
    role: Audience
    handler: Callable[..., Awaitable[Any]]
    query: type[Struct] = bodies.NoQuery

    @property
    def annotations(self) -> dict[str, Any]:
        return self.handler.__annotations__

    @property
    def is_strict(self) -> bool:
        """Whether an unknown parameter is refused, as an operator may take it to narrow a change.

        Release 1 ignored them, so its one route that makes a change still does.
        """
        is_change = self.role == "operator" and self.method != "GET"
        return is_change and self.handler is not Erasures.erase


def _correction(method: str, path: str, handler: Callable[..., Awaitable[Any]]) -> Operation:
    return Operation(method, "/v1/sessions/{id}" + path, "operator", handler, CorrectionQuery)


OPERATIONS = (
    Operation("POST", "/v1/sessions", "agent", Agents.start, bodies.WaitQuery),
    Operation("POST", "/v1/sessions/{id}/steps", "agent", Agents.step, bodies.WaitQuery),
    Operation("POST", "/v1/sessions/{id}/reminder", "agent", Agents.reminder, bodies.WaitQuery),
    Operation("POST", "/v1/sessions/{id}/check", "agent", Agents.check),
    Operation("POST", "/v1/sessions/{id}/vet", "agent", Agents.vet, bodies.VetQuery),
    Operation("POST", "/v1/sessions/{id}/vet_reply", "agent", Agents.vet_reply, bodies.VetQuery),
    Operation("POST", "/v1/sessions/{id}/mark", "agent", Agents.mark),
    Operation("POST", "/v1/sessions/{id}/recall", "agent", Memory.recall, LookupQuery),
    Operation("POST", "/v1/sessions/{id}/brief", "agent", Memory.brief, LookupQuery),
    Operation("POST", "/v1/sessions/{id}/finish", "agent", Agents.finish, bodies.FinishQuery),
    Operation("GET", "/v1/sessions", "operator", Operators.sessions, ListQuery),
    Operation("GET", "/v1/sessions/{id}", "operator", Operators.show, bodies.ShowQuery),
    Operation("GET", "/v1/sessions/{id}/steps", "operator", Operators.steps, bodies.StepsQuery),
    Operation("DELETE", "/v1/sessions/{id}", "operator", Erasures.erase, ErasureQuery),
    Operation("POST", "/v1/erasures", "operator", Erasures.erase_labelled),
    Operation("GET", "/v1/scopes", "operator", Lessons.scopes),
    Operation("GET", "/v1/lessons", "operator", Lessons.lessons, ScopeQuery),
    Operation("POST", "/v1/lessons", "operator", Lessons.add_lesson, ScopeQuery),
    Operation("PATCH", "/v1/lessons/{item}", "operator", Lessons.change_lesson, ScopeQuery),
    Operation("DELETE", "/v1/lessons/{item}", "operator", Lessons.forget_lesson, ScopeQuery),
    Operation("GET", "/v1/me", "anyone", Identity.me),
    _correction("POST", "/entries", Control.add_entry),
    _correction("PATCH", "/entries/{item}", Control.change_entry),
    _correction("DELETE", "/entries/{item}", Control.delete_entry),
    _correction("POST", "/cues", Control.add_cue),
    _correction("PATCH", "/cues/{item}", Control.change_cue),
    _correction("DELETE", "/cues/{item}", Control.delete_cue),
    _correction("PUT", "/marks/{item}", Control.set_mark),
    _correction("DELETE", "/marks/{item}", Control.delete_mark),
    Operation("GET", "/v1/cues", "operator", Control.standing_cues),
    Operation("POST", "/v1/cues", "operator", Control.add_standing_cue),
    Operation("PATCH", "/v1/cues/{item}", "operator", Control.change_standing_cue),
    Operation("DELETE", "/v1/cues/{item}", "operator", Control.delete_standing_cue),
    Operation("GET", "/v1/mute", "operator", Control.tenant_mute),
    Operation("POST", "/v1/mute", "operator", Control.mute),
    Operation("POST", "/v1/unmute", "operator", Control.unmute),
    Operation("GET", "/v1/spend", "finance", Spend.spend, SpendQuery),
    Operation("GET", "/v1/fleet", "operator", Operators.fleet),
    Operation("GET", "/v1/audit", "operator", Audit.audit, AuditQuery),
    Operation("GET", "/v1/lift", "operator", Operators.lift, bodies.LiftQuery),
)
