"""`memcoach lift`: whether coaching helped, in a deployment or in a benchmark's results."""

import os
from itertools import permutations
from pathlib import Path
from typing import Annotated

from msgspec.structs import asdict
from typer import Argument, Option

from memcoach.cli import options
from memcoach.cli.lift_tables import print_benchmark, print_report
from memcoach.cli.servers import with_store
from memcoach.cli.terminal import errors, out, plain, print_json
from memcoach.errors import ConfigError, MemcoachError, missing_extra
from memcoach.research.lift.harnesses import Trial, read_trials
from memcoach.research.lift.report import ABANDONED_AFTER, EFFECTS, Report
from memcoach.settings import Settings, load_settings
from memcoach.wire.subjects import DEFAULT_TENANT, tenant_token

Results = Annotated[
    list[Path] | None,
    Argument(
        metavar="RUN",
        help="Files or folders from Terminal-Bench or tau2-bench: the baseline, then the coached.",
    ),
]
Effect = Annotated[
    float | None,
    Option(help="The smallest difference in score worth finding. Default: 0.05 of their range."),
]
AbandonedAfter = Annotated[
    int, Option(min=0, help="Seconds of silence after which an unfinished session has failed.")
]


def lift(
    results: Results = None,
    experiment: Annotated[str | None, Option(help="Default: all of the tenant's.")] = None,
    effect: Effect = None,
    abandoned_after: AbandonedAfter = ABANDONED_AFTER,
    tenant: options.Tenant = DEFAULT_TENANT,
    json: options.Json = False,
    redis_url: options.RedisUrl = None,
    config: options.Config = None,
) -> None:
    """Compare success with and without coaching: in experiments, or in a benchmark's results."""
    if results:
        if experiment or effect is not None:
            raise ConfigError("--experiment and --effect are for a deployment, not for files.")
        _from_files(results, json=json)
        return
    if effect is not None and not EFFECTS[0] <= effect <= EFFECTS[1]:
        raise ConfigError(f"--effect must be from {EFFECTS[0]:g} to {EFFECTS[1]:g}, such as 0.05.")
    settings = load_settings(config, redis_url=redis_url)
    reports = _from_deployment(settings, tenant, experiment, effect, abandoned_after)
    for report in reports:
        print_json(asdict(report)) if json else print_report(report)
    planned, console = settings.of(tenant).experiment, errors if json else out
    shown = [report.experiment for report in reports]
    if planned and planned.name not in shown and experiment in (None, planned.name):
        waiting = f"The experiment {planned.name!r} is set, and no session has joined it yet."
        console.print(plain(f"{waiting} New sessions will, unless they name a policy."))
    elif not reports:
        advice = "Sessions are counted while the workers' settings have an [experiment]."
        console.print(plain(f"The tenant {tenant!r} has no results. {advice}"))


def _from_deployment(
    settings: Settings, tenant: str, name: str | None, effect: float | None, abandoned_after: int
) -> list[Report]:
    with options.server_extra("lift"):
        import memcoach.research.lift.intervals  # noqa: F401
        from memcoach.server.experiments import planned_name, read_reports
        from memcoach.server.store.results import experiments
        from memcoach.server.store.sessions import Store
    token = tenant_token(tenant)

    async def read(store: Store) -> list[Report]:
        names = await experiments(store, token)
        if name is not None and name not in (*names, planned_name(settings, token)):
            raise MemcoachError(
                f"The tenant {tenant!r} has no results of an experiment {name!r}."
                + (f" Choose from: {', '.join(names)}." if names else "")
            )
        return [
            report
            for each in ([name] if name else names)
            for report in await read_reports(
                store, settings, token, each, effect=effect, abandoned_after=abandoned_after
            )
        ]

    return with_store(settings, read)


def _from_files(paths: list[Path], *, json: bool) -> None:
    for one, other in permutations(paths, 2):
        if Path(os.path.realpath(one)).is_relative_to(os.path.realpath(other)):
            raise ConfigError(f"{other} already holds {one}, whose trials would count twice.")
    sides = _sides([read_trials(path) for path in paths])
    try:
        from memcoach.research.lift.paired import compare
    except ImportError as error:
        raise missing_extra("eval", "`memcoach lift`") from error
    benchmarks = compare(*sides)
    if not any(benchmark.rows for benchmark in benchmarks):
        examples = (f"{side[0].benchmark} task {side[0].task!r}" for side in sides)
        raise ConfigError(
            "No task is in both runs: the baseline starts with {}, and the coached run with {}."
            " Give two runs of the same tasks.".format(*examples)
        )
    for benchmark in benchmarks:
        print_json(asdict(benchmark)) if json else print_benchmark(benchmark)


def _sides(runs: list[list[Trial]]) -> tuple[list[Trial], list[Trial]]:
    """Splits the trials by whether they were coached. If all are alike, the first run is the
    baseline and the second the coached one."""
    trials = [trial for run in runs for trial in run]
    baseline, coached = ([t for t in trials if t.coached == side] for side in (False, True))
    if baseline and coached:
        return baseline, coached
    if len(runs) == 2:
        return runs[0], runs[1]
    raise ConfigError(
        f"{'All' if coached else 'None'} of these trials are coached."
        " Give two runs: memcoach lift BASELINE COACHED."
    )
