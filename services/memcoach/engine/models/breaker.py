"""Leaves a failing model alone, and tries it again after longer and longer pauses.

Failures are counted in the ledger, so all who share one stop together. A request that the provider
rejects says nothing of other requests, so it counts against its own session only.
"""

import asyncio
import re

from memcoach.engine.models.base import ModelError
from memcoach.engine.models.ledger import Ledger
from memcoach.wire.subjects import Address

FAILURES_IN_A_ROW = 3
FIRST_PAUSE, LONGEST_PAUSE = 5.0, 60.0

_OUTAGES = frozenset({"model_error", "model_timeout", "model_overloaded"})
_REJECTED = ("HTTP 400", "HTTP 422")
_STATUS = re.compile(r"HTTP \d+")


class Breaker:
    def __init__(self, model: str, ledger: Ledger) -> None:
        self._model, self._ledger = model, ledger

    async def check(self, address: Address) -> dict[str, ModelError]:
        """Raises during a pause. Returns the outages that are due a trial, for `take_trial`."""
        names, due = (self._model, str(address)), {}
        outages = await asyncio.gather(*map(self._ledger.outage, names))
        for name, outage in zip(names, outages, strict=True):
            if outage and outage.failures >= FAILURES_IN_A_ROW:
                cause, _, status = outage.reason.partition(" ")
                detail = f"{status or 'No answer'}: {outage.failures} calls in a row have failed."
                due[name] = ModelError(cause, f"{detail} The model is left alone for now.")
                if outage.wait:
                    raise due[name]
        return due

    async def take_trial(self, due: dict[str, ModelError]) -> None:
        """Raises if another call was quicker."""
        for name, refusal in due.items():
            if not await self._ledger.take_trial(name, LONGEST_PAUSE):
                raise refusal

    async def note(self, address: Address, error: ModelError | None) -> None:
        """Any answer ends an outage, even a refusal or one that cannot be used."""
        if error is None or error.cause not in _OUTAGES:
            await asyncio.gather(*map(self._ledger.end_outage, (self._model, str(address))))
            return
        # Only the status is kept, as the provider's words may quote one tenant to the others.
        status = found[0] if (found := _STATUS.match(error.detail)) else ""
        name = str(address) if status in _REJECTED else self._model
        await self._ledger.note_failure(name, f"{error.cause} {status}", FIRST_PAUSE)
