"""Scores replays. `Report` is `report.json`, so a field can only be added."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from statistics import median
from typing import get_args

from msgspec import Struct

from memcoach.core.chat import Usage
from memcoach.research.evaluation.cases import Arm, Case
from memcoach.research.evaluation.grounding import grounded
from memcoach.research.evaluation.marks import Repeated, repeated
from memcoach.research.evaluation.mistakes import Kind
from memcoach.research.evaluation.replays import Message, Replay, total
from memcoach.research.evaluation.statistics import Share, Timeline, Timing, share, timing

LIMIT = (
    "Replay cannot measure task success: a recorded agent never hears the coach. For that, run a"
    " live experiment or a benchmark, and read it with memcoach lift."
)
SHARED_DEFINITION = (
    "The repeat warning and the repeated failure are both defined by a call that failed before, so"
    " their agreement shows no foresight."
)
SIGNALS = {
    "reminder_or_cue": {"reminder", "cue"},
    "repeat_warning": {"repeat_warning"},
    "objection": {"objection"},
    "any": {"reminder", "cue", "repeat_warning", "objection"},
}


class Reminding(Struct):
    """`rate` is of the moments at which a coach can speak: after the task, and after each step."""

    rate: Share
    median_chars: float | None
    longest_chars: int | None
    grounded: Share


class Agreement(Struct):
    """`chance` is how often the other side reminds, and so the precision of speaking at random."""

    precision: Share
    recall: Share
    chance: Share


class Said(Struct):
    """All that an arm said in one run. `run` is its place in the file, from 0."""

    file: str
    run: int
    messages: list[Message]


class Scores(Struct):
    name: str
    policy: str
    model: str | None
    reminders: Reminding
    cited: Share
    withheld: int
    stand_in_reminders: int
    cues: int
    repeat_warnings: int
    valid: Share
    degraded: dict[str, int]
    calls: int
    usage: Usage
    # None if the model has no known price.
    cost: float | None
    # By the kind of mistake, then by what was said.
    mistakes: dict[str, dict[str, Timing]]
    recorded: Agreement | None
    reference: Agreement | None
    objections: int
    # The steps that waited for a vet, and the median of their waits in seconds.
    waited: Share
    median_wait: float | None
    marked: Repeated | None
    said: list[Said]


class Report(Struct):
    format: int
    notes: list[str]
    files: list[str]
    runs: int
    steps: int
    within: int
    reference: str | None
    mistakes: dict[str, int]
    recorded: Reminding | None
    arms: list[Scores]


def score(
    cases: Sequence[Case],
    replays: Mapping[Arm, Sequence[Replay]],
    reference: Arm | None,
    within: int,
    notes: Iterable[str] = (),
) -> Report:
    """Each arm has one replay for each case, in order."""
    recorded = [
        {step: review.reminder for step, review in (case.reviews or {}).items()} for case in cases
    ]
    reference_decisions = list(map(_decisions, cases, replays[reference])) if reference else []
    return Report(
        format=1,
        notes=[LIMIT, *notes],
        files=list(dict.fromkeys(case.file for case in cases)),
        runs=len(cases),
        steps=sum(len(case.run.steps) for case in cases),
        within=within,
        reference=reference.name if reference else None,
        mistakes=dict(Counter(mistake.kind for case in cases for mistake in case.mistakes)),
        recorded=_reminding(cases, recorded, sum(map(len, recorded))) if any(recorded) else None,
        arms=[
            _scores(
                arm, cases, own, within, recorded, [] if arm == reference else reference_decisions
            )
            for arm, own in replays.items()
        ],
    )


def covered(messages: Iterable[Message], within: int) -> set[int]:
    """A reminder covers the next `within` steps. A local warning covers its own step."""
    return {
        item.before + ahead
        for item in messages
        if not item.stand_in and item.kind != "objection"
        for ahead in range(within if item.kind == "reminder" else 1)
    }


# What a coach said after each step that it can be judged on. None is silence.
_Decisions = Mapping[int, str | None]


def _scores(
    arm: Arm,
    cases: Sequence[Case],
    replays: Sequence[Replay],
    within: int,
    recorded: Sequence[_Decisions],
    reference_decisions: Sequence[_Decisions],
) -> Scores:
    decisions = list(map(_decisions, cases, replays))
    counts = Counter((item.kind, item.stand_in) for replay in replays for item in replay.messages)
    cited = [item.cited for replay in replays for item in replay.reminders]
    usage = total([replay.usage for replay in replays])
    waits = [seconds for replay in replays for seconds in replay.waits]
    kinds = {mistake.kind for case in cases for mistake in case.mistakes}
    return Scores(
        name=arm.name,
        policy=arm.policy,
        model=arm.model,
        reminders=_reminding(cases, decisions, sum(len(case.run.steps) + 1 for case in cases)),
        cited=share(sum(cited), len(cited)),
        withheld=sum(replay.withheld for replay in replays),
        stand_in_reminders=counts["reminder", True],
        cues=counts["cue", False],
        repeat_warnings=counts["repeat_warning", False],
        valid=share(sum(r.valid for r in replays), sum(r.reviews for r in replays)),
        degraded=dict(sum((Counter(replay.causes) for replay in replays), Counter[str]())),
        calls=sum(replay.calls for replay in replays),
        usage=usage,
        cost=usage.cost if all(replay.priced for replay in replays) else None,
        mistakes={
            kind: {signal: _timing(cases, replays, kind, signal, within) for signal in SIGNALS}
            for kind in get_args(Kind)
            if kind in kinds
        },
        recorded=_agreement(decisions, recorded),
        reference=_agreement(decisions, reference_decisions),
        objections=counts["objection", False],
        waited=share(len(waits), sum(len(case.run.steps) for case in cases)),
        median_wait=median(waits) if waits else None,
        marked=repeated(cases, replays, within),
        said=[
            Said(case.file, case.place, replay.messages)
            for case, replay in zip(cases, replays, strict=True)
            if replay.messages
        ],
    )


def _decisions(case: Case, replay: Replay) -> _Decisions:
    steps = set(range(len(case.run.steps) + 1)).difference(replay.degraded_steps)
    return dict.fromkeys(steps) | {item.before - 1: item.text for item in replay.reminders}


def _reminding(cases: Sequence[Case], decisions: Sequence[_Decisions], moments: int) -> Reminding:
    spoken = [[(step, text) for step, text in own.items() if text] for own in decisions]
    lengths = [len(text) for own in spoken for _, text in own]
    found = [
        held for case, own in zip(cases, spoken, strict=True) for held in grounded(case.run, own)
    ]
    return Reminding(
        share(len(lengths), moments),
        median(lengths) if lengths else None,
        max(lengths, default=None),
        share(sum(found), len(found)),
    )


def _timing(
    cases: Sequence[Case], replays: Sequence[Replay], kind: str, signal: str, within: int
) -> Timing:
    def timeline(case: Case, replay: Replay) -> Timeline:
        said = [item for item in replay.messages if item.kind in SIGNALS[signal]]
        mistakes = [mistake for mistake in case.mistakes if mistake.kind == kind]
        return Timeline(
            len(case.run.steps),
            covered(said, within),
            [mistake.step for mistake in mistakes],
            {(item.before, item.call) for item in said if item.call is not None},
            [mistake.call for mistake in mistakes],
        )

    return timing(list(map(timeline, cases, replays)))


def _agreement(ours: Sequence[_Decisions], theirs: Sequence[_Decisions]) -> Agreement | None:
    """Compares on the steps that `theirs` decided. A step of ours that was degraded or not reviewed
    counts as silence."""
    if not any(theirs):
        return None
    pairs = Counter(
        (bool(own.get(step)), bool(text))
        for own, other in zip(ours, theirs, strict=True)
        for step, text in other.items()
    )
    both = pairs[True, True]
    wanted = both + pairs[False, True]
    return Agreement(
        share(both, both + pairs[True, False]), share(both, wanted), share(wanted, pairs.total())
    )
