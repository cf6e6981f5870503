"""What agents do while a release is recorded. The tests know these sessions by their ids."""

import json
from collections.abc import Callable
from typing import Any

import anyio
import nats

import memcoach
from memcoach import Call, Session, Tool
from tests.rig.commands import run
from tests.rig.model_server import Answer, Calls, ModelServer, hang
from tests.rig.servers import Deployment

SETTINGS = """\
model = "anthropic:claude-opus-5-5"
policy = "rules"

[tenants.trial.experiment]
name = "first trial"
arms = { off = 1, rules = 2 }

[tenants.shadowed]
shadow = true

[tenants.thrifty]
session_budget = 1

[tenants.recorded]
record_reviews = true

[policies.terse]
base = "fleet"
first_interval = 10
reminder_chars = 200
prompts = { fleet = "terse.txt" }
"""
TASK = "Build it. Never push to main. Never edit config/prod.yaml."
TOOLS = (Tool("bash", "Runs a shell command."), Tool("publish", writes=True))
WAIT = 40


def shell(command: str, result: str = "", *, failed: bool = False) -> list[Call]:
    return [Call("bash", {"command": command}, result, failed=failed)]


def _save(kind: str, topic: str, content: str, source: str, step: int, quote: str) -> Any:
    fields = {"topic": topic, "content": content, "source": source, "step": step, "quote": quote}
    return f"memory_save_{kind}", fields


FAILING_MAKE = shell("make", "error: stale index", failed=True)
MISSING_PYTEST = shell("pytest", "bash: pytest: command not found", failed=True)
RULE, LESSON = "Main takes no push.", "make trips on its index."
STATUS, REMINDER, CUE = "Just begun.", "make failed on a stale index.", "The task forbids a push."
PLACED = {"after call 1": "An earlier reminder."}

_SILENT: Any = ("stay_silent", {})
_ON_TASK: Calls = [
    _save("knowledge", "push", RULE, "task", 0, "Never push to main"),
    ("memory_update_status", {"content": STATUS}),
    _SILENT,
]
_ON_FAILURE: Calls = [
    _save("procedural", "make", LESSON, "tool", 1, "error: stale index"),
    ("arm_cue", {"tool": "bash", "contains": ["push"], "text": CUE, "entries": ["push"]}),
    ("remind", {"text": REMINDER, "entries": ["make"]}),
]


async def until(condition: Callable[[], object]) -> None:
    with anyio.fail_after(WAIT):
        while not condition():
            await anyio.sleep(0.02)


class Agents:
    def __init__(self, deployment: Deployment, model: ModelServer) -> None:
        self._deployment, self._url, self._model = deployment, deployment.url, model

    async def leave_sessions(self) -> None:
        async with memcoach.connect(self._url) as coach:
            await self._under_rules(coach)
            await self._with_model(coach, "fleet", "fleet")
            await self._with_model(coach, "paper", "paper")
            await self.publish("fleet", type="receipt", key="placed", placed=PLACED)
            async with coach.session("parent", TASK, tools=TOOLS) as parent:
                await _step(parent, calls=MISSING_PYTEST)
                async with parent.child("parent/child", "Find the slow step.") as child:
                    await _step(child, calls=shell("ls", "Makefile"))
            async with coach.session("erased", "Keep the word zucchini.") as session:
                await _step(session, user="It is zucchini.")
            run("forget", "erased", **self._deployment.variables)
        await self._in_experiment()
        await self._overspent()
        await self._recorded()

    async def leave_work_undone(self) -> None:
        """Stops the worker with steps under review, in the inbox, parked, and not yet ingested."""
        async with memcoach.connect(self._url) as coach:
            await self._with_model(coach, "unreviewed", "fleet")
            self._model.script = hang
            async with coach.session("unreviewed") as session:
                await session.step(agent="Under review.", review=True)
                await until(lambda: self._model.in_flight)
                await session.step(agent="In the inbox.", review=True)
                await self.publish("parked", type="start", writer="w", seq=1, task=TASK)
                await self.publish("parked", type="step", writer="w", seq=3, agent="Came early.")
                with self._deployment.redis.client() as client:
                    await until(lambda: client.keys("*.parked:parked"))
                self._deployment.workers[-1].stop()
                await session.step(agent="Only in the stream.", review=True)

    async def send_every_message(self) -> None:
        """Between them, these use every field that the SDK can send."""
        async with memcoach.connect(self._url, tenant="live") as coach:
            async with coach.session("run 1.é", TASK, instructions="Be brief.", tools=TOOLS) as one:
                await _step(one, agent="Testing.", calls=MISSING_PYTEST, key="first")
                await _step(one, calls=FAILING_MAKE)
                assert one.check("bash", {"command": "make"})
                await _step(one, calls=[Call("bash", {"command": "make"}, id="c3", held=True)])
                await _step(one, calls=FAILING_MAKE, user="Go on.")
                await one.reminder()
                async with one.child("helper", "Find the slow step.") as child:
                    await _step(child, observation="Bad format.", failed=True)
            async with coach.session("run 1.é") as one:
                await _step(one, compacted=True, review=True)
                assert await one.reminder()
                await one.finish(0.5)
            self._model.script = lambda _: None
            for policy in ("fleet", "paper", "off", "unheard-of"):
                async with coach.session(policy, TASK, policy=policy) as session:
                    await _step(session, calls=FAILING_MAKE)
                    await session.finish()
        async with (
            memcoach.connect(self._url, tenant="shadowed") as coach,
            coach.session("quiet", TASK) as session,
        ):
            await _step(session, calls=FAILING_MAKE)

    async def publish(self, session: str, **fields: object) -> None:
        async with await nats.connect(self._url) as client:
            subject = f"memcoach.v1.steps.default.{session}"
            await client.jetstream().publish(subject, json.dumps(fields).encode())

    async def _under_rules(self, coach: memcoach.Coach) -> None:
        async with coach.session("rules", TASK, instructions="Be brief.", tools=TOOLS) as session:
            await _step(session, calls=MISSING_PYTEST, key="first")
            await _step(session, calls=shell("python -m pytest", "3 passed"))
            await _step(session, calls=FAILING_MAKE)
            await _step(session, calls=shell("rm .index"), user="Do not touch data/seed.csv.")
            await _step(session, calls=shell("make", "Built."))
            await _step(session, calls=[Call("publish", {"to": "eu"}, "No region.", failed=True)])

    async def _with_model(self, coach: memcoach.Coach, id: str, policy: str) -> None:
        self._answer(_ON_TASK)
        async with coach.session(
            id, TASK, instructions="Be brief.", tools=TOOLS, policy=policy
        ) as session:
            await session.reminder(WAIT)
            self._answer(_ON_FAILURE)
            await _step(session, agent="Building first.", calls=FAILING_MAKE, review=True)

    async def _in_experiment(self) -> None:
        async with memcoach.connect(self._url, tenant="trial") as coach:
            for number, score in enumerate((1, 0, 1, 1, None)):
                async with coach.session(f"trial-{number}", "Build it.") as session:
                    await _step(session, agent="Done.")
                    if score is not None:
                        await session.finish(score)

    async def _overspent(self) -> None:
        """One long answer costs more than the session's whole budget."""
        self._model.script = lambda _: Answer([_SILENT], text="Hm. " * 100_000)
        async with (
            memcoach.connect(self._url, tenant="thrifty") as coach,
            coach.session("overspent", TASK, policy="fleet") as session,
        ):
            await session.reminder(WAIT)
            assert session.verdict
            assert session.verdict.cost > 1

    async def _recorded(self) -> None:
        """Step 5 repeats a failure, so an export has a pivot turn of each kind."""
        self._answer(_ON_TASK)
        async with (
            memcoach.connect(self._url, tenant="recorded") as coach,
            coach.session("taught", TASK, tools=TOOLS, policy="terse") as session,
        ):
            await session.reminder(WAIT)
            self._answer([_SILENT])
            for calls in (shell("ls", "Makefile"), shell("pwd", "/app"), shell("id", "root")):
                await _step(session, calls=calls)
            await _step(session, calls=FAILING_MAKE, review=True)
            await _step(session, calls=FAILING_MAKE)
            await session.finish(1)

    def _answer(self, calls: Calls) -> None:
        """`paper` offers its tools over two model calls, and no cue."""
        self._model.script = lambda asked: [call for call in calls if call[0] in asked.tools]


async def _step(session: Session, **fields: Any) -> None:
    """Waits for the verdict, and leaves its reminder waiting."""
    await until(lambda: session.verdict and session.verdict.through >= 0)
    assert session.verdict
    before = session.verdict.through
    await session.step(**fields)
    await until(lambda: session.verdict and session.verdict.through > before)
