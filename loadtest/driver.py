"""An open-loop driver over the real SDK: steps arrive on schedule, whatever the coach is doing."""

import asyncio
import random
import secrets
import time
from collections import deque
from collections.abc import Sequence
from contextlib import AsyncExitStack
from typing import NamedTuple

import anyio

import memcoach
from memcoach.trajectories.run import Run
from memcoach.wire.messages import Answer, Verdict


class Sample(NamedTuple):
    """One answered step. Latency runs from when it was due, so a late driver cannot hide any."""

    due: float
    latency: float
    decision: str
    degraded: str | None


class Agent:
    def __init__(self, fleet: "Fleet", session: memcoach.Session, run: Run, at: int) -> None:
        self.session, self._fleet, self._run, self._at = session, fleet, run, at
        self._unanswered: deque[tuple[int, float]] = deque()

    def step(self, due: float) -> None:
        """`Session.step` without its yield to the loop, as one task drives all the agents."""
        step, handle = self._run.steps[self._at % len(self._run.steps)], self.session._handle
        self._at += 1
        handle.take_reminder()
        for call in step.calls:
            handle.check(call.tool, call.arguments)
        handle.step(step)
        handle.pump()
        self._unanswered.append((handle._awaited, due))
        self._fleet.sent += 1

    def receive(self, answer: Answer | None) -> None:
        if not isinstance(answer, Verdict):
            return
        covered, now = answer.writers.get(self.session._handle.writer, 0), time.monotonic()
        if self._unanswered and self._unanswered[0][0] <= covered:
            self._fleet.reviews += 1
            self._fleet.model_reviews += answer.decision != "skipped" and not answer.degraded
        while self._unanswered and self._unanswered[0][0] <= covered:
            _, due = self._unanswered.popleft()
            self._fleet.samples.append(Sample(due, now - due, answer.decision, answer.degraded))


class Fleet(AsyncExitStack):
    """Agents dealt out to tenants, each of which has a connection."""

    def __init__(
        self, url: str, runs: Sequence[Run], seed: int = 1, tenant: str = "load", tenants: int = 1
    ) -> None:
        super().__init__()
        self._url, self._runs = url, runs
        self._tenants = [tenant, *(f"{tenant}-{number}" for number in range(1, tenants))]
        self._chance = random.Random(seed)
        self.agents: list[Agent] = []
        self.samples: list[Sample] = []
        self.sent = self.reviews = self.model_reviews = 0

    @property
    def unanswered(self) -> int:
        return self.sent - len(self.samples)

    async def open(self, count: int, policy: str, *, at_once: int = 32, wait: float = 60) -> None:
        """Opens sessions, each waiting for the verdict on its task."""
        coaches = [
            await self.enter_async_context(memcoach.connect(self._url, tenant=name, required=True))
            for name in self._tenants
        ]
        numbers, batch = iter(range(count)), secrets.token_hex(3)

        async def open_some() -> None:
            for number in numbers:
                run, coach = self._runs[number % len(self._runs)], coaches[number % len(coaches)]
                opening = coach.session(
                    f"{batch}-{number}", run.task, instructions=run.instructions, policy=policy
                )
                session = await self.enter_async_context(opening)
                # Each agent starts at a random step, so that the mix of steps is that of whole
                # runs.
                agent = Agent(self, session, run, self._chance.randrange(len(run.steps)))
                await coach._link.attach(session._handle.address, agent.receive)
                await session.reminder(wait=wait)
                self.agents.append(agent)

        async with anyio.create_task_group() as tasks:
            for _ in range(at_once):
                tasks.start_soon(open_some)

    async def drive(self, rate: float, seconds: float) -> None:
        """Poisson arrivals at `rate` a second, each from an agent chosen at random."""
        due = time.monotonic()
        end = due + seconds
        while (due := due + self._chance.expovariate(rate)) < end:
            if (early := due - time.monotonic()) > 0 or self.sent % 16 == 0:
                await asyncio.sleep(early)
            self._chance.choice(self.agents).step(due)

    async def settle(self, seconds: float) -> None:
        with anyio.move_on_after(seconds):
            while self.unanswered:
                await anyio.sleep(0.02)
