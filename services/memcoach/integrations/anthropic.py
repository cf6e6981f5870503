"""Coaches an agent that is written against Anthropic's own client."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeVar

from memcoach.client.session import Session
from memcoach.client.sync import SyncSession
from memcoach.errors import ConfigError, missing_extra
from memcoach.integrations._conversation.apis import MESSAGES
from memcoach.integrations._conversation.holds import hold
from memcoach.integrations._conversation.options import check_vet
from memcoach.integrations._conversation.tracker import Plan
from memcoach.integrations._conversation.vets import ReplyVet
from memcoach.integrations._conversation.wrapping import ClientTracker, capture_reply
from memcoach.trajectories.streams import Json

try:
    from anthropic import (
        APIRequest,
        APIResponse,
        AsyncAPIResponse,
        AsyncCallNext,
        CallNext,
        Middleware,
    )
    from anthropic._base_client import AsyncAPIClient, SyncAPIClient
except ImportError as error:
    raise missing_extra("anthropic", "Coaching a client of anthropic 2.25 or later") from error

__all__ = ["hold", "wrap"]

Client = TypeVar("Client", bound=SyncAPIClient | AsyncAPIClient)
_Response = APIResponse[Any] | AsyncAPIResponse[Any]

_CLEAR_AT_BETA = "mid-conversation-system-clear-at-2026-08-21"


def wrap(
    client: Client,
    session: Session | SyncSession,
    *,
    wait: float | None = 0,
    vet: float | None = None,
    role: Literal["user", "system"] = "user",
) -> Client:
    """A copy of `client` that reports each request's steps to `session`, and adds its reminders.

    `wait`: the most seconds that a request waits for the verdict on its step. `vet`: the most
    that a consequential reply waits for the coach; if it objects, the model is asked again. With
    `role="system"` a reminder is seen for one call only, but has the operator's authority.
    """
    if not isinstance(client, SyncAPIClient | AsyncAPIClient):
        raise ConfigError(f"Expected a client of the anthropic SDK, not {type(client).__name__}.")
    if role not in ("user", "system"):
        raise ConfigError(f'`role` must be "user" or "system", not {role!r}.')
    check_vet(vet)
    tracker = ClientTracker.of(session, "anthropic")
    if isinstance(client, SyncAPIClient):
        tracker.require_sync()
    given: Any = client
    theirs = [entry for entry in given.middleware if not isinstance(entry, _Coaching)]
    # Outermost, so as to see the request as the agent made it and the reply as it gets it.
    wrapped: Client = given.copy(middleware=[_Coaching(tracker, wait, vet, role), *theirs])
    return wrapped


class _Coaching(Middleware):
    def __init__(
        self, tracker: ClientTracker, wait: float | None, vet: float | None, role: str
    ) -> None:
        self._tracker, self._wait, self._vet, self._role = tracker, wait, vet, role

    def handle(self, request: APIRequest, call_next: CallNext) -> APIResponse[Any]:
        if not (body := _body(request)):
            return call_next(request)
        asked, remind = MESSAGES.request(body), MESSAGES.is_a_turn(body)
        plan = self._tracker.request(asked, self._wait, remind=remind)
        while True:
            response = call_next(self._edited(request, body, plan))
            if response.status_code == 400 and self._tracker.should_resend(plan, response.read()):
                continue
            if vets := self._vets(body, plan, response):
                response.read()
            reply = self._capture(body, plan, response)
            if not (vets and self._reply_vet(body, plan, reply).run()):
                return response

    async def handle_async(
        self, request: APIRequest, call_next: AsyncCallNext
    ) -> AsyncAPIResponse[Any]:
        if not (body := _body(request)):
            return await call_next(request)
        asked, remind = MESSAGES.request(body), MESSAGES.is_a_turn(body)
        plan = await self._tracker.arequest(asked, self._wait, remind=remind)
        while True:
            response = await call_next(self._edited(request, body, plan))
            refused = response.status_code == 400
            if refused and self._tracker.should_resend(plan, await response.read()):
                continue
            if vets := self._vets(body, plan, response):
                await response.read()
            reply = self._capture(body, plan, response)
            if not (vets and await self._reply_vet(body, plan, reply).arun()):
                return response

    def _edited(self, request: APIRequest, body: Json, plan: Plan) -> APIRequest:
        with self._tracker.guard():
            # The beta header is sent even with no reminder in this request, as a thread on the
            # server may hold an earlier `system` reminder.
            if self._role == "system" and not plan.is_side_call:
                request = request.copy(headers=_with_beta(request.headers))
            if plan.changed:
                messages = MESSAGES.edited(body["messages"], plan, self._role)
                request = request.copy(body=body | {"messages": messages})
        return request

    def _vets(self, body: Json, plan: Plan, response: _Response) -> bool:
        answered = response.http_response.is_success and MESSAGES.is_a_turn(body)
        return answered and self._tracker.vets(plan, self._vet, streams=bool(body.get("stream")))

    def _reply_vet(self, body: Json, plan: Plan, reply: Callable[[], Json]) -> ReplyVet:
        can_ask_again = False
        with self._tracker.guard():
            can_ask_again = MESSAGES.can_ask_again(body, reply())
        return ReplyVet(self._tracker, plan, self._vet, can_ask_again=can_ask_again)

    def _capture(self, body: Json, plan: Plan, response: _Response) -> Callable[[], Json]:
        """Returns a function that gives the reply so far."""
        with self._tracker.guard():
            if response.http_response.is_success and not plan.is_side_call:
                so_far = capture_reply(response.http_response, MESSAGES.assemble)
                self._tracker.reply_later(lambda: MESSAGES.reply(body, so_far()))
                return so_far
        return dict


def _body(request: APIRequest) -> Json | None:
    body = request.json
    asks = request.path.endswith("/v1/messages")
    return body if asks and isinstance(body, dict) and "messages" in body else None


def _with_beta(headers: Mapping[str, Any]) -> Json:
    lowered = {name.lower(): value for name, value in headers.items()}
    theirs = lowered.get("anthropic-beta")
    return lowered | {"anthropic-beta": f"{theirs},{_CLEAR_AT_BETA}" if theirs else _CLEAR_AT_BETA}
