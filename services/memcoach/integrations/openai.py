"""Coaches an agent that is written against OpenAI's own client: chat completions or Responses."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from memcoach.client.session import Session
from memcoach.client.sync import SyncSession
from memcoach.errors import ConfigError, missing_extra
from memcoach.integrations._conversation.holds import hold
from memcoach.integrations._conversation.options import check_vet
from memcoach.integrations._conversation.requests import Reply, Request
from memcoach.integrations._conversation.tracker import Plan
from memcoach.integrations._conversation.vets import ReplyVet
from memcoach.integrations._conversation.wrapping import ClientTracker, capture_reply
from memcoach.trajectories.responses import input_items
from memcoach.trajectories.streams import Json, chat_completion, openai_response

try:
    from openai import AsyncOpenAI, AsyncStream, BadRequestError, BaseModel, OpenAI, Stream
except ImportError as error:
    raise missing_extra("openai", "Coaching a client of openai 3 or later") from error

__all__ = ["hold", "wrap"]

Client = TypeVar("Client", bound=OpenAI | AsyncOpenAI)

# Where each route takes its history.
_FIELDS = {"/chat/completions": "messages", "/responses": "input"}
# Where gateways carry Claude's thinking blocks in a chat message.
_THINKING = ("thinking_blocks", "reasoning_details")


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

    def __init__(self, options: Any, field: str, tracker: ClientTracker) -> None:
        self._options, self._field, self._tracker = options, field, tracker
        body = {**options.json_data, **(options.extra_json or {})}
        self._messages = input_items(body.get(field))
        conversation = body.get("conversation") or ""
        self._conversation = conversation if isinstance(conversation, str) else conversation["id"]
        continues = body.get("previous_response_id") or self._conversation
        tools = body.get("tools") or body.get("functions") or ()
        self.request = Request(self._messages, body.get("instructions"), tools, continues)
        self.streams = bool(body.get("stream"))

    @classmethod
    def of(cls, options: Any, tracker: ClientTracker) -> "_Call | None":
        field = _FIELDS.get(options.url.partition("?")[0])
        with tracker.guard():
            if field and options.method == "post":
                return cls(options, field, tracker)
        return None

    def edited(self, plan: Plan) -> Any:
        with self._tracker.guard():
            if plan.reminders or plan.strip_thinking:
                edited = []
                for index, message in enumerate(self._messages):
                    edited += (
                        _without_thinking(message) if index < plan.strip_thinking else [message]
                    )
                    edited += [{"role": "user", "content": text} for text in plan.after(index)]
                # What the caller gave as `extra_body` overrides the rest.
                extra = self._field in (self._options.extra_json or ())
                part = "extra_json" if extra else "json_data"
                body = {**getattr(self._options, part), self._field: edited}
                return self._options.model_copy(update={part: body})
        return self._options

    def capture(self, plan: Plan, result: Any) -> None:
        with self._tracker.guard():
            if not plan.is_side_call:
                assemble = chat_completion if self._field == "messages" else openai_response
                so_far = _capture_reply(result, assemble)
                self._tracker.reply_later(lambda: self._reply(so_far()))

    def reply_vet(self, plan: Plan, seconds: float | None) -> ReplyVet:
        """A `conversation` on the server has the reply already, so there it cannot be dropped."""
        return ReplyVet(self._tracker, plan, seconds, can_ask_again=not self._conversation)

    def _reply(self, body: Json) -> Reply:
        if self._field == "messages":
            return Reply([choice["message"] for choice in body["choices"][:1]])
        return Reply(body.get("output") or [], self._conversation or body.get("id") or "")


def _capture_reply(result: Any, assemble: Callable[[list[Json]], Json]) -> Callable[[], Json]:
    if isinstance(result, BaseModel):
        body = result.to_dict(mode="json", warnings=False)
        return lambda: body
    return capture_reply(_http_response(result), assemble)


def _http_response(result: Any) -> Any:
    return result.response if isinstance(result, Stream | AsyncStream) else result.http_response


def _without_thinking(message: Json) -> list[Json]:
    if message.get("type") == "reasoning":
        return []
    return [{key: value for key, value in message.items() if key not in _THINKING}]
