"""What `memcoach hook` keeps on disk between its runs: notes, unsent steps, and a log."""

import os
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from urllib.parse import quote

_FILE_LIFE = 24 * 3600
_LOG_BYTES = 2**20


def folder() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "memcoach"


def log_path() -> Path:
    return folder() / "hook.log"


class NotesFile:
    """One file a session. Hooks run side by side, so each only appends a line."""

    def __init__(self, session: str) -> None:
        self._path = _path_of(session, "notes")

    def add(self, note: str) -> None:
        if not self._path.exists():
            _forget_old_files()
        _append(self._path, ascii(note))

    def __contains__(self, note: str) -> bool:
        return ascii(note) in self._notes

    @cached_property
    def _notes(self) -> set[str]:
        with suppress(OSError):
            return set(self._path.read_text("utf-8", "replace").splitlines())
        return set()


class UnsentFolder:
    """One folder a session, and one file a step. Only the user can read them."""

    def __init__(self, session: str) -> None:
        self._path = _path_of(session, "unsent")

    def __iter__(self) -> Iterator[str]:
        with suppress(OSError):
            return iter([path.name for path in self._path.iterdir() if path.name[0] != "."])
        return iter(())

    def get(self, name: str) -> str | None:
        with suppress(FileNotFoundError):
            return (self._path / name).read_text("utf-8", "replace")
        return None

    def __setitem__(self, name: str, text: str) -> None:
        for path in (folder(), self._path):
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Under another name until it is whole, as another hook may be reading the folder.
        draft = self._path / f".{name}"
        draft.write_text(text, "utf-8")
        draft.replace(self._path / name)

    def pop(self, name: str, default: None) -> None:
        (self._path / name).unlink(missing_ok=True)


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


def _path_of(session: str, kind: str) -> Path:
    return folder() / f"{quote(session, safe='')[:200]}.{kind}"


def _forget_old_files() -> None:
    patterns = ("*.notes", "*.unsent", "*.unsent/*")
    for path in [path for pattern in patterns for path in folder().glob(pattern)]:
        # Another hook may have removed it, and a folder goes only once it is empty.
        with suppress(OSError):
            if path.stat().st_mtime < time.time() - _FILE_LIFE:
                (path.rmdir if path.is_dir() else path.unlink)()
