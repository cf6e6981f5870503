"""Coaches an agent that is written against Anthropic's own client."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeVar

from memcoach.client.session import Session
from memcoach.client.sync import SyncSession
from memcoach.errors import ConfigError, missing_extra
from memcoach.integrations._conversation.holds import hold
from memcoach.integrations._conversation.options import check_vet
from memcoach.integrations._conversation.requests import Reply, Request
from memcoach.integrations._conversation.tracker import Plan
from memcoach.integrations._conversation.vets import ReplyVet
from memcoach.integrations._conversation.wrapping import ClientTracker, capture_reply
from memcoach.trajectories.streams import Json, anthropic_message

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
# Any other block is work that the server did, which asking again would repeat.
_PROPOSALS = {"text", "thinking", "redacted_thinking", "tool_use"}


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
        plan = self._tracker.request(_request(body), self._wait, remind=_is_a_turn(body))
        while True:
            response = call_next(self._edited(request, body, plan))
            if response.status_code == 400 and self._tracker.should_resend(plan, response.read()):
                continue
            if vets := self._vets(body, plan, response):
                response.read()
            reply = self._capture(plan, response)
            if not (vets and self._reply_vet(plan, reply).run()):
                return response

    async def handle_async(
        self, request: APIRequest, call_next: AsyncCallNext
    ) -> AsyncAPIResponse[Any]:
        if not (body := _body(request)):
            return await call_next(request)
        plan = await self._tracker.arequest(_request(body), self._wait, remind=_is_a_turn(body))
        while True:
            response = await call_next(self._edited(request, body, plan))
            refused = response.status_code == 400
            if refused and self._tracker.should_resend(plan, await response.read()):
                continue
            if vets := self._vets(body, plan, response):
                await response.read()
            reply = self._capture(plan, response)
            if not (vets and await self._reply_vet(plan, reply).arun()):
                return response

    def _edited(self, request: APIRequest, body: Json, plan: Plan) -> APIRequest:
        with self._tracker.guard():
            # The beta header is sent even with no reminder in this request, as a thread on the
            # server may hold an earlier `system` reminder.
            if self._role == "system" and not plan.is_side_call:
                request = request.copy(headers=_with_beta(request.headers))
            if plan.reminders or plan.strip_thinking:
                messages = _with_reminders(body["messages"], plan, self._role)
                request = request.copy(body=body | {"messages": messages})
        return request

    def _vets(self, body: Json, plan: Plan, response: _Response) -> bool:
        answered = response.http_response.is_success and _is_a_turn(body)
        return answered and self._tracker.vets(plan, self._vet, streams=bool(body.get("stream")))

    def _reply_vet(self, plan: Plan, reply: Callable[[], Json]) -> ReplyVet:
        proposes = False
        with self._tracker.guard():
            proposes = {block["type"] for block in reply().get("content", ())} <= _PROPOSALS
        return ReplyVet(self._tracker, plan, self._vet, can_ask_again=proposes)

    def _capture(self, plan: Plan, response: _Response) -> Callable[[], Json]:
        """Returns a function that gives the reply so far."""
        with self._tracker.guard():
            if response.http_response.is_success and not plan.is_side_call:
                so_far = capture_reply(response.http_response, anthropic_message)
                self._tracker.reply_later(lambda: _reply(so_far()))
                return so_far
        return dict


def _body(request: APIRequest) -> Json | None:
    body = request.json
    asks = request.path.endswith("/v1/messages")
    return body if asks and isinstance(body, dict) and "messages" in body else None


def _request(body: Json) -> Request:
    thread = body.get("thread")
    previous = thread.get("previous_message_id") if isinstance(thread, dict) else None
    return Request(body["messages"], body.get("system"), body.get("tools") or (), previous or "")


def _is_a_turn(body: Json) -> bool:
    """A request for a summary is no turn of the agent, so a reminder there would be wasted."""
    return not body.get("compaction")


def _with_beta(headers: Mapping[str, Any]) -> Json:
    lowered = {name.lower(): value for name, value in headers.items()}
    theirs = lowered.get("anthropic-beta")
    return lowered | {"anthropic-beta": f"{theirs},{_CLEAR_AT_BETA}" if theirs else _CLEAR_AT_BETA}


def _with_reminders(messages: list[Json], plan: Plan, role: str) -> list[Json]:
    edited: list[Json] = []
    for index, message in enumerate(messages):
        texts = plan.after(index)
        if index < plan.strip_thinking and message["role"] == "assistant":
            kept = [block for block in _blocks(message) if not block["type"].endswith("thinking")]
            edited += [message | {"content": kept}] if kept else []
        elif not texts:
            edited.append(message)
        elif role == "user":
            added = [{"type": "text", "text": text} for text in texts]
            edited.append(message | {"content": [*_blocks(message), *added]})
        else:
            edited.append(message)
            # If a user's turn comes next, the reminder got no reply. It is left out, as the API
            # allows no user's turn straight after it.
            if [after["role"] for after in messages[index + 1 : index + 2]] != ["user"]:
                edited += [
                    {"role": "system", "content": text, "clear_at": "next_user_message"}
                    for text in texts
                ]
    return edited


def _blocks(message: Json) -> list[Json]:
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def _reply(message: Json) -> Reply:
    content = message.get("content") or []
    return Reply([{"role": "assistant", "content": content}], message.get("id") or "")
