"""Compares two runs of a benchmark, task by task.

The task is the unit: its repeated trials are alike, so they are averaged and count once.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from statistics import fmean

from memcoach.core.recap import counted
from memcoach.research.lift import intervals
from memcoach.research.lift.harnesses import Trial
from memcoach.research.lift.report import Benchmark, Paired, Published, Scale, Side

Task = tuple[str, str]

_SOURCE = "Wu et al., Remember When It Matters, arXiv 2607.08716"
_PAPER = {
    "terminal-bench": (("Sonnet 4.5", 0.376, 0.459), ("Opus 4.6", 0.435, 0.459)),
    "tau2-bench": (("Sonnet 4.5", 0.550, 0.618), ("Opus 4.6", 0.662, 0.687)),
}


def compare(baseline: Sequence[Trial], coached: Sequence[Trial]) -> list[Benchmark]:
    names = sorted({trial.benchmark for trial in (*baseline, *coached)})
    return [_benchmark(name, _by_task(baseline, name), _by_task(coached, name)) for name in names]


def _by_task(trials: Sequence[Trial], benchmark: str) -> dict[Task, list[Trial]]:
    tasks = defaultdict(list)
    for trial in trials:
        if trial.benchmark == benchmark:
            tasks[trial.domain, trial.task].append(trial)
    return tasks


def _benchmark(
    name: str, baseline: dict[Task, list[Trial]], coached: dict[Task, list[Trial]]
) -> Benchmark:
    shared = sorted(baseline.keys() & coached.keys())
    groups: dict[str | None, list[Task]] = defaultdict(list)
    for task in shared:
        groups[task[0]].append(task)
    if len(groups) != 1 or "" in groups:
        groups.pop("", None)
        groups[None] = shared
    sides = [[trial for task in shared for trial in side[task]] for side in (baseline, coached)]
    scale = intervals.scale_of([trial.score or 0.0 for side in sides for trial in side])
    rows = [
        _row(name, domain, scale, [baseline[t] for t in tasks], [coached[t] for t in tasks])
        for domain, tasks in groups.items()
        if tasks
    ]
    only_baseline, only_coached = (
        ["/".join(filter(None, task)) for task in sorted(side.keys() - shared)]
        for side in (baseline, coached)
    )
    paper = [
        Published(agent, "Opus 4.6", without, coaching, _SOURCE)
        for agent, without, coaching in _PAPER.get(name, ())
    ]
    return Benchmark(name, *scale, rows, only_baseline, only_coached, paper, _notes(rows, *sides))


def _row(
    benchmark: str,
    domain: str | None,
    scale: Scale,
    baseline: list[list[Trial]],
    coached: list[list[Trial]],
) -> Paired:
    worst = scale[0]
    changes = [
        # Rounded, so that a tie between different numbers of trials is a tie.
        round(after - before, 12)
        for before, after in zip(_scores(baseline, worst), _scores(coached, worst), strict=True)
    ]
    return Paired(
        benchmark,
        domain,
        tasks=len(changes),
        baseline=_side(baseline, scale),
        coached=_side(coached, scale),
        difference=intervals.mean_change(changes, scale),
        better=sum(change > 0 for change in changes),
        worse=sum(change < 0 for change in changes),
    )


def _side(tasks: list[list[Trial]], scale: Scale) -> Side:
    scores = _scores(tasks, scale[0])
    return Side(
        trials=sum(map(len, tasks)),
        crashed=sum(trial.score is None for trials in tasks for trial in trials),
        success=intervals.mean(
            intervals.sample(scores),
            binary=scale == (0, 1) and intervals.is_binary(scores),
            scale=scale,
        ),
        steps=fmean(_means(tasks, lambda trial: trial.steps)),
        reminders=fmean(_means(tasks, lambda trial: trial.reminders)),
        cost=fmean(_means(tasks, lambda trial: trial.coach_cost)),
        priced=all(trial.priced for trials in tasks for trial in trials),
    )


def _means(tasks: list[list[Trial]], measure: Callable[[Trial], float]) -> list[float]:
    return [fmean(map(measure, trials)) for trials in tasks]


def _scores(tasks: list[list[Trial]], failure: float) -> list[float]:
    return _means(tasks, lambda trial: failure if trial.score is None else trial.score)


def _notes(rows: list[Paired], baseline: list[Trial], coached: list[Trial]) -> list[str]:
    if not rows:
        return ["No task is in both runs."]
    models = sorted({trial.agent_model for trial in (*baseline, *coached)} - {""})
    coaches = sorted({trial.coach for trial in coached} - {""})
    degraded = sum(trial.degraded for trial in coached)
    candidates = {
        f"The trials ran on different agent models ({', '.join(models)}), so the difference is"
        " not the coach's alone.": len(models) > 1,
        f"The coached run mixes different coaches ({', '.join(coaches)}). Give each its own"
        " comparison.": len(coaches) > 1,
        "The coached run has trials with no coach.": not all(trial.coached for trial in coached),
        "The baseline has coached trials.": any(trial.coached for trial in baseline),
        "The coached run gave no reminder.": not any(trial.reminders for trial in coached),
        f"In the coached run, {counted(degraded, 'review')} failed or came too late.": degraded > 0,
        "Trials that crashed or have no score count as failures.": any(
            trial.score is None for trial in (*baseline, *coached)
        ),
        f"An interval takes {intervals.FEWEST} paired tasks, whose differences are not all the"
        " same.": any(row.difference.low is None for row in rows),
        "Each domain's interval holds by itself. Judge by all domains together, as one of several"
        " may differ by chance.": len(rows) > 1,
    }
    return [note for note, applies in candidates.items() if applies]
