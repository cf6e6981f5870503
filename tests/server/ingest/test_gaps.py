"""Gap repair, with the test in the place of the worker's loop."""

from memcoach.server.ingest.gaps import Gaps
from memcoach.server.ingest.ingest import Ingest
from memcoach.wire.codec import encode
from memcoach.wire.messages import Start, Step
from memcoach.wire.secrets import Masker
from memcoach.wire.subjects import STEPS, Address
from tests.rig.waiting import store_of, stream_of


async def test_an_erased_writers_late_step_does_not_hide_a_new_session_from_repair(own):
    address, start = Address("default", "s"), Start(writer="new", seq=1, task="A new task.")
    async with store_of(own) as store, stream_of(own) as stream:
        await stream.set_up()
        await store.erase(address, 1, ["old"])
        stored = await stream.append(address.subject(STEPS), encode(start))
        late = await stream.append(address.subject(STEPS), encode(Step(writer="old", seq=2)))
        await stream.delete(late.seq)
        # No worker has checked the shard for lost writes, so the start is parked until it is read
        # back from the stream.
        assert await store.ingest(address, start, stored) == b"parked"
        ingest = Ingest(stream._connection, stream, store, Masker(()), lambda _: None)
        await Gaps(stream, store, ingest)._repair(address)
        assert await store.marks(address) == (0, 1)
