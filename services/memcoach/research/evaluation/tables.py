"""A report as rows of text, one cell for each arm. The terminal and the page show the same rows."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from memcoach.research.evaluation.scores import SHARED_DEFINITION, Agreement, Report, Scores
from memcoach.research.evaluation.statistics import Share, Timing
from memcoach.wire.causes import in_words
from memcoach.wire.numbers import money

MISTAKES = {"repeated_failure": "repeated failures", "unexpected_write": "unexpected writes"}
_WRITES = "Holding every write beats chance too, without telling good writes from bad."
_SIGNALS = {
    "reminder_or_cue": "Reminder or cue",
    "repeat_warning": "Repeat warning",
    "objection": "Objection",
    "any": "Any",
}


class Cell(NamedTuple):
    """`bar`, the interval and `chance` run from 0 to 1, and are what a chart draws."""

    text: str = "–"  # noqa: RUF001
    details: tuple[str, ...] = ()
    bar: float | None = None
    interval: tuple[float, float] | None = None
    chance: float | None = None


class Section(NamedTuple):
    title: str
    note: str
    rows: dict[str, list[Cell]]


def sections(report: Report) -> list[Section]:
    """A row that no arm has anything in is left out, and so is a section without rows."""
    filled = (
        section._replace(rows={k: v for k, v in section.rows.items() if set(v) != {Cell()}})
        for section in _sections(report)
    )
    return [section for section in filled if section.rows]


def _sections(report: Report) -> Iterator[Section]:
    arms = report.arms

    def amounts(value: Callable[[Scores], float | None]) -> list[Cell]:
        return _amounts([value(arm) for arm in arms])

    yield Section(
        "What was said",
        "The rate is of all steps and tasks, and lengths are in characters. Grounded is the share"
        " of the paths, identifiers and numbers in reminders that the run had shown by then.",
        {
            "Reminder rate": [_share(arm.reminders.rate) for arm in arms],
            "Median length": amounts(lambda arm: arm.reminders.median_chars),
            "Grounded": [_share(arm.reminders.grounded) for arm in arms],
            "With evidence": [_share(arm.cited) for arm in arms],
            "Withheld": amounts(lambda arm: arm.withheld or None),
            "Cues fired": amounts(lambda arm: arm.cues),
            "Repeat warnings": amounts(lambda arm: arm.repeat_warnings),
        },
    )
    if any(arm.waited.count for arm in arms):
        yield Section(
            "Vets",
            "A step waits for one vet at most. The wait is the model's time in this replay.",
            {
                "Steps waiting": [_share(arm.waited) for arm in arms],
                "Median wait": _amounts([arm.median_wait for arm in arms], "{:,.1f} s".format),
                "Objections": amounts(lambda arm: arm.objections),
            },
        )
    if any(arm.model for arm in arms):
        causes = sorted({cause for arm in arms for cause in arm.degraded})
        yield Section(
            "Model reviews",
            "These include vets. A valid review is not degraded, and none of its tool calls was"
            " refused. What the rules said in a model's place counts nowhere else.",
            {
                "Valid": [_share(arm.valid) for arm in arms],
                **{
                    f"Degraded: {in_words(cause)}": _amounts([a.degraded.get(cause) for a in arms])
                    for cause in causes
                },
                "Rules reminded": amounts(lambda arm: arm.stand_in_reminders or None),
                "Calls": amounts(lambda arm: arm.calls),
                "Input tokens": amounts(_input),
                "Of them, cached": list(map(_cached, arms)),
                "Output tokens": amounts(lambda arm: arm.usage.output),
                "Cost": _costs(arms),
            },
        )
    for kind, words in MISTAKES.items():
        if kind in report.mistakes:
            reach = "the step" if report.within == 1 else f"the {report.within} steps"
            yield Section(
                f"Said before {words}",
                f"A reminder in {reach} before the mistake, a warning at its own step, or an"
                " objection to that very call. Chance is the same words at random times in the same"
                " runs. " + (SHARED_DEFINITION if kind == "repeated_failure" else _WRITES),
                {
                    label: [_timing(arm.mistakes[kind][signal]) for arm in arms]
                    for signal, label in _SIGNALS.items()
                    if any(_has_signal(arm, signal) for arm in arms)
                },
            )
    if marked := [arm.marked for arm in arms if arm.marked]:
        yield Section(
            "Marked by hosts and operators",
            "How often the arm spoke where a live coach's reminder or objection was marked, in"
            " whatever words. More is better for the useful, and less for the wrong.",
            {
                "Useful, again": [_share(again.useful) for again in marked],
                "Wrong, again": [_share(again.wrong) for again in marked],
            },
        )
    if own := report.recorded:
        yield _agreement(
            "the recorded reviews",
            f"The recorded coach reminded in {own.rate.count:,} of {own.rate.of:,} reviews, at a"
            f" median of {own.median_chars or 0:,.0f} characters, {_share(own.grounded).text}"
            " grounded. ",
            [arm.recorded for arm in arms],
        )
    if report.reference:
        yield _agreement(report.reference, "", [arm.reference for arm in arms])


def _has_signal(arm: Scores, signal: str) -> bool:
    repeats, vets = arm.repeat_warnings, arm.waited.count
    counts = {"repeat_warning": repeats, "objection": vets, "any": repeats + vets}
    return bool(counts.get(signal, 1))


def _agreement(other: str, opening: str, found: Sequence[Agreement | None]) -> Section:
    return Section(
        f"Agreement with {other}",
        f"{opening}Both reminded after the same step, in whatever words.",
        {
            "Precision": [_share(f.precision, f.chance.share) if f else Cell() for f in found],
            "Recall": [_share(f.recall) if f else Cell() for f in found],
        },
    )


def _share(value: Share, chance: float | None = None) -> Cell:
    if value.share is None or value.low is None or value.high is None:
        return Cell()
    details = [f"{value.count:,} of {value.of:,}"]
    details += [] if chance is None else [f"chance {chance:.1%}"]
    return Cell(f"{value.share:.1%}", tuple(details), value.share, (value.low, value.high), chance)


def _timing(value: Timing) -> Cell:
    if value.p is None:
        return _share(value.before)
    cell = _share(value.before, value.chance / value.before.of)
    odds = "p < 0.001" if value.p < 0.001 else f"p = {value.p:.3f}"
    return cell._replace(details=(*cell.details, odds))


def _amounts(
    values: Sequence[float | None], write: Callable[[float], str] = "{:,.0f}".format
) -> list[Cell]:
    most = max(filter(None, values), default=1)
    return [Cell() if n is None else Cell(write(n), bar=n / most) for n in values]


def _input(arm: Scores) -> int:
    return arm.usage.input + arm.usage.cache_read + arm.usage.cache_write


def _cached(arm: Scores) -> Cell:
    part = arm.usage.cache_read / max(_input(arm), 1)
    return Cell(f"{part:.1%}", bar=part) if part else Cell()


def _costs(arms: Sequence[Scores]) -> list[Cell]:
    cells = _amounts([arm.cost for arm in arms], money)
    return [Cell("unknown") if cell == Cell() else cell for cell in cells]
