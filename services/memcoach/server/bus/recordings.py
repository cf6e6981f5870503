"""Model reviews and vets as served, kept for `memcoach export` by tenants that ask for it."""

import logging
import zlib
from collections.abc import AsyncIterator
from contextlib import suppress

import anyio
import msgspec
from msgspec import Struct, field
from nats.js import JetStreamContext, api
from nats.js.errors import NotFoundError

from memcoach.client.connection import BUS_ERRORS, Connection
from memcoach.core.chat import Exchange
from memcoach.core.correction import Marked
from memcoach.core.log import Record
from memcoach.core.review import Outcome, ReviewInput
from memcoach.core.vet_result import VetResult
from memcoach.server.bus.overwriting import overwrite
from memcoach.settings import Settings
from memcoach.wire.codec import encode
from memcoach.wire.subjects import REVIEWS, Address

log = logging.getLogger(__name__)

STREAM = "MEMCOACH_REVIEWS"

# How long to wait for a NATS leader election. One takes 4 to 9 seconds, and each split vote adds as
# much again.
_ELECTION_SECONDS = 45


class Recording(Struct, frozen=True):
    """A batch with a model review, vets, a mark or a session's end. It is stored: only add fields.

    With no model review, `exchanges` and `review_input` are empty, and `task` and `record` may be.
    """

    session: str
    task: str
    policy: str
    record: Record | None
    exchanges: list[Exchange]
    review_input: ReviewInput | None = field(name="scene")
    finished: bool
    score: float | None
    vets: list[VetResult] = []
    # All of the session's so far.
    marks: dict[str, Marked] = {}


_RECORDING = msgspec.json.Decoder(Recording)


def recording_of(address: Address, outcome: Outcome) -> Recording | None:
    state, vets = outcome.state, [vet for vet in outcome.vets if vet.exchange]
    ends = outcome.answers and state.finished and state.model_calls
    marks = outcome.record and outcome.record.marks and state.model_calls
    if not (outcome.exchanges or vets or ends or marks):
        return None
    return Recording(
        address.session_id,
        outcome.task or next((vet.task for vet in vets), ""),
        state.policy,
        outcome.record,
        outcome.exchanges,
        outcome.review_input,
        state.finished,
        state.score,
        vets,
        state.marks,
    )


class Recordings:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    @property
    def _js(self) -> JetStreamContext:
        return self._connection.client.jetstream(timeout=3)

    async def set_up(self, settings: Settings) -> None:
        if any(scope.record_reviews for scope in (settings, *settings.tenants.values())):
            await self._connection.declare(
                api.StreamConfig(
                    name=STREAM,
                    subjects=[f"{REVIEWS}.*.*"],
                    storage=api.StorageType.FILE,
                    num_replicas=settings.stream_replicas,
                    # Recordings must not outlive the steps: an erasure finds an expired session
                    # only by its steps.
                    max_age=settings.stream_retention,
                    max_bytes=settings.recording_bytes or -1,
                    discard=api.DiscardPolicy.OLD,
                    duplicate_window=min(120.0, settings.stream_retention),
                )
            )

    async def keep(self, address: Address, recording: Recording) -> None:
        """Stores a recording. A failure is only logged, as it is not worth repeating the review."""
        try:
            await self._js.publish(address.subject(REVIEWS), zlib.compress(encode(recording), 1))
        except BUS_ERRORS as error:
            log.warning("A review of session %s was not recorded: %r", address, error)

    async def read(self, tenant: str) -> AsyncIterator[Recording]:
        """All that a tenant, given as its token, had recorded when the reading began."""
        with suppress(NotFoundError):
            after, last = 0, (await self._js.stream_info(STREAM)).state.last_seq
            while after < last:
                raw = await self._js.get_msg(STREAM, after + 1, f"{REVIEWS}.{tenant}.*", next=True)
                yield _RECORDING.decode(zlib.decompress(raw.data or b""))
                after = raw.seq or last

    async def marks(self, address: Address) -> dict[str, Marked]:
        """As of the session's last recording, since marks often come after its end."""
        with suppress(NotFoundError):
            raw = await self._js.get_last_msg(STREAM, address.subject(REVIEWS))
            return _RECORDING.decode(zlib.decompress(raw.data or b"")).marks
        return {}

    async def purge(self, address: Address) -> None:
        """Deletes a session's recordings. It retries through a leader election, as in a cluster
        only the leader can confirm that none are left."""
        give_up = anyio.current_time() + _ELECTION_SECONDS
        while True:
            try:
                await overwrite(self._js, STREAM, address.subject(REVIEWS), None)
                return
            except BUS_ERRORS:
                if anyio.current_time() > give_up:
                    raise
                await anyio.sleep(0.5)
