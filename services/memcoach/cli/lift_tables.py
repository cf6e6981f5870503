"""What `memcoach lift` prints. Each table fits 80 columns."""

from collections.abc import Iterable, Sequence

from rich.padding import Padding
from rich.table import Column, Table

from memcoach.cli.terminal import out, plain
from memcoach.core.recap import counted
from memcoach.research.lift.report import Arm, Benchmark, Estimate, Paired, Report, Scale
from memcoach.research.lift.writing import is_share, moment, score
from memcoach.wire.numbers import fixed, money, percent

_NONE = "-"
_COLOURS = {"better": "green", "worse": "red"}
_MOST_NAMED = 10


def print_report(report: Report) -> None:
    scale = report.worst, report.best
    unit = "%" * is_share(scale)
    success = ("Success" if report.binary else "Score") + ", %" * is_share(scale)
    out.rule(plain(report.experiment + " (in shadow)" * report.shadow, "bold"))
    for warning in report.warnings:
        out.print(Padding(plain("Warning: ", "bold yellow") + plain(warning), (0, 1, 1, 1)))
    _table(
        ("Arm", "Sessions", success, "Difference", "Steps", "Cost each"),
        (
            (
                arm.arm,
                f"{arm.sessions:,}",
                _estimate(arm.success, scale),
                "control" if arm.control else _difference(arm, report),
                _tenths(arm.steps),
                money(arm.cost_per_session or 0, priced=arm.priced) if arm.sessions else _NONE,
            )
            for arm in report.arms
        ),
    )
    _table(
        ("Arm", "Scored", "No score", "Abandoned", "Running", "If scored", "Reminders", "Cost"),
        (
            (
                arm.arm,
                *(f"{n:,}" for n in (arm.scored, arm.unscored, arm.abandoned, arm.running)),
                _score(arm.success_if_scored, scale, unit),
                _tenths(arm.reminders),
                money(arm.cost, priced=arm.priced) if arm.sessions else _NONE,
            )
            for arm in report.arms
        ),
    )
    if any(arm.degraded or arm.muted for arm in report.arms):
        _table(
            ("Arm", "Degraded steps", "Muted sessions"),
            ((arm.arm, _share(arm.degraded_share), f"{arm.muted:,}") for arm in report.arms),
        )
    if len(report.periods) > 1:
        _table(
            ("Period from", "Arm", "Weight", "Sessions", success),
            (
                (
                    "" if place else moment(period.started_at),
                    arm.arm,
                    _share(arm.share),
                    f"{arm.sessions:,}",
                    _score(arm.success, scale),
                )
                for period in report.periods
                for place, arm in enumerate(period.arms)
            ),
        )
    for arm in report.arms:
        if found := arm.comparison:
            colour = "" if report.shadow else _COLOURS.get(found.finding, "")
            out.print(Padding(plain(f"{arm.arm}: ", "bold") + plain(found.summary, colour), (0, 1)))
    measured = any(arm.success for arm in report.arms)
    _notes(["In brackets are 95% confidence intervals."] * measured + report.notes)


def print_benchmark(benchmark: Benchmark) -> None:
    def name(row: Paired) -> str:
        return row.domain or "all"

    scale = benchmark.worst, benchmark.best
    out.rule(plain(benchmark.benchmark, "bold"))
    measured = [
        (
            name(row),
            row.tasks,
            _estimate(row.baseline.success, scale),
            _estimate(row.coached.success, scale),
            _estimate(row.difference, scale, "+"),
        )
        for row in benchmark.rows
    ]
    unit = ", %" * is_share(scale)
    _table(("Your runs", "Tasks", f"Baseline{unit}", f"Coached{unit}", "Difference"), measured)
    if paper := benchmark.paper:
        _table(
            ("The paper", "Baseline, %", "Coached, %", "Difference"),
            (
                (
                    f"{row.agent_model} acting, {row.coach_model} coaching",
                    f"{100 * row.baseline:.1f}",
                    f"{100 * row.coached:.1f}",
                    f"{100 * (row.coached - row.baseline):+.1f}",
                )
                for row in paper
            ),
        )
    _table(
        ("Run", "Trials", "Crashed", "Steps", "Reminders", "Coach cost each", "Tasks ahead"),
        (
            (
                label,
                side.trials,
                side.crashed,
                _tenths(side.steps),
                _tenths(side.reminders),
                money(side.cost, priced=side.priced),
                ahead,
            )
            for whole in benchmark.rows[-1:]
            for label, side, ahead in (
                ("baseline", whole.baseline, whole.worse),
                ("coached", whole.coached, whole.better),
            )
        ),
    )
    _notes(
        [
            "In brackets are 95% confidence intervals, paired by task.",
            *(f"The paper's figures are from {row.source}." for row in paper[:1]),
            *_unpaired("baseline", benchmark.only_baseline),
            *_unpaired("coached run", benchmark.only_coached),
            *benchmark.notes,
        ]
    )


def _unpaired(run: str, tasks: list[str]) -> list[str]:
    if not tasks:
        return []
    named = ", ".join(tasks[:_MOST_NAMED]) + ", ..." * (len(tasks) > _MOST_NAMED)
    return [f"Left out {counted(len(tasks), 'task')} that only the {run} has: {named}"]


def _table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    first, *rest = headings
    columns = (Column(heading, justify="right", overflow="fold") for heading in rest)
    table = Table(Column(first, overflow="fold"), *columns, box=None)
    for cells in rows:
        table.add_row(*(plain(str(cell)) for cell in cells))
    out.print(table, "")


def _notes(notes: Iterable[str]) -> None:
    for note in notes:
        out.print(Padding(plain(note, "dim"), (0, 1), expand=False))
    out.print()


def _estimate(estimate: Estimate | None, scale: Scale, sign: str = "") -> str:
    if estimate is None:
        return _NONE
    numbers = estimate.value, estimate.low, estimate.high
    value, *ends = (score(number, scale, sign) for number in numbers if number is not None)
    return f"{value} [{', '.join(ends)}]" if ends else value


def _difference(arm: Arm, report: Report) -> str:
    """None is shown against an arm with no score at all."""
    if not (arm.comparison and arm.success and report.arms[0].success):
        return _NONE
    return _estimate(arm.comparison.difference, (report.worst, report.best), "+")


def _score(value: float | None, scale: Scale, unit: str = "") -> str:
    return _NONE if value is None else score(value, scale) + unit


def _share(value: float | None) -> str:
    return _NONE if value is None else percent(value, 1)


def _tenths(value: float | None) -> str:
    return _NONE if value is None else fixed(value, 1)
