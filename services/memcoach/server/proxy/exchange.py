"""One request of a session: add its reminders, send it on, and vet the reply if asked to."""

from collections.abc import Awaitable, Callable

import aiohttp

from memcoach.integrations._conversation.replicas import ReplicaTracker
from memcoach.integrations._conversation.tracker import Plan
from memcoach.integrations._conversation.vets import ReplyVet
from memcoach.server.proxy.bodies import Body
from memcoach.server.proxy.conversation import Conversation
from memcoach.server.proxy.replies import ReplyCopy, with_usage_of
from memcoach.server.proxy.responses import Answer, uncompressed
from memcoach.server.proxy.upstreams import no_answer

Send = Callable[[bytes], Awaitable[aiohttp.ClientResponse]]


class Exchange:
    def __init__(
        self,
        conversation: Conversation,
        tracker: ReplicaTracker,
        plan: Plan,
        body: Body,
        send: Send,
        limit: int,
    ) -> None:
        self._conversation, self._tracker, self._plan = conversation, tracker, plan
        self._body, self._send, self._limit = body, send, limit

    async def ask(self) -> Answer:
        """If the API refuses the thinking for want of a reminder, mends that and asks again."""
        while (response := await self._send(self._edited())).status == 400:
            refusal, stripped = await self._read(response), self._plan.strip_thinking
            self._conversation.catch_up()
            if not await self._tracker.mend(self._plan, refusal):
                return uncompressed(response, refusal)
            response.release()
            if self._plan.strip_thinking > stripped:
                await self._conversation.note_change("thinking_dropped")
        return uncompressed(response)

    async def vetted(self, answer: Answer, copy: ReplyCopy, seconds: float) -> Answer:
        """The same answer, or the model's next one if this one was held."""
        self._conversation.catch_up()
        streams = bool(self._body.options.get("stream"))
        if answer.response.status != 200 or self._conversation.is_down:
            return answer
        if not self._tracker.vets(self._plan, seconds, streams=streams):
            return answer
        first = answer.begun = await self._read(answer.response)
        if not (answer.response.content.at_eof() and await self._is_held(first, copy, seconds)):
            return answer
        await self._conversation.note_change("held")

        answer = await self.ask()
        if answer.response.status == 200:
            self._tracker.expect_reply(self._plan, copy.read)
            answer.begun = await self._read(answer.response)
            if answer.response.content.at_eof():
                with self._tracker.guard():
                    answer.begun = with_usage_of(first, answer.begun)
        return answer

    async def _is_held(self, reply: bytes, copy: ReplyCopy, seconds: float) -> bool:
        copy.add(reply)
        try:
            with self._tracker.guard():
                # The client runs the tools, so a warning cannot be given as a call's result.
                vet = ReplyVet(
                    self._tracker,
                    self._plan,
                    seconds,
                    holdable=(),
                    can_ask_again=copy.can_ask_again(),
                )
                return await vet.arun()
            return False
        finally:
            copy.data.clear()

    def _edited(self) -> bytes:
        with self._tracker.guard():
            return self._body.edited(self._plan)
        return self._body.edited(Plan())

    async def _read(self, response: aiohttp.ClientResponse) -> bytes:
        """All of it, or as far as the limit."""
        data = bytearray()
        try:
            while len(data) <= self._limit and (chunk := await response.content.readany()):
                data += chunk
        except BaseException as error:
            response.close()
            if isinstance(error, aiohttp.ClientError):
                raise no_answer(error) from None
            raise
        return bytes(data)
