"""The output folder, which is also what an evaluation resumes from.

    arms/NAME.json         each arm that was run here, with the key of its latest settings
    replays/ARM/RUN.json   one finished run, under the keys of its arm and of itself

Each file is written atomically. Replays under other settings or of other runs are kept, so that
going back to those costs nothing.
"""

import os
import shutil
import time
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct

from memcoach.errors import ConfigError
from memcoach.research.evaluation.cases import Arm, Case, digest
from memcoach.research.evaluation.replays import Replay

T = TypeVar("T")

JSON, PAGE = "report.json", "report.html"


class _Listed(Struct):
    arm: Arm
    added: float


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        taken = [file for name in (JSON, PAGE) if os.path.lexists(file := path / name)]
        if taken and not self.arms():
            raise ConfigError(f"--out: {taken[0]} is not an evaluation's. Name another folder.")

    def arms(self) -> list[Arm]:
        """In the order in which they were first run."""
        listed = filter(None, (_read(file, _Listed) for file in self.path.glob("arms/*.json")))
        return [item.arm for item in sorted(listed, key=lambda item: item.added)]

    def add(self, arm: Arm) -> None:
        name = f"arms/{digest(arm.name)}.json"
        old = _read(self.path / name, _Listed)
        self.write(name, msgspec.json.encode(_Listed(arm, old.added if old else time.time())))

    def replay(self, arm: Arm, case: Case) -> Replay | None:
        return _read(self.path / _name(arm, case), Replay)

    def save(self, arm: Arm, case: Case, replay: Replay) -> None:
        self.write(_name(arm, case), msgspec.json.encode(replay))

    def forget(self, arm: Arm) -> None:
        """Deletes all of an arm's replays. Any left would later be taken for the new model's."""
        try:
            shutil.rmtree(self.path / "replays" / arm.key)
        except FileNotFoundError:
            pass
        except OSError as error:
            raise ConfigError(f"--out: cannot remove {error.filename}: {error.strerror}.") from None

    def write(self, name: str, content: bytes) -> None:
        file = self.path / name
        draft = file.with_name(f".{file.name}.{os.getpid()}.tmp")
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(content)
            draft.replace(file)
        except OSError as error:
            raise ConfigError(f"--out: cannot write {file}: {error.strerror}.") from None


def _name(arm: Arm, case: Case) -> str:
    return f"replays/{arm.key}/{case.key}.json"


def _read(file: Path, kind: type[T]) -> T | None:
    """None if the file is missing or damaged, so that it is made again."""
    try:
        return msgspec.json.decode(file.read_bytes(), type=kind)
    except (OSError, msgspec.DecodeError):
        return None
