"""What `memcoach hook` keeps on disk between its runs: notes, and a log of what went wrong."""

import os
import time
from collections import Counter
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from urllib.parse import quote

_NOTES_LIFE = 24 * 3600
_LOG_BYTES = 2**20


def folder() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "memcoach"


def log_path() -> Path:
    return folder() / "hook.log"


class NotesFile:
    """One file a session. Hooks run side by side, so each only appends a line."""

    def __init__(self, session: str) -> None:
        self._path = folder() / f"{quote(session, safe='')[:200]}.notes"

    def add(self, note: str) -> None:
        if not self._path.exists():
            _forget_old_notes()
        _append(self._path, ascii(note))

    def __contains__(self, note: str) -> bool:
        return ascii(note) in self._notes

    @cached_property
    def _notes(self) -> set[str]:
        with suppress(OSError):
            return set(self._path.read_text("utf-8", "replace").splitlines())
        return set()


def log(problem: str) -> None:
    # Imported here, as it is slow to load and most runs have nothing to log.
    from memcoach.wire.text import one_line, printable

    path = log_path()
    with suppress(FileNotFoundError):
        if path.stat().st_size > _LOG_BYTES:
            path.replace(path.with_suffix(".old"))
    _append(path, f"{time.strftime('%Y-%m-%dT%H:%M:%S%z')} {printable(one_line(problem, 300))}")


def problems() -> Counter[str]:
    with suppress(FileNotFoundError):
        lines = log_path().read_text("utf-8", "replace").splitlines()
        return Counter(line.partition(" ")[2] for line in lines)
    return Counter()


def _append(path: Path, line: str) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8") as file:
        file.write(f"{line}\n")


def _forget_old_notes() -> None:
    for path in folder().glob("*.notes"):
        with suppress(FileNotFoundError):
            if path.stat().st_mtime < time.time() - _NOTES_LIFE:
                path.unlink()
