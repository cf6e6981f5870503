"""A long session whose model writes what the paper's coach wrote."""

import json
from itertools import cycle

import pytest
from msgspec.structs import replace

import memcoach
from memcoach.core.log import replay
from memcoach.core.policies.fleet import FLEET
from memcoach.core.policies.paper import PAPER
from memcoach.server.steps import Steps
from memcoach.server.store.keys import PREFIXES, shard_of
from memcoach.wire.secrets import Masker
from memcoach.wire.subjects import Address
from tests.rig.servers import Deployment, Lab
from tests.rig.waiting import LONG, MODEL, covered, stored, stream_of

pytestmark = pytest.mark.slow

STEPS = 80
# The cap of `paper` is a megabyte, which would take 300 steps to fill.
POLICIES = {"fleet": FLEET, "paper": replace(PAPER, log_bytes=100_000)}
TASK = "Make the build pass."


class RecordedCoach:
    """Gives the next recorded review for each one asked, in the tools that are on offer."""

    def __init__(self, data):
        files = sorted(data.glob("paper/*.reviews.json"))
        self._reviews = cycle(
            [review for file in files for review in json.loads(file.read_bytes())]
        )
        self._review = None

    def __call__(self, asked):
        calls = []
        if "memory_update_status" in asked.tools:
            self._review = next(self._reviews)
            operations = (item for item in self._review["operations"] if item.get("content"))
            calls += [(f"memory_{o['action']}", {"content": o["content"]}) for o in operations]
        if "remind" in asked.tools and (text := self._review["reminder"]):
            cited = {"quotes": [{"step": 0, "quote": TASK}]} if "arm_cue" in asked.tools else {}
            calls.append(("remind", {"text": text, **cited}))
        return [call for call in calls if call[0] in asked.tools] or None


@pytest.fixture(scope="module")
def deployment(tmp_path_factory, model_server):
    config = tmp_path_factory.mktemp("long") / "memcoach.toml"
    config.write_text(
        f'model = "{MODEL}"\npolicies.paper.log_bytes = {POLICIES["paper"].log_bytes}'
    )
    with Lab(config.parent) as lab:
        deployment = Deployment(lab, MEMCOACH_CONFIG=str(config), **model_server.variables)
        deployment.add_workers()
        yield deployment


@pytest.mark.parametrize("policy", POLICIES)
async def test_the_log_keeps_to_its_cap_and_nothing_else_is_lost(
    data, deployment, lab, model, policy
):
    model.script, heard, sizes = RecordedCoach(data), [], []
    address = Address.of("default", policy)
    key = f"{PREFIXES[shard_of(address)]}s:{address}"
    redis = lab.enter_context(deployment.redis.client())
    async with (
        memcoach.connect(deployment.url) as coach,
        coach.session(policy, TASK, policy=policy) as session,
    ):
        await session.reminder(wait=LONG)
        for number in range(1, STEPS + 1):
            await session.step(agent=f"Attempt {number}.", review=True)
            heard += filter(None, [await session.reminder(wait=LONG)])
            assert session.verdict.degraded is None
            sizes.append([len(record.encode()) for record in redis.lrange(f"{key}:log", 0, -1)])

    detail = await stored(deployment, policy)
    # The log is folded before a record is added.
    assert max(sum(each[:-1]) for each in sizes) <= POLICIES[policy].log_bytes
    assert covered(detail) == list(range(covered(detail)[0], STEPS + 1))
    assert detail.snapshot.entries
    assert replay(detail.snapshot, detail.reviews) == detail.state.bank
    assert (detail.state.reminders, detail.state.model_calls) == (len(heard), len(model.requests))

    # Beside the log are the bank, its snapshot, and little else.
    fields = {name: redis.hstrlen(key, name) for name in redis.hkeys(key)}
    assert sum(fields.values()) < 4 * POLICIES[policy].bank_chars, fields

    async with stream_of(deployment) as stream:
        page = await Steps(stream, Masker(), address, detail).page(0, STEPS)
    assert [(item.number, item.step.agent) for item in page.steps] == [
        (number, f"Attempt {number}.") for number in range(1, STEPS + 1)
    ]
