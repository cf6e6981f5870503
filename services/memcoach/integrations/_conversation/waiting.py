"""Ways to wait for the coach without holding up the rest of the application."""

from collections.abc import Callable
from typing import Any, TypeVar

import anyio.to_thread

from memcoach.client.session import Session

T = TypeVar("T")


async def await_verdict(session: Session, wait: float | None) -> None:
    """Waits for the verdict, except in an outage, when every call would wait the full time."""
    if wait:
        channel = session._channel
        await channel.wait_for(lambda: session._handle.answered or channel.is_down(), wait)


async def in_own_thread(function: Callable[..., T], *arguments: Any) -> T:
    """Runs `function` outside anyio's shared pool, which 40 waiting agents would fill."""
    alone = anyio.CapacityLimiter(1)
    return await anyio.to_thread.run_sync(
        function, *arguments, abandon_on_cancel=True, limiter=alone
    )
