"""What `memcoach lift` prints. Each table fits 80 columns."""

from collections.abc import Iterable, Sequence

from rich.padding import Padding
from rich.table import Column, Table

from memcoach.cli.terminal import out, plain
from memcoach.core.recap import counted
from memcoach.research.lift.report import Benchmark, Comparison, Estimate, Paired, Report
from memcoach.wire.numbers import money

_NONE = "-"
_COLOURS = {"better": "green", "worse": "red"}
_MOST_NAMED = 10


def print_report(report: Report) -> None:
    share = (report.worst, report.best) == (0, 1)
    success = "Success" if report.binary else "Score"
    out.rule(plain(report.experiment + " (in shadow)" * report.shadow, "bold"))
    _table(
        ("Arm", "Sessions", f"{success}{', %' * share}", "Difference", "Steps", "Cost each"),
        (
            (
                arm.arm,
                f"{arm.sessions:,}",
                _estimate(arm.success, share=share),
                "control" if arm.control else _difference(arm.comparison, share=share),
                _number(arm.steps, "{:.1f}"),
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
                _number(arm.success_if_scored, "{:.1%}" if share else "{:.3g}"),
                _number(arm.reminders, "{:.1f}"),
                money(arm.cost, priced=arm.priced),
            )
            for arm in report.arms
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

    share = (benchmark.worst, benchmark.best) == (0, 1)
    out.rule(plain(benchmark.benchmark, "bold"))
    measured = [
        (
            name(row),
            row.tasks,
            _estimate(row.baseline.success, share=share),
            _estimate(row.coached.success, share=share),
            _estimate(row.difference, "+", share=share),
        )
        for row in benchmark.rows
    ]
    unit = ", %" * share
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
                f"{side.steps:.1f}",
                f"{side.reminders:.1f}",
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


def _estimate(estimate: Estimate | None, sign: str = "", *, share: bool) -> str:
    if estimate is None:
        return _NONE
    value, *ends = (
        f"{100 * number:{sign}.1f}" if share else f"{number:{sign}.3g}"
        for number in (estimate.value, estimate.low, estimate.high)
        if number is not None
    )
    return f"{value} [{', '.join(ends)}]" if ends else value


def _difference(comparison: Comparison | None, *, share: bool) -> str:
    return _estimate(comparison.difference, "+", share=share) if comparison else _NONE


def _number(value: float | None, form: str) -> str:
    return _NONE if value is None else form.format(value)
