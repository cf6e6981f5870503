"""The event loop behind the sync SDK, and what becomes of it at a fork and at exit."""

import asyncio
import sys
import threading
from collections.abc import Callable, Coroutine
from concurrent import futures
from contextlib import suppress
from multiprocessing.util import Finalize
from typing import Any, TypeVar, cast

from memcoach.client import forks
from memcoach.client.coach import Coach
from memcoach.client.link import FLUSH_SECONDS

T = TypeVar("T")
Work = Callable[..., Coroutine[Any, Any, T]]

# How long a fork waits for the parent's steps to go out, so that they come before the child's.
_FLUSH_BEFORE_FORK = 0.5
# Longer than any closing takes. It only ends a wait for a lock that the waiting thread holds.
_CLOSING_SECONDS = 5 * FLUSH_SECONDS


class LoopThread:
    def __init__(self) -> None:
        self.loop = asyncio.new_event_loop()
        self._stopping = asyncio.Event()
        self._thread = threading.Thread(target=self._run, name="memcoach", daemon=True)
        self._thread.start()

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self.loop).result()

    def stop(self) -> None:
        self.loop.call_soon_threadsafe(self._stopping.set)
        self._thread.join(_CLOSING_SECONDS)

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self.loop) as runner:
            runner.run(self._stopping.wait())


class Background:
    """Carries calls from any thread to a coach's loop. A forked child gets a loop on first use."""

    def __init__(
        self, coach: Coach, loop: asyncio.AbstractEventLoop, thread: LoopThread | None = None
    ) -> None:
        """`thread` is given if the loop is this coach's own, to stop when it closes."""
        self._coach, self._loop, self._thread = coach, loop, thread
        self._lock = threading.RLock()
        self._calls: set[futures.Future[Any]] = set()
        self._needs_loop = False
        self._forked = threading.Event()
        self._at_exit = self._flush_at_exit()
        forks.call_at("before", self, Background._hold_loop)
        forks.call_at("in_parent", self, Background._release_loop)
        forks.call_at("in_child", self, Background._forget_loop)

    def call(self, work: Work[T], *arguments: object) -> T:
        if self._is_running() and (call := self._submit(work, *arguments)):
            return call.result()
        return _without_loop(work(*arguments))

    def soon(self, function: Callable[..., object], *arguments: object, delay: float = 0) -> None:
        if not self._is_running():
            function(*arguments)
            return
        # A thread of the agent may still be stepping as the coach is closed.
        with suppress(RuntimeError):
            if delay:
                self._loop.call_soon_threadsafe(self._loop.call_later, delay, function, *arguments)
            else:
                self._loop.call_soon_threadsafe(function, *arguments)

    def settle(self, work: Work[None], *, starts_loop: bool = False) -> None:
        """As `call`, for flushing and closing. The garbage collector can end a block on any thread,
        the loop's own too, so this never waits for good."""
        running = (starts_loop or not self._needs_loop) and self._is_running()
        if not (running and (call := self._submit(work))):
            _without_loop(work())
        elif not self._on_loop():
            with suppress(TimeoutError):
                call.result(_CLOSING_SECONDS)

    def close(self) -> None:
        if self._on_loop():
            threading.Thread(target=self.close).start()
            return
        self._at_exit.cancel()
        self.settle(self._coach._close)
        self._needs_loop = False
        if self._thread and not sys.is_finalizing():
            # Closing has ended the waits of other threads, whose calls have yet to return.
            with self._lock:
                calls = self._calls.copy()
            futures.wait(calls, _CLOSING_SECONDS)
            self._thread.stop()

    def _hold_loop(self) -> None:
        """Holds the loop between two callbacks, so that the child copies nothing half done."""
        held, forked = threading.Event(), threading.Event()
        self._forked = forked

        async def hold() -> None:
            await self._coach._flush(_FLUSH_BEFORE_FORK if self._coach._link.up else 0)
            held.set()
            forked.wait(_CLOSING_SECONDS)

        if not self._on_loop() and self._submit(hold):
            held.wait(2 * _FLUSH_BEFORE_FORK)

    def _release_loop(self) -> None:
        self._forked.set()

    def _forget_loop(self) -> None:
        forks.keep(self._loop, self._calls)
        self._lock, self._calls, self._thread = threading.RLock(), set(), None
        self._needs_loop = self._coach._parents_link is not None

    def _is_running(self) -> bool:
        if sys.is_finalizing():
            # The interpreter has halted the loop's thread.
            self._coach._abandon_loop()
        elif self._needs_loop:
            self._start_loop()
        return not self._coach._closed

    def _start_loop(self) -> None:
        with self._lock:
            if self._needs_loop:
                self._thread = LoopThread()
                self._loop, self._at_exit = self._thread.loop, self._flush_at_exit()
                self._thread.run(self._coach._reopen())
                self._needs_loop = False

    def _submit(self, work: Work[T], *arguments: object) -> futures.Future[T] | None:
        """None if the coach is closed."""
        with self._lock:
            if self._coach._closed:
                return None
            call = asyncio.run_coroutine_threadsafe(work(*arguments), self._loop)
            self._calls.add(call)
        call.add_done_callback(self._calls.discard)
        return call

    def _on_loop(self) -> bool:
        try:
            return asyncio.get_running_loop() is self._loop
        except RuntimeError:
            return False

    def _flush_at_exit(self) -> Finalize:
        """Unlike `atexit`, this also runs in multiprocessing's children. The coach stays open, as
        other threads and exit handlers may have yet to use it."""
        return Finalize(None, self.settle, (self._coach._flush_for_exit,), exitpriority=0)


def _without_loop(work: Coroutine[Any, Any, T]) -> T:
    """Once the coach is closed, nothing waits, so its coroutines end at their first turn."""
    try:
        work.send(None)
    except StopIteration as ended:
        return cast(T, ended.value)
    raise AssertionError("a closed coach never waits")
