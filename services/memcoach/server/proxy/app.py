"""Takes each request: admits it, finds its route and its session, and passes it on."""

from functools import partial
from typing import NamedTuple

from aiohttp import web
from multidict import CIMultiDict

from memcoach.integrations._conversation.apis import MESSAGES
from memcoach.server.gateway.access import Access, bearer_token
from memcoach.server.gateway.problems import HttpProblem
from memcoach.server.proxy.bodies import UNREADABLE, Body, read_up_to
from memcoach.server.proxy.callers import PREFIX, TOKEN, Caller, read_caller
from memcoach.server.proxy.conversations import Conversations
from memcoach.server.proxy.exchange import Exchange
from memcoach.server.proxy.replies import ReplyCopy
from memcoach.server.proxy.responses import Answer, refusal, relay
from memcoach.server.proxy.upstreams import Content, Route, Upstreams, base_urls, passed_on
from memcoach.settings import Settings
from memcoach.telemetry import metrics
from memcoach.wire.text import as_text


class _Admitted(NamedTuple):
    """`headers` are those that go upstream."""

    request: web.BaseRequest
    tenant: str
    route: Route
    headers: CIMultiDict[str]


# Once the upstream has begun to answer, the request's body is no longer held.
_Forwarded = tuple[Answer, Caller | None]


class Proxy:
    def __init__(
        self, settings: Settings, access: Access, upstreams: Upstreams, conversations: Conversations
    ) -> None:
        self.settings, self._access = settings, access
        self._upstreams, self._conversations = upstreams, conversations

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        try:
            answer, caller = await self._forward(self._admit(request))
        except HttpProblem as problem:
            metrics.proxy_errors.add(1, str(problem.status))
            return refusal(problem)
        if caller and caller.fault:
            answer.headers[f"{PREFIX}error"] = caller.fault.encode("unicode_escape").decode()
        try:
            return await relay(request, answer)
        finally:
            if caller:
                await self._conversations.after_reply(caller)

    def use(self, settings: Settings) -> None:
        """Takes new settings, or raises and keeps the old ones."""
        base_urls(settings)
        self._access.use(settings)
        self._upstreams.use(settings)
        self.settings = settings

    def _admit(self, request: web.BaseRequest) -> _Admitted:
        self._access.check_origin(request.headers)
        headers, bearer = passed_on(request.headers), bearer_token(request.headers)
        if self._access.is_ours(bearer):
            del headers["Authorization"]
        token = as_text(request.headers.get(TOKEN, bearer))
        if (grant := self._access.grant_of(token, "agent")) is None:
            raise HttpProblem(401, f"Send a valid token in the header {TOKEN}.")
        if request.headers.get("upgrade", "").lower() == "websocket":
            raise HttpProblem(426, "The proxy serves no WebSockets. Use HTTP.")
        return _Admitted(request, grant.tenant, self._upstreams.route(request), headers)

    async def _forward(self, admitted: _Admitted) -> _Forwarded:
        request, api = admitted.request, admitted.route.api
        if request.headers.get("expect", "").lower() == "100-continue" and request.transport:
            request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        if api is None:
            content = request.content if request.body_exists else None
            return await self._uncoached(admitted, content, "other_route")
        data = await read_up_to(request.content, self.settings.proxy_body_bytes)
        if not isinstance(data, bytes):
            return await self._uncoached(admitted, data, "too_large")
        try:
            body = Body(api, data)
            caller = read_caller(admitted.tenant, request.headers, body)
        except UNREADABLE:
            return await self._uncoached(admitted, data, "unreadable")
        if caller is None:
            return await self._uncoached(admitted, data, "no_session")
        return await self._coached(admitted, caller, body)

    async def _uncoached(self, admitted: _Admitted, content: Content, why: str) -> _Forwarded:
        request, tenant, route, headers = admitted
        metrics.proxy_requests.add(1, why)
        response = await self._upstreams.send(request, route, headers, content)
        caller = read_caller(tenant, request.headers, None)
        return Answer(response, passed_on(response.headers)), caller

    async def _coached(self, admitted: _Admitted, caller: Caller, body: Body) -> _Forwarded:
        request, _, route, headers = admitted
        assert route.api
        settings = self.settings
        if route.is_side_call or caller.fault or not MESSAGES.is_a_turn(body.options):
            caller = caller._replace(is_side_call=True)
        send = partial(self._upstreams.send, request, route, headers, to_read=True)
        copy = ReplyCopy(route.api, body.options, settings.proxy_body_bytes)
        parent = self._conversations.parent_of(caller)
        with self._conversations.using(caller.address) as conversation:
            tracker, plan = await conversation.plan(caller, body, copy, settings.proxy_wait, parent)
            exchange = Exchange(conversation, tracker, plan, body, send, settings.proxy_body_bytes)
            answer = await exchange.ask()
            if settings.proxy_vet:
                answer = await exchange.vetted(answer, copy, settings.proxy_vet)
        if answer.response.status == 200 and not caller.is_side_call:
            answer.copy = copy.add
            if route.api.is_stored(body.options):
                answer.before_end = conversation.hand_over_reply
        return answer, caller
