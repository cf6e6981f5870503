"""`memcoach eval`."""

import logging
import sys
from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import anyio
from msgspec.structs import replace
from typer import Argument, Option

from memcoach.cli import options
from memcoach.cli.estimate import Estimate, forecast
from memcoach.cli.terminal import errors, plain, progress, spending
from memcoach.core.recap import counted
from memcoach.errors import ConfigError, MemcoachError, missing_extra
from memcoach.research.evaluation.cases import Arm, Case, Plan, is_current, plan_arms, read_cases
from memcoach.research.evaluation.folder import Folder
from memcoach.research.evaluation.runner import Runner, model_of
from memcoach.settings import load_settings
from memcoach.trajectories import read_tools


def evaluate(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Recorded runs.")],
    policy: Annotated[
        list[str] | None,
        Option(help="Repeat it to compare several. Default: fleet with a model, else rules."),
    ] = None,
    model: Annotated[
        list[str] | None,
        Option(
            help="anthropic:NAME or openai:NAME, with @URL for a server of its own. Repeat it to"
            " compare several. Default: MEMCOACH_MODEL."
        ),
    ] = None,
    out: Annotated[
        Path, Option(help="The folder for the report, and to resume from or add to.")
    ] = Path("memcoach-eval"),
    reference: Annotated[
        str | None,
        Option(help="Also score when each reminds against this policy, or this 'POLICY MODEL'."),
    ] = None,
    tools: options.Tools = None,
    within: Annotated[
        int, Option(min=1, max=100, help="How many steps before a mistake a reminder may come.")
    ] = 3,
    max_cost: Annotated[float | None, options.dollars("0 only estimates.")] = None,
    jobs: Annotated[int, Option(min=1, max=200, help="How many runs go at once.")] = 8,
    fresh: Annotated[
        bool, Option("--fresh", help="Replay again, as when a model changed and kept its name.")
    ] = False,
    json: options.Json = False,
    config: options.Config = None,
) -> None:
    """Compare policies and models on recorded runs, side by side.

    It writes report.json and report.html. Run it again to resume, or to add a policy or a model.
    Replay cannot measure task success.
    """
    if not all(map(find_spec, ("jinja2", "scipy", "statsmodels"))):
        raise missing_extra("eval", "`memcoach eval`")
    # The report counts degraded reviews by cause.
    logging.getLogger("memcoach.engine.reviewer").setLevel(logging.ERROR)
    settings = load_settings(config).for_research()
    policies = policy or [settings.policy_name(None, has_model=bool(model))]
    if reference in settings.policies and not settings.policies[reference].uses_model:
        policies = [reference, *policies]
    plans, folder = plan_arms(settings, policies, model or []), Folder(out)
    if model and not any(plan.arm.model for plan in plans):
        raise ConfigError("--model is given, and no policy uses one. Add --policy fleet, say.")
    arms = {arm.name: arm for arm in (*folder.arms(), *(plan.arm for plan in plans))}
    reference_arm = _find(reference, list(arms.values())) if reference else None
    cases = read_cases(files, read_tools(tools) if tools else None)

    again = "The same command" + ", without --fresh," * fresh + " resumes."
    try:
        problems = anyio.run(_replay_all, plans, cases, folder, max_cost, jobs, fresh)
    except* KeyboardInterrupt:
        _say(f"Stopped. The finished runs are in {out}. {again}")
        sys.exit(130)
    # SciPy takes seconds to import, which no other command should pay.
    from memcoach.cli.evaluation_report import report

    current = {arm: is_current(arm, settings) for arm in arms.values()}
    report(cases, current, folder, reference_arm, within, json=json)
    if problems:
        raise MemcoachError(" ".join([*problems, again]))


def _find(reference: str, arms: Sequence[Arm]) -> Arm:
    found = [arm for arm in arms if reference in (arm.name, arm.policy, arm.model)]
    if len(found) != 1:
        names = ", ".join(repr(arm.name) for arm in arms)
        raise ConfigError(f"--reference must name exactly one of: {names}.")
    return found[0]


async def _replay_all(
    plans: Sequence[Plan],
    cases: Sequence[Case],
    folder: Folder,
    max_cost: float | None,
    jobs: int,
    fresh: bool,
) -> list[str]:
    """One arm after another, as local models may share a machine. Returns why any stopped."""
    distinct = list({case.key: case for case in cases}.values())
    work = [(plan, distinct if fresh else _undone(plan.arm, distinct, folder)) for plan in plans]
    estimates = [await _estimate(plan, undone, max_cost) for plan, undone in work]
    # A missing key stops the command before another arm has spent anything.
    for plan, undone in work:
        if undone and max_cost != 0 and (model := model_of(plan)):
            await model.aclose()
    # Every arm's old replays are deleted first, so that an arm that is never reached does not
    # resume from them.
    for plan in plans if fresh and max_cost != 0 else ():
        folder.forget(plan.arm)

    problems, spent = [], 0.0
    for (plan, undone), estimate in zip(work, estimates, strict=True):
        arm, left = plan.arm, None if max_cost is None else max_cost - spent
        if estimate and left is not None and left <= 0:
            problems += [f"{arm.name}: --max-cost leaves nothing for it."] if max_cost else []
            continue
        folder.add(arm)
        if not undone:
            _say(f"{arm.name}: {counted(len(distinct), 'run')} done before.")
            continue
        with progress() as bars:
            bar = bars.add_task(arm.name, total=sum(len(c.run.steps) + 1 for c in undone))
            runner = Runner(plan, folder, left, partial(bars.advance, bar))
            await runner.run(undone, _affordable(jobs, left, estimate))
        spent += runner.spent
        done = sum(folder.replay(arm, case) is not None for case in distinct)
        parts = [f"{done:,} of {counted(len(distinct), 'run')} done"]
        parts += [f"{kept:,} of them before"] if (kept := len(distinct) - len(undone)) else []
        parts += spending(runner.spent, priced=runner.priced)
        _say(f"{arm.name}: {', '.join(parts)}.")
        problems += [f"{arm.name}: {runner.stopped}"] if runner.stopped else []
    return problems


def _undone(arm: Arm, cases: Sequence[Case], folder: Folder) -> list[Case]:
    return [case for case in cases if not (done := folder.replay(arm, case)) or done.met_outage]


async def _estimate(plan: Plan, cases: Sequence[Case], max_cost: float | None) -> Estimate | None:
    if not (plan.arm.model and cases):
        return None
    runs = [(replace(case.start, policy=plan.arm.policy), case.run) for case in cases]
    estimate = await forecast(plan.settings, runs, max_cost=max_cost)
    _say(f"Estimate for {plan.arm.name}: {estimate}")
    return estimate


def _affordable(jobs: int, left: float | None, estimate: Estimate | None) -> int:
    """How many runs can go at once. Each call in flight reserves its worst case, so too many would
    exhaust a budget that is in fact enough."""
    if left is None or not estimate or not estimate.reservation:
        return jobs
    return max(min(jobs, int((left - (estimate.cost or 0)) / estimate.reservation)), 1)


def _say(text: str) -> None:
    errors.print(plain(text), soft_wrap=True)
