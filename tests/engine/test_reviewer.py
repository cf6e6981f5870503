import pytest

import memcoach
from memcoach.core import intake
from memcoach.core.stored import Packed, unpack
from memcoach.errors import MemcoachError
from memcoach.wire.messages import Call, Step
from tests.rig.waiting import LONG


async def test_a_step_that_breaks_the_core_does_not_stop_its_session(monkeypatch):
    real = intake.attempts
    monkeypatch.setattr(
        intake,
        "attempts",
        lambda step, writes: 1 / 0 if step.agent == "Boom." else real(step, writes),
    )
    async with memcoach.connect() as coach, coach.session("s", "Go.") as session:
        for text, cause in (("Boom.", "internal_error"), ("Fine.", None)):
            await session.step(agent=text)
            await session.reminder(wait=LONG)
            assert session.verdict.degraded == cause


def test_state_from_a_newer_format_is_not_misread():
    with pytest.raises(MemcoachError, match="Upgrade"):
        unpack(Packed(b'{"format": 2}'))


async def test_a_step_that_breaks_the_core_does_not_blank_its_batch(monkeypatch):
    real = intake.attempts
    monkeypatch.setattr(
        intake,
        "attempts",
        lambda step, writes: 1 / 0 if step.agent == "Boom." else real(step, writes),
    )
    failing = (Call("bash", {"command": "make"}, "error: stale", failed=True),)
    async with memcoach.connect() as coach, coach.session("s", "Go.") as session:
        for step in (Step(calls=failing), Step(agent="Boom."), Step(calls=failing)):
            session._handle.step(step)
        assert "error: stale" in (await session.reminder(wait=LONG)).text
        assert (session.verdict.through, session.verdict.degraded) == (3, "internal_error")
