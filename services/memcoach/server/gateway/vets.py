"""Passes a vet to the workers, which have the model, and waits for their answer."""

from collections.abc import Mapping

from msgspec.structs import replace
from nats.aio.msg import Msg

from memcoach.client.connection import Connection
from memcoach.client.remote import ask, read_answer
from memcoach.client.vet_answers import VetAnswers
from memcoach.client.vets import Proposal
from memcoach.core.stored import unpack
from memcoach.server.store.sessions import CurrentState
from memcoach.wire.messages import Objection, Step, Verdict, Vet, Vetted
from memcoach.wire.subjects import REPLIES, Address


def undelivered(current: CurrentState, verdict: Verdict) -> dict[str, Objection]:
    """The objections to the agent's present reply that no request has handed over, by call id."""
    if verdict.muted or not verdict.vetting:
        return {}
    state = unpack(current.state)
    found = {
        item.call_id: item.objection for item in state.objections if item.at == state.agent_steps
    }
    for arrival in current.pending:
        if isinstance(arrival.message, Step) and arrival.message.acted and not arrival.duplicate:
            found = {}
        elif (vet := arrival.vet) and vet.record.after == arrival.number:
            for made in vet.record.objections:
                found[vet.subjects[-1 if made.call is None else made.call]] = made
    return {call_id: made for call_id, made in found.items() if made.id not in verdict.shown}


def not_passing(objections: Mapping[str, Objection], verdict: Verdict) -> Verdict:
    """The coach lets a vetted call pass, which assumes that the agent got the answer."""
    if not verdict.vetting:
        return verdict
    passed = tuple(call_id for call_id in verdict.vetting.passed if call_id not in objections)
    return replace(verdict, vetting=replace(verdict.vetting, passed=passed))


def objections_to(proposal: Proposal, objections: Mapping[str, Objection]) -> tuple[Objection, ...]:
    """Those that are to this reply's calls, with the indexes that the calls have in it."""
    return tuple(
        replace(objections[call_id], call=index)
        for index, call_id in proposal.subjects.items()
        if call_id in objections
    )


class VetRelay:
    def __init__(self, bus: Connection) -> None:
        self._bus = bus
        self._answers: dict[Address, VetAnswers] = {}

    async def send(self, address: Address, vet: Vet) -> None:
        await ask(self._bus, address, vet)

    async def send_and_wait(self, address: Address, vet: Vet, seconds: float) -> Vetted | str:
        """The answer, or else the cause for which there is none."""
        if not self._bus.up:
            return "unreachable"
        answers = self._answers.setdefault(address, VetAnswers())
        answers.expect(vet.id)
        try:
            if len(answers) == 1:
                await self._bus.listen(address.subject(REPLIES), self._receive)
            await self.send(address, vet)
            return await answers.wait(vet.id, seconds)
        finally:
            if not answers:
                del self._answers[address]
                await self._bus.stop_listening(address.subject(REPLIES))

    async def _receive(self, msg: Msg) -> None:
        if answers := self._answers.get(Address.parse(msg.subject)):
            answers.receive(read_answer(msg))
