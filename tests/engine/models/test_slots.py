import asyncio

import memcoach
from memcoach.engine.models.slots import Slots
from memcoach.testing import ScriptedModel
from tests.rig import shop
from tests.rig.waiting import LONG, until


async def test_a_vet_gets_the_next_slot_before_the_reviews_that_waited_longer():
    slots, served = Slots(1), []

    async def take(name, urgent):
        await slots.acquire("tenant", LONG, urgent=urgent)
        served.append(name)
        slots.release()

    await slots.acquire("tenant", LONG)
    waiting = [asyncio.create_task(take(name, name == "vet")) for name in ("a", "b", "vet")]
    await asyncio.sleep(0)
    slots.release()
    await asyncio.gather(*waiting)
    assert served == ["vet", "a", "b"]


class SlowReviews(ScriptedModel):
    def __init__(self):
        super().__init__()
        self.go_on, self.in_flight, self.most_in_flight = asyncio.Event(), 0, 0

    async def complete(self, request):
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            if request.purpose != "vet":
                await self.go_on.wait()
            return await super().complete(request)
        finally:
            self.in_flight -= 1


async def test_a_vet_interrupts_a_review_which_is_then_made_again(monkeypatch):
    monkeypatch.setenv("MEMCOACH_MODEL_SLOTS", "2")
    model = SlowReviews()
    async with (
        memcoach.connect(model=model) as coach,
        coach.session("a", "One.") as first,
        coach.session("b", "Two.") as second,
    ):
        await until(lambda: model.in_flight == 2)
        await first.vet("refund", shop.RIGHT, wait=LONG)
        assert [request.purpose for request in model.requests] == ["vet"]
        model.go_on.set()
        for session in (first, second):
            await session.reminder(wait=LONG)
            assert session.verdict.degraded is None
    assert (len(model.requests), model.most_in_flight) == (3, 2)
