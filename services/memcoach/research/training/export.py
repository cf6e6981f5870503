"""Writes episodes as a data set: filtered by outcome, split by task, masked and counted."""

import hashlib
import json
import math
import tempfile
from collections.abc import AsyncIterable, Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import msgspec
from msgspec import Struct, field

from memcoach.engine.models import chat_format
from memcoach.errors import ConfigError
from memcoach.research.training.episodes import Episode, Turn
from memcoach.research.training.pivots import pivots
from memcoach.research.training.rows import PIVOTS, SUMMARY, TEST, TRAIN, Example, Pivot, assistant
from memcoach.wire.secrets import Masker


class Selection(Struct, frozen=True):
    test_share: float = 0.2
    min_score: float | None = None
    keep_silent: float = 1.0


class Tally(Struct):
    """`remind` and `silent` count reviews; a recap is neither. A review can be several examples.

    A vet is one example and no review. `objected` counts the vets that did not pass.
    """

    tasks: set[str] = set()
    sessions: list[str] = []
    reviews: int = 0
    remind: int = 0
    silent: int = 0
    examples: int = 0
    vets: int = 0
    objected: int = 0


class LeftOut(Struct):
    """Reviews and vets, by cause."""

    low_score: int = 0
    no_score: int = 0
    failed_checks: int = 0
    thinned: int = 0
    marked_wrong: int = 0


class Summary(Struct):
    selection: Selection
    train: Tally = field(default_factory=Tally)
    test: Tally = field(default_factory=Tally)
    pivots: int = 0
    left_out: LeftOut = field(default_factory=LeftOut)

    @property
    def empty(self) -> bool:
        return not (self.train.examples or self.test.examples)


async def export(
    episodes: AsyncIterable[Episode], out: Path, selection: Selection, masker: Masker
) -> Summary:
    """An earlier export in `out` is replaced only by one that is complete and not empty."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        staging = tempfile.TemporaryDirectory(prefix=".export-", dir=out)
    except OSError as error:
        raise ConfigError(f"--out: cannot write {out}: {error.strerror}.") from None
    with staging:
        paths = {name: Path(staging.name, name) for name in (TRAIN, TEST, PIVOTS)}
        with ExitStack() as stack:
            files = {name: stack.enter_context(path.open("wb")) for name, path in paths.items()}
            writer = _Writer(files, selection, masker)
            async for episode in episodes:
                writer.add(episode)
        summary = writer.summary
        if not summary.empty:
            for name, path in paths.items():
                # Libraries for data sets fail on an empty file.
                (out / name).unlink(missing_ok=True)
                if path.stat().st_size:
                    path.rename(out / name)
            listed = msgspec.to_builtins(summary, order="deterministic")
            (out / SUMMARY).write_text(json.dumps(listed, indent=1) + "\n")
    return summary


class _Writer:
    def __init__(
        self, files: Mapping[str, IO[bytes]], selection: Selection, masker: Masker
    ) -> None:
        self._files, self._selection, self._masker = files, selection, masker
        self.summary = Summary(selection)

    def add(self, episode: Episode) -> None:
        names = {"task": episode.task, "session": self._masker.mask(episode.session)}
        held_out = _hash_fraction(episode.task) < self._selection.test_share
        tally = self.summary.test if held_out else self.summary.train
        kept = [turn for turn in episode.turns if self._keeps(episode, turn, held_out)]
        if kept:
            tally.tasks.add(names["task"])
            tally.sessions.append(names["session"])
        for turn in kept:
            tally.reviews += not turn.is_vet
            tally.vets += turn.is_vet
            tally.objected += turn.decision == "object"
            tally.remind += turn.decision == "remind"
            tally.silent += turn.decision == "silent"
            tally.examples += len(turn.exchanges)
            self._write_examples(TEST if held_out else TRAIN, turn, names)
        # Pivots are written whatever the session's score, as most mistakes are in failed sessions.
        if not held_out:
            self._write_pivots(episode, names)

    def _keeps(self, episode: Episode, turn: Turn, held_out: bool) -> bool:
        # A mark is of this very turn, and so says more than the session's score.
        least = None if turn.mark else self._selection.min_score
        left_out = self.summary.left_out
        if turn.mark == "wrong":
            left_out.marked_wrong += 1
        elif least is not None and episode.score is None:
            left_out.no_score += 1
        elif least is not None and (episode.score or 0) < least:
            left_out.low_score += 1
        elif not turn.passed_checks:
            left_out.failed_checks += 1
        elif (
            not held_out
            and turn.decision not in ("remind", "object")
            and _hash_fraction(turn.exchanges[-1].request.prompt) >= self._selection.keep_silent
        ):
            left_out.thinned += 1
        else:
            return True
        return False

    def _write_examples(self, file: str, turn: Turn, names: dict[str, str]) -> None:
        for exchange in turn.exchanges:
            messages = [*chat_format.messages(exchange.request), assistant(exchange.reply)]
            example = Example(
                messages=self._masked(messages),
                tools=chat_format.tools(exchange.request),
                purpose=exchange.request.purpose,
                decision=turn.decision,
                mark=turn.mark or "",
                step=turn.record.through,
                **names,
            )
            self._files[file].write(msgspec.json.encode(example) + b"\n")

    def _write_pivots(self, episode: Episode, names: dict[str, str]) -> None:
        for turn, situation, expected in pivots(episode):
            request = turn.exchanges[len(situation.earlier)].request
            pivot = Pivot(
                prompt=self._masked(chat_format.messages(request)),
                tools=chat_format.tools(request),
                expected=expected,
                situation=json.dumps(self._masked(msgspec.to_builtins(situation))),
                step=turn.record.through,
                **names,
            )
            self._files[PIVOTS].write(msgspec.json.encode(pivot) + b"\n")
            self.summary.pivots += 1

    def _masked(self, value: Any) -> Any:
        """Steps were masked on arrival. This is for the teacher's words, and for newer patterns."""
        if isinstance(value, dict):
            return {key: self._masked(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._masked(item) for item in value]
        return self._masker.mask(value) if isinstance(value, str) else value


def share_for(tasks: Iterable[str], share: float) -> float:
    """The share, moved just enough that a few tasks do not all fall on one side."""
    fractions = sorted(map(_hash_fraction, set(tasks)))
    if len(fractions) < 2 or share in (0, 1):
        return share
    return min(max(share, math.nextafter(fractions[0], 1)), fractions[-1])


def _hash_fraction(text: str) -> float:
    """A number from 0 up to 1 that is the same in every export, so a task never changes sides."""
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:6]) / 2**48
