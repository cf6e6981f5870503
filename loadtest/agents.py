"""The agents of `make chaos`: on the SDK, with keys and vets or without, and on the gateway."""

import random
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from typing import Any

import anyio
import httpx2

import memcoach
from loadtest.checker import Journal

# Few enough that a session's whole tail is kept under every policy.
STEPS_A_SESSION = 50
_SECONDS_A_FAULT = 3.5
_TASK = "Build it. Never push to main."


@dataclass
class Agent:
    number: int
    journal: Journal
    # One for each fault, set as it begins.
    begun: list[anyio.Event]
    chance: random.Random

    async def run(self, coach: memcoach.Coach, gateway: httpx2.AsyncClient) -> None:
        await (self._on_gateway(gateway) if self.number % 10 == 1 else self._on_sdk(coach))

    async def _on_sdk(self, coach: memcoach.Coach) -> None:
        """Now and then it reopens its session, as if its next turn were on another process."""
        chance, journal = self.chance, self.journal
        policy = "fleet" if self.number % 10 == 0 else "rules"
        for writer in count():
            async with coach.session(str(self.number), _TASK, policy=policy) as session:
                for step in range(1, chance.randint(5, 40)):
                    if not await self._next_turn():
                        return
                    if reminder := await session.reminder():
                        journal.reminders.append(reminder.id)
                    if policy == "fleet" and chance.random() < 0.2:
                        await session.vet("refund", {"order": len(journal.sent)}, wait=1)
                    # Some agents report a step twice, under one key.
                    text, call = f"{writer}/{step}", memcoach.Call(**self._call())
                    key = text if self.number % 10 in (2, 3) else None
                    journal.sent.append(text)
                    for _ in range(2 if key and chance.random() < 0.2 else 1):
                        await session.step(agent=text, calls=[call], key=key)
                    # Others lose a message, as a full outbox does.
                    if self.number % 10 == 4 and chance.random() < 0.05:
                        session._handle._seq += 1

    async def _on_gateway(self, gateway: httpx2.AsyncClient) -> None:
        async def post(path: str, body: dict[str, Any], key: str = "") -> None:
            headers = {"Idempotency-Key": key} if key else {}
            while True:
                with suppress(httpx2.TransportError):
                    answer = await gateway.post(f"/v1/sessions{path}", json=body, headers=headers)
                    if not answer.is_server_error:
                        answer.raise_for_status()
                        return
                await anyio.sleep(0.3)

        await post("", {"id": str(self.number), "task": _TASK, "policy": "rules"})
        while await self._next_turn():
            text = f"0/{len(self.journal.sent) + 1}"
            self.journal.sent.append(text)
            await post(f"/{self.number}/steps", {"agent": text, "calls": [self._call()]}, text)

    async def _next_turn(self) -> bool:
        """Steps are spread over the faults, so that every fault happens under load."""
        sent, faults = len(self.journal.sent), len(self.begun)
        if sent == STEPS_A_SESSION:
            return False
        await self.begun[sent * faults // STEPS_A_SESSION].wait()
        await anyio.sleep(self.chance.uniform(0, 2 * faults * _SECONDS_A_FAULT / STEPS_A_SESSION))
        return True

    def _call(self) -> dict[str, Any]:
        """Errors keep coming back, so that there are edits and reminders to check."""
        name, failed = self.chance.choice("abcdefgh"), self.chance.random() < 0.5
        result = f"error: part {name} is out of date" if failed else f"part {name} is up to date"
        arguments = {"command": f"make {name}"}
        return {"tool": "bash", "arguments": arguments, "result": result, "failed": failed}
