"""Episodes from a deployment that records its reviews."""

from collections.abc import AsyncIterator, Sequence

from memcoach.client.connection import BUS_ERRORS, Connection
from memcoach.errors import ConnectError
from memcoach.research.evaluation.mistakes import mistakes
from memcoach.research.training.episodes import Episode, Turn, task_name, turns_of
from memcoach.server.bus.recordings import Recording, Recordings
from memcoach.server.bus.stream import Stream
from memcoach.settings import Settings
from memcoach.trajectories.run import Run
from memcoach.wire.codec import decode_sent
from memcoach.wire.messages import Start, Step
from memcoach.wire.subjects import STEPS, Address, tenant_token

_END_OF_STREAM = 2**63


async def episodes(settings: Settings, tenant: str, policy: str | None) -> AsyncIterator[Episode]:
    """Yields each session as soon as its end is read, so only unfinished ones stay in memory."""
    token, bus = tenant_token(tenant), Connection(settings, inbox="operator")
    stream, unfinished = Stream(bus, settings), dict[str, list[Recording]]()
    await bus.open(required=True)
    try:
        async for recording in Recordings(bus).read(token):
            if policy in (None, recording.policy):
                unfinished.setdefault(recording.session, []).append(recording)
                if recording.finished:
                    yield await _episode(stream, tenant, unfinished.pop(recording.session))
        for recordings in unfinished.values():
            yield await _episode(stream, tenant, recordings)
    except BUS_ERRORS as error:
        raise ConnectError(f"NATS at {bus.url} failed: {error!r}. Run this again.") from None
    finally:
        await bus.close()


async def _episode(stream: Stream, tenant: str, recordings: Sequence[Recording]) -> Episode:
    last = recordings[-1]
    turns = [
        turn for r in recordings for turn in turns_of(r.record, r.exchanges, r.review_input, r.vets)
    ]
    task = next((recording.task for recording in recordings if recording.task), last.session)
    address = Address.of(tenant, last.session)
    marks = await stream.recordings.marks(address)
    turns = [turn.with_mark(marks) for turn in turns]
    found = await _mistakes(stream, address, turns)
    return Episode(last.session, task_name(task), last.score, turns, found)


async def _mistakes(stream: Stream, address: Address, turns: Sequence[Turn]) -> set[int]:
    """The stream has no step numbers, so they are counted on from the last step of each review."""
    known = {max(t.record.positions): t.record.through for t in turns if t.record.positions}
    run, numbers, seen = Run(), list[int | None](), set[object]()
    number = None
    async for stored in stream.read(address.subject(STEPS), 0, _END_OF_STREAM):
        message = decode_sent(stored.data)
        if isinstance(message, Start):
            run.declared = run.declared or message.tools
            number = number or 0
        elif isinstance(message, Step):
            identity = message.key or ((message.writer, message.seq) if message.seq else stored.seq)
            if identity not in seen:
                seen.add(identity)
                number = known.get(stored.seq, None if number is None else number + 1)
                run.steps.append(message)
                numbers.append(number)
    return {found for mistake in mistakes(run) if (found := numbers[mistake.step - 1])}
