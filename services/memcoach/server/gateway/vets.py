"""Passes a vet to the workers, which have the model, and waits for their answer."""

from nats.aio.msg import Msg

from memcoach.client.connection import Connection
from memcoach.client.remote import ask, read_answer
from memcoach.client.vet_answers import VetAnswers
from memcoach.wire.messages import Vet, Vetted
from memcoach.wire.subjects import REPLIES, Address


class VetRelay:
    def __init__(self, bus: Connection) -> None:
        self._bus = bus
        self._answers: dict[Address, VetAnswers] = {}

    async def send(self, address: Address, vet: Vet) -> None:
        await ask(self._bus, address, vet)

    async def send_and_wait(self, address: Address, vet: Vet, seconds: float) -> Vetted:
        if not self._bus.up:
            return Vetted(vet.id, skipped="unreachable")
        answers = self._answers.setdefault(address, VetAnswers())
        answers.expect(vet.id)
        try:
            if len(answers) == 1:
                await self._bus.listen(address.subject(REPLIES), self._receive)
            await self.send(address, vet)
            return await answers.wait(vet.id, seconds)
        finally:
            answers.forget(vet.id)
            if not answers:
                del self._answers[address]
                await self._bus.stop_listening(address.subject(REPLIES))

    async def _receive(self, msg: Msg) -> None:
        if answers := self._answers.get(Address.parse(msg.subject)):
            answers.receive(read_answer(msg))
