"""Real sessions in an experiment, which end as planned."""

from itertools import count

import anyio

import memcoach
from memcoach.settings import Experiment
from memcoach.wire.subjects import Address
from tests.rig.waiting import LONG

NEVER = "never finishes"


def ids_in(experiment: Experiment, tenant, arm):
    names = (f"run-{number}" for number in count())
    return (name for name in names if experiment.arm(Address.of(tenant, name)) == arm)


async def run_sessions(url, tenant, experiment, endings):
    """`endings` has each arm's scores. Each session takes two steps."""

    async def run(coach, name, score):
        async with coach.session(name, "Build it.") as session:
            await session.step(agent="One.")
            await session.step(agent="Two.")
            await (session.reminder(wait=LONG) if score == NEVER else session.finish(score=score))

    async with memcoach.connect(url, tenant=tenant) as coach, anyio.create_task_group() as tasks:
        for arm, scores in endings.items():
            for name, score in zip(ids_in(experiment, tenant, arm), scores, strict=False):
                tasks.start_soon(run, coach, name, score)
