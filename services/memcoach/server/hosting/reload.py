"""Gives a running service new settings when a file of theirs changes, and on SIGHUP."""

import signal
from collections.abc import Awaitable, Callable
from contextlib import suppress

import anyio
import structlog
from anyio import to_thread
from msgspec.structs import replace

from memcoach.errors import ConfigError
from memcoach.settings import NEED_RESTART, Settings, Source
from memcoach.telemetry import metrics

log = structlog.get_logger(__name__)

# Takes the settings whole, or raises `ConfigError` and changes nothing.
Apply = Callable[[Settings], Awaitable[None]]

_POLL_SECONDS = 0.5


class Reloader:
    def __init__(self, source: Source, settings: Settings) -> None:
        """`settings` are those that the service started with, from `source`."""
        self._source, self._settings = source, settings
        # Whether the last try failed for a cause outside the files, such as an outage.
        self._try_again = False
        metrics.settings_refused.set(0)
        metrics.settings_waiting.set(0)
        metrics.settings_reloads.add(0)

    async def run(self, apply: Apply) -> None:
        with anyio.open_signal_receiver(signal.SIGHUP) as hangups:
            while True:
                with anyio.move_on_after(_POLL_SECONDS) as polled:
                    await anext(hangups)
                if not polled.cancelled_caught or self._source.changed() or self._try_again:
                    await self.reload(apply)

    async def reload(self, apply: Apply) -> None:
        was_failing, self._try_again = self._try_again, False
        try:
            settings, waiting = await to_thread.run_sync(self._load)
            await apply(settings)
        except ConfigError as error:
            log.error("settings refused; the last good ones stay", error=str(error))
            metrics.settings_refused.set(1)
            # A token that was revoked must stop working even while another file is bad.
            with suppress(Exception):
                await apply(self._settings)
        except Exception:
            if not was_failing:
                log.exception("settings not applied yet")
            metrics.settings_refused.set(1)
            self._try_again = True
        else:
            self._settings = settings
            log.info("settings reloaded")
            if waiting:
                log.warning("these settings change only at a restart", settings=waiting)
            metrics.settings_refused.set(0)
            metrics.settings_waiting.set(len(waiting))
            metrics.settings_reloads.add(1)

    def _load(self) -> tuple[Settings, list[str]]:
        """The new settings, and the names of those that keep their old values until a restart."""
        new, old = self._source.load(), self._settings
        waiting = [name for name in NEED_RESTART if getattr(new, name) != getattr(old, name)]
        return replace(new, **{name: getattr(old, name) for name in waiting}), waiting
