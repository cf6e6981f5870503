"""The ablations on real workers, where the bank and the window go through Redis at each step."""

import pytest

import memcoach
from tests.rig.waiting import LONG

FACTS = [f"Fact f{n}: {'é' * 2_000}." for n in range(12)]


@pytest.mark.parametrize(
    ("policy", "calls", "facts"),
    [
        ("always", 2, None),
        ("advisor", 1, None),
        ("full-bank", 1, FACTS),
        ("retrieval", 1, [FACTS[0], *FACTS[-9:]]),
    ],
    ids=["always", "advisor", "full-bank", "retrieval"],
)
async def test_an_ablation_reminds_over_the_bus(shared, model, tenant, policy, calls, facts):
    edits = iter([[("memory_save_knowledge", {"content": fact}) for fact in FACTS]])
    model.script = lambda asked: (
        [("remind", {"text": "Mind."})] if "remind" in asked.tools else next(edits, [])
    )
    async with (
        memcoach.connect(shared.url, tenant=tenant) as coach,
        coach.session("s", "Build it.", policy=policy) as session,
    ):
        assert await session.reminder(wait=LONG)
        await session.step(agent="On to f0.")
        lines = (await session.reminder(wait=LONG)).text.splitlines()
        assert (session.verdict.degraded, len(model.requests)) == (None, 2 * calls)
    assert lines[bool(facts) :] == ([f"- {fact}" for fact in facts] if facts else ["Mind."])
