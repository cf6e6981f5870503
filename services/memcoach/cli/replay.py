"""`memcoach replay`."""

import logging
import os
import secrets
from functools import partial
from pathlib import Path
from typing import Annotated, NamedTuple

import anyio
from msgspec.structs import replace
from typer import Argument, Option

from memcoach.cli import options
from memcoach.cli.estimate import forecast
from memcoach.cli.replay_totals import Totals
from memcoach.cli.terminal import errors, out, plain, print_json, progress, row
from memcoach.cli.vets import vet_row
from memcoach.client.coach import open_coach
from memcoach.client.feed import Answered, Wait, feed, patience
from memcoach.core.calls.actions import action
from memcoach.core.calls.attempts import attempts
from memcoach.errors import ConfigError
from memcoach.server.inspector import is_saved_page, saved_page
from memcoach.server.views import Recorder
from memcoach.settings import Settings, load_for_tenant
from memcoach.trajectories import read_runs, read_tools
from memcoach.trajectories.run import Run
from memcoach.wire.causes import in_words
from memcoach.wire.messages import Start, Step
from memcoach.wire.scrub import name, scrub
from memcoach.wire.secrets import Masker
from memcoach.wire.session_labels import checked_scope
from memcoach.wire.subjects import DEFAULT_TENANT
from memcoach.wire.text import as_text, one_line


class _Job(NamedTuple):
    file: Path
    place: int
    session: str
    start: Start
    run: Run


def replay(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Recorded runs.")],
    policy: options.Policy = None,
    model: options.Model = None,
    url: options.Url = None,
    tools: options.Tools = None,
    scope: Annotated[
        str | None, Option(help="Put the runs in this scope, so that later ones hear lessons.")
    ] = None,
    max_cost: Annotated[float | None, options.dollars("Past it the rules take over.")] = None,
    json: options.Json = False,
    html: Annotated[
        Path | None, Option(help="Also write the inspector's page for these runs to this file.")
    ] = None,
    tenant: options.Tenant = DEFAULT_TENANT,
    config: options.Config = None,
) -> None:
    """Feed recorded runs to the coach, and show what it would have said.

    Reads the logs of Claude Code, Cline, Codex, Cursor, Gemini CLI, OpenHands and (mini-)SWE-agent.
    Also OpenTelemetry, Langfuse, ATIF, tau-bench, tau2-bench, and OpenAI or Anthropic messages.
    """
    logging.getLogger("memcoach.client.connection").setLevel(logging.ERROR)
    settings = load_for_tenant(tenant, config, nats_url=url, model=model, policy=policy).under(None)
    if url is None:
        settings.check_policy(None)
    if html and url:
        raise ConfigError("--html is for the embedded coach. A deployment's gateway has the page.")
    if html:
        _check_page(html)
    declared = read_tools(tools) if tools else None
    # Every file is read first, so that a broken one stops the replay before it costs anything.
    jobs = [
        _Job(
            file,
            place,
            f"{file.name}/{place}/{secrets.token_hex(3)}",
            Start(
                task=run.task,
                instructions=run.instructions,
                tools=declared or run.tools,
                policy=name(settings.policy) if settings.policy else None,
                scope=checked_scope(scope),
            ),
            run,
        )
        for file in files
        for place, run in enumerate(read_runs(file))
    ]
    anyio.run(_replay, jobs, settings, tenant, url is not None, max_cost, json, html)


def _check_page(html: Path) -> None:
    if html.is_dir() or not os.access(html if html.exists() else html.parent, os.W_OK):
        raise ConfigError(f"--html: cannot write {html}.")
    # `--html runs/*.json` would put the page in the place of the first run.
    if html.is_file() and html.stat().st_size and not is_saved_page(html):
        raise ConfigError(
            f"--html: {html} is not a replay's page, and would be lost. Name another, or remove it."
        )


async def _replay(
    jobs: list[_Job],
    settings: Settings,
    tenant: str,
    remote: bool,
    max_cost: float | None,
    json: bool,
    html: Path | None,
) -> None:
    await _show_estimate(jobs, settings, remote, max_cost)
    masker, totals = settings.masker.remembering(), Totals(len(jobs))
    seconds = patience(settings)
    # With --json the bar is hidden if the lines go to the terminal, as they would break it up.
    bars = progress(errors, hidden=out.is_terminal) if json else progress(out)
    bar = bars.add_task("", total=sum(len(job.run.steps) + 1 for job in jobs))

    def report(job: _Job, answered: Answered) -> None:
        bars.advance(bar)
        totals.add(answered)
        if json:
            _print_json(job, answered)
        else:
            _print_timeline(job, answered, masker)

    recorder = Recorder()
    async with open_coach(
        settings, tenant, remote=remote, observer=recorder.note if html else None
    ) as coach:
        with bars:
            for job in jobs:
                left = None if max_cost is None else max(max_cost - totals.spent, 0)
                start, run = replace(job.start, budget=left), job.run
                recap, verdict = await feed(
                    coach, job.session, start, run.steps, run.score, seconds, partial(report, job)
                )
                totals.spent += verdict.cost
                totals.priced &= verdict.priced
                if not json:
                    row("recap", plain(recap.text))

    if html:
        try:
            html.write_text(saved_page(recorder.views()), encoding="utf-8")
        except OSError as error:
            raise ConfigError(f"--html: cannot write {html}: {error.strerror}.") from None
    (errors if json else out).print(plain(str(totals), "bold"), soft_wrap=True)


async def _show_estimate(
    jobs: list[_Job], settings: Settings, remote: bool, max_cost: float | None
) -> None:
    chosen = settings.policies.get(settings.policy_name(None, has_model=True))
    if not settings.model or not chosen or not chosen.uses_model:
        return
    runs = [(job.start, job.run) for job in jobs]
    likely = await forecast(settings, runs, max_cost=max_cost)
    text = f"Estimate for {settings.model}: {likely}"
    if remote:
        text += " Over NATS, the workers use the model that they were given."
    errors.print(plain(text), soft_wrap=True)


def _print_json(job: _Job, answered: Answered) -> None:
    reminder = answered.reminder
    print_json(
        {
            "file": str(job.file),
            "run": job.place,
            "session": as_text(job.session),
            "step": answered.number,
            "decision": answered.verdict.decision,
            "reminder": reminder.text if reminder else None,
            "evidence": reminder.evidence if reminder else (),
            "warnings": answered.warnings,
            "degraded": answered.verdict.degraded,
            "vet": _vet_fields(answered.wait) if answered.wait else None,
        }
    )


def _vet_fields(wait: Wait) -> dict[str, object]:
    return {
        "calls": wait.vet.asked,
        "objections": [
            {"call": item.call, "text": item.text, "evidence": item.evidence}
            for item in wait.answer.objections
        ],
        "skipped": wait.answer.skipped,
        "seconds": round(wait.seconds, 3),
    }


def _print_timeline(job: _Job, answered: Answered, masker: Masker) -> None:
    width = max(out.width - 11, 30)
    if answered.step is None:
        out.rule(plain(job.session, "bold"))
        row("task", plain(one_line(scrub(job.start, masker)[0].task, 2 * width - 20)))
    else:
        _print_warnings(answered)
        _print_step(answered.number, scrub(answered.step, masker)[0], width)
    if answered.verdict.degraded:
        row("degraded", plain(in_words(answered.verdict.degraded), "dim"))
    if answered.reminder:
        row("reminder", plain(answered.reminder.text, "yellow"), "yellow")


def _print_warnings(answered: Answered) -> None:
    objections = answered.wait.answer.objections if answered.wait else ()
    for warning in answered.warnings:
        if all(warning != objection.text for objection in objections):
            row("warning", plain(warning, "magenta"), "magenta")
    if answered.wait:
        vet, answer, seconds = answered.wait
        calls = [action(vet.calls[i].tool, vet.calls[i].arguments, {}).label for i in vet.asked]
        vet_row(calls, objections, answer.skipped, seconds)


def _print_step(number: int, step: Step, width: int) -> None:
    calls = "; ".join(action(call.tool, call.arguments, {}).label for call in step.calls)
    row(number, plain(one_line(calls.strip("; ") or step.agent, width), "" if calls else "dim"))
    if any(call.held for call in step.calls):
        row("", plain("A call was denied or held, and never ran.", "dim"))
    error = next((attempt.error for attempt in attempts(step, {}) if attempt.error), "")
    if error or step.failed:
        row("", plain(one_line(error or "The host rejected this reply.", width), "red"))
    if step.user:
        row("user", plain(one_line(step.user, width), "cyan"))
