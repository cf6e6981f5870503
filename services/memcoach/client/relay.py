"""Asks the workers about a session with no handle on it, and so without taking its reminder."""

from nats.aio.msg import Msg

from memcoach.client.answers import A, Answers
from memcoach.client.connection import Connection
from memcoach.client.remote import ask, read_answer
from memcoach.wire.lookups import Lookup
from memcoach.wire.messages import Vet
from memcoach.wire.subjects import REPLIES, Address


class Relay:
    """A connection has one of these at most, as it listens to a subject only once."""

    def __init__(self, bus: Connection) -> None:
        self._bus = bus
        self._answers: dict[Address, Answers] = {}

    async def send(self, address: Address, question: Vet | Lookup) -> None:
        await ask(self._bus, address, question)

    async def send_and_wait(
        self, address: Address, question: Vet | Lookup, kind: type[A], seconds: float
    ) -> A:
        if not self._bus.up:
            return kind(question.id, skipped="unreachable")
        answers = self._answers.setdefault(address, Answers())
        answers.expect(question.id)
        try:
            if len(answers) == 1:
                await self._bus.listen(address.subject(REPLIES), self._receive)
            await self.send(address, question)
            return await answers.wait(question.id, kind, seconds)
        finally:
            answers.forget(question.id)
            if not answers:
                del self._answers[address]
                await self._bus.stop_listening(address.subject(REPLIES))

    async def _receive(self, msg: Msg) -> None:
        if answers := self._answers.get(Address.parse(msg.subject)):
            answers.receive(read_answer(msg))
