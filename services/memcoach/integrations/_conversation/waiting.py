"""Waits for the coach that hold up nothing else."""

from collections.abc import Callable
from typing import Any, TypeVar

import anyio.to_thread

from memcoach.client.session import Session

T = TypeVar("T")


async def await_verdict(session: Session, wait: float | None) -> None:
    """Not in an outage, when every model call would sit out the whole wait."""
    if wait:
        await session._wait_for(lambda: session._handle.answered or session._down(), wait)


async def in_own_thread(function: Callable[..., T], *arguments: Any) -> T:
    """Outside the application's pool of 40 threads, which as many waiting agents would fill."""
    alone = anyio.CapacityLimiter(1)
    return await anyio.to_thread.run_sync(
        function, *arguments, abandon_on_cancel=True, limiter=alone
    )
