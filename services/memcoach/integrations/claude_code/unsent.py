"""Steps that the gateway did not take. A later event sends them, before anything of its own."""

import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, Protocol
from zlib import crc32

Json = dict[str, Any]

_MOST_STEPS = 500
# An event starts no more resends after this long, and leaves the rest to the next.
_RESEND_SECONDS = 2.0


class Store(Protocol):
    """Texts by name: a dict, or a folder. Several hooks may use it at once."""

    def __iter__(self) -> Iterator[str]: ...
    def get(self, name: str, /) -> str | None: ...
    def __setitem__(self, name: str, text: str, /) -> None: ...
    def pop(self, name: str, default: None, /) -> object: ...


class Unsent:
    def __init__(self, store: Store, session: str) -> None:
        self._store, self._session = store, session
        self._suffix = f"-{crc32(ascii(session).encode())}"

    def add(self, subagent: str, step: Json) -> None:
        """Past the limit the oldest step goes, and the user's prompts go last."""
        kind = "prompt" if "user" in step else "step"
        name = f"{time.time_ns():020}-{os.getpid()}-{kind}{self._suffix}"
        # The key makes it harmless for two hooks to send the step.
        keyed = masked(step) | {"key": step.get("key") or name}
        self._store[name] = json.dumps([self._session, subagent, keyed])
        names = sorted(self._store, key=lambda name: ("-prompt-" in name, name))
        for name in names[:-_MOST_STEPS]:
            self._store.pop(name, None)

    def resend(self, send: Callable[[str, Json], None]) -> bool:
        """Calls `send` with each subagent and step, in order. Returns whether none is left."""
        deadline = time.monotonic() + _RESEND_SECONDS
        for name in sorted(self._store):
            if not name.endswith(self._suffix) or (text := self._store.get(name)) is None:
                continue
            if time.monotonic() > deadline:
                return False
            # A step that is damaged, or that the gateway refuses, must not block those after it.
            with suppress(ValueError):
                session, subagent, step = json.loads(text)
                if session != self._session:
                    continue
                send(subagent, step)
            self._store.pop(name, None)
        return True


def masked(step: Json) -> Json:
    """The step as the gateway would store it, but for a deployment's own `secret_patterns`."""
    # Imported here, as they are slow to load and only an outage needs them.
    import msgspec

    from memcoach.wire.messages import Call, Step
    from memcoach.wire.scrub import scrub
    from memcoach.wire.secrets import Masker

    fields: Json = step | {"calls": tuple(Call(**call) for call in step.get("calls", ()))}
    clean, _ = scrub(Step(**fields), Masker())
    return {name: msgspec.to_builtins(getattr(clean, name)) for name in step}
