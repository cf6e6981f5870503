"""Coaches an agent that is written against OpenAI's own client: chat completions or Responses."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from memcoach.client.session import Session
from memcoach.client.sync import SyncSession
from memcoach.errors import ConfigError, missing_extra
from memcoach.integrations._conversation.apis import CHAT, RESPONSES, Api
from memcoach.integrations._conversation.holds import hold
from memcoach.integrations._conversation.options import check_vet
from memcoach.integrations._conversation.tracker import Plan
from memcoach.integrations._conversation.vets import ReplyVet
from memcoach.integrations._conversation.wrapping import ClientTracker, capture_reply
from memcoach.trajectories.streams import Json

try:
    from openai import AsyncOpenAI, AsyncStream, BadRequestError, BaseModel, OpenAI, Stream
except ImportError as error:
    raise missing_extra("openai", "Coaching a client of openai 3 or later") from error

__all__ = ["hold", "wrap"]

Client = TypeVar("Client", bound=OpenAI | AsyncOpenAI)

_APIS: dict[str, Api] = {"/chat/completions": CHAT, "/responses": RESPONSES}


def wrap(
    client: Client,
    session: Session | SyncSession,
    *,
    wait: float | None = 0,
    vet: float | None = None,
) -> Client:
    """A copy of `client` that reports each request's steps to `session`, and adds its reminders.

    `wait`: the most seconds that a request waits for the verdict on its step. `vet`: the most
    that a consequential reply waits for the coach; if it objects, the model is asked again.
    """
    if not isinstance(client, OpenAI | AsyncOpenAI):
        raise ConfigError(f"Expected a client of the openai SDK, not {type(client).__name__}.")
    check_vet(vet)
    tracker = ClientTracker.of(session, "openai")
    if isinstance(client, OpenAI):
        tracker.require_sync()
    wrapped: Client = _coached_copy(client, tracker, wait, vet)
    return wrapped


def _coached_copy(
    original: Any, tracker: ClientTracker, wait: float | None, vet: float | None, /, **options: Any
) -> Any:
    """This SDK has no middleware, but every helper of it ends in the client's `request`."""
    client = type(original).copy(original, **options)
    send = client.request

    def request(cast_to: Any, options: Any, **more: Any) -> Any:
        if not (call := _Call.of(options, tracker)):
            return send(cast_to, options, **more)
        plan = tracker.request(call.request, wait)
        while True:
            try:
                result = send(cast_to, call.edited(plan), **more)
            except BadRequestError as error:
                if tracker.should_resend(plan, error):
                    continue
                raise
            vets = tracker.vets(plan, vet, streams=call.streams)
            if vets and not isinstance(result, BaseModel):
                _http_response(result).read()
            call.capture(plan, result)
            if not (vets and call.reply_vet(plan, vet).run()):
                return result

    async def arequest(cast_to: Any, options: Any, **more: Any) -> Any:
        if not (call := _Call.of(options, tracker)):
            return await send(cast_to, options, **more)
        plan = await tracker.arequest(call.request, wait)
        while True:
            try:
                result = await send(cast_to, call.edited(plan), **more)
            except BadRequestError as error:
                if tracker.should_resend(plan, error):
                    continue
                raise
            vets = tracker.vets(plan, vet, streams=call.streams)
            if vets and not isinstance(result, BaseModel):
                await _http_response(result).aread()
            call.capture(plan, result)
            if not (vets and await call.reply_vet(plan, vet).arun()):
                return result

    client.request = request if isinstance(client, OpenAI) else arequest
    client.copy = client.with_options = partial(_coached_copy, client, tracker, wait, vet)
    return client


class _Call:
    """One request for a model's reply."""

    def __init__(self, options: Any, api: Api, tracker: ClientTracker) -> None:
        self._options, self._api, self._tracker = options, api, tracker
        self._body = {**options.json_data, **(options.extra_json or {})}
        self.request = api.request(self._body)
        self.streams = bool(self._body.get("stream"))

    @classmethod
    def of(cls, options: Any, tracker: ClientTracker) -> "_Call | None":
        api = _APIS.get(options.url.partition("?")[0])
        with tracker.guard():
            if api and options.method == "post":
                return cls(options, api, tracker)
        return None

    def edited(self, plan: Plan) -> Any:
        with self._tracker.guard():
            if plan.changed:
                field, edited = self._api.field, self._api.edited(list(self.request.messages), plan)
                # What the caller gave as `extra_body` overrides the rest.
                part = "extra_json" if field in (self._options.extra_json or ()) else "json_data"
                body = {**getattr(self._options, part), field: edited}
                return self._options.model_copy(update={part: body})
        return self._options

    def capture(self, plan: Plan, result: Any) -> None:
        with self._tracker.guard():
            if not plan.is_side_call:
                so_far = _capture_reply(result, self._api.assemble)
                self._tracker.reply_later(lambda: self._api.reply(self._body, so_far()))

    def reply_vet(self, plan: Plan, seconds: float | None) -> ReplyVet:
        can_ask_again = self._api.can_ask_again(self._body, {})
        return ReplyVet(self._tracker, plan, seconds, can_ask_again=can_ask_again)


def _capture_reply(result: Any, assemble: Callable[[list[Json]], Json]) -> Callable[[], Json]:
    if isinstance(result, BaseModel):
        body = result.to_dict(mode="json", warnings=False)
        return lambda: body
    return capture_reply(_http_response(result), assemble)


def _http_response(result: Any) -> Any:
    return result.response if isinstance(result, Stream | AsyncStream) else result.http_response
