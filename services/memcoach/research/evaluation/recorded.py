"""Reads what a coach did during a recorded run, from `NAME.reviews.json` beside it."""

from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from memcoach.core.chat import ToolCall
from memcoach.errors import ConfigError
from memcoach.settings import read_text
from memcoach.trajectories import FILE_BYTES
from memcoach.trajectories.run import Run

SUFFIX = ".reviews.json"
_SAVES = ("save_knowledge", "save_procedural")


class RecordedReview(Struct, frozen=True):
    """The review after `step` agent steps. Its edits name entries by the ids that a bank issues."""

    step: int
    edits: tuple[ToolCall, ...]
    reminder: str | None

    @property
    def decision(self) -> ToolCall:
        if self.reminder:
            return ToolCall("remind", {"text": self.reminder})
        return ToolCall("stay_silent", {})


class _Operation(Struct):
    action: str
    id: str | None = None
    content: str | None = None


class _Review(Struct):
    after_agent_steps: Annotated[int, Meta(ge=0)]
    reminder: str | None
    operations: list[_Operation] = []


def reviews_file(run_file: Path) -> Path | None:
    """`NAME.reviews.json` goes with `NAME.json`, `NAME.atif.json` and `NAME.coached.atif.json`."""
    name = run_file.stem.removesuffix(".atif").removesuffix(".traj").removesuffix(".coached")
    beside = run_file.with_name(name + SUFFIX)
    return beside if beside.is_file() else None


def recorded_reviews(run_file: Path, runs: list[Run]) -> dict[int, RecordedReview] | None:
    """The reviews beside the file that `runs` came from, by step. None if there are none."""
    if (path := reviews_file(run_file)) is None:
        return None
    if len(runs) != 1:
        raise ConfigError(f"{path}: reviews are of one run, and {run_file} has {len(runs)}.")
    reviews = read_reviews(path)
    if (last := max(reviews, default=0)) > len(runs[0].steps):
        raise ConfigError(
            f"{path}: a review follows step {last}, and {run_file} has {len(runs[0].steps)} steps."
        )
    return reviews


def read_reviews(path: Path) -> dict[int, RecordedReview]:
    if path.is_file() and path.stat().st_size > FILE_BYTES:
        raise ConfigError(f"{path}: the file is over {FILE_BYTES // 2**20} MB.")
    try:
        listed = msgspec.json.decode(read_text(path), type=list[_Review], strict=False)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ConfigError(f"{path}: not a list of recorded reviews: {error}.") from None
    found: dict[int, RecordedReview] = {}
    issued: list[tuple[str | None, str]] = []
    for review in sorted(listed, key=lambda review: review.after_agent_steps):
        step = review.after_agent_steps
        if step in found:
            raise ConfigError(f"{path}: two reviews follow step {step}.")
        edits = filter(None, [_edit(operation, issued) for operation in review.operations])
        found[step] = RecordedReview(step, tuple(edits), (review.reminder or "").strip() or None)
    return found


def _edit(operation: _Operation, issued: list[tuple[str | None, str]]) -> ToolCall | None:
    """One operation as a tool call, or None if it changed nothing. `issued` pairs the file's entry
    ids with ours."""
    tool, content = f"memory_{operation.action}", operation.content or ""
    if operation.action == "delete":
        ours = dict(issued).get(operation.id)
        return ToolCall(tool, {"memory_id": ours}) if ours else None
    if operation.action in _SAVES and content.strip():
        kind = operation.action.removeprefix("save_")
        issued.append((operation.id, f"{kind[0]}{len(issued) + 1}"))
    elif operation.action != "update_status":
        return None
    return ToolCall(tool, {"content": content})
