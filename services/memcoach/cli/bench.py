"""`memcoach bench`: a benchmark in its own harness, with a coach and without."""

import shlex
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import asdict
from enum import StrEnum
from importlib.metadata import distribution
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from memcoach.cli import options
from memcoach.cli.terminal import errors, out, plain
from memcoach.errors import ConfigError
from memcoach.integrations._benchmark import WAIT, Options, require
from memcoach.settings import coach_name, read_text
from memcoach.wire.subjects import DEFAULT_TENANT


class Harness(StrEnum):
    HARBOR = "harbor"
    TAU2 = "tau2"


Arguments = Annotated[list[str], Argument(help="What follows `--` goes to the harness as it is.")]
Policy = Annotated[
    str | None, Option(help="Default: rules, or with a model paper, or fleet if it is to vet.")
]
Wait = Annotated[float, Option(help="The most seconds that the agent waits for a verdict.")]
Vet = Annotated[
    float | None,
    Option(metavar="SECONDS", help="Vet consequential replies, and wait this long for each."),
]

_PAPERS_DOMAINS = ["airline", "retail", "telecom"]
_RESERVED_FLAGS = {
    Harness.HARBOR: ("--agent", "-a", "--jobs-dir", "-o", "--job-name"),
    Harness.TAU2: ("--agent", "--domain", "-d", "--save-to"),
}


def bench(
    harness: Annotated[Harness, Argument(help="harbor runs Terminal-Bench.")],
    arguments: Arguments,
    folder: Annotated[Path, Option("--out", help="Gets the folders coached/ and baseline/.")],
    domain: Annotated[
        list[str] | None, Option(help="For tau2; repeat it. Default: airline, retail, telecom.")
    ] = None,
    coach_model: options.Model = None,
    coach_policy: Policy = None,
    coach_url: options.Url = None,
    coach_tenant: options.Tenant = DEFAULT_TENANT,
    coach_wait: Wait = WAIT,
    coach_vet: Vet = None,
) -> None:
    """Run Terminal-Bench or tau2-bench with a coach and without, for `memcoach lift`."""
    if taken := [a for a in arguments if a.partition("=")[0] in _RESERVED_FLAGS[harness]]:
        raise ConfigError(f"Leave out {taken[0]} after `--`: `memcoach bench` sets it.")
    if domain and harness is Harness.HARBOR:
        raise ConfigError("--domain is for tau2. Give Harbor its --dataset after `--`.")
    require(harness)
    coach = Options(
        coach_model, coach_policy, coach_url, coach_tenant, coach_wait, coach_vet
    ).checked()
    _mark_folder(folder, coach)
    if harness is Harness.HARBOR:
        commands = _harbor_commands(coach, folder.absolute())
    else:
        commands = _tau2_commands(coach, folder.absolute(), domain or _PAPERS_DOMAINS)
    for label, command in commands:
        errors.print(plain(f"Running {label}.", "bold"))
        if status := _run_module([*command, *arguments]):
            errors.print(plain(f"{harness} ended with status {status}, running {label}.", "red"))
            raise Exit(1)
    compare = ["memcoach", "lift", str(folder / "baseline"), str(folder / "coached")]
    out.print(plain(f"Compare them with: {shlex.join(compare)}"), soft_wrap=True)


def tau2(
    arguments: Arguments,
    coach_model: options.Model = None,
    coach_policy: Policy = None,
    coach_url: options.Url = None,
    coach_tenant: options.Tenant = DEFAULT_TENANT,
    coach_wait: Wait = WAIT,
    coach_vet: Vet = None,
) -> None:
    """Run tau2-bench's own command line, with the agent `memcoach` registered."""
    from memcoach.integrations.tau2 import register

    register(
        model=coach_model,
        policy=coach_policy,
        url=coach_url,
        tenant=coach_tenant,
        wait=coach_wait,
        vet=coach_vet,
    )
    sys.argv = ["tau2", *arguments]
    distribution("tau2").entry_points["tau2"].load()()


def _mark_folder(folder: Path, coach: Options) -> None:
    """Records which coach the folder is for, and refuses another. A harness resumes any run that it
    finds there, and tau2-bench would not notice that the coach had changed."""
    file, name = folder / ".memcoach-coach", coach_name(coach.policy, coach.model)
    name = (name or "the deployment's default") + (" with vets" if coach.vet else "")
    try:
        if file.exists() and (folder / "coached").exists():
            if (earlier := read_text(file).strip()) != name:
                raise ConfigError(
                    f"--out: {folder} holds a run coached by {earlier}, not {name}."
                    " Name another folder."
                )
        else:
            folder.mkdir(parents=True, exist_ok=True)
            file.write_text(f"{name}\n", encoding="utf-8")
    except OSError as error:
        raise ConfigError(f"--out: cannot write {file}: {error.strerror}.") from None


def _run_module(command: list[str]) -> int:
    process = subprocess.Popen([sys.executable, "-m", *command])
    try:
        return process.wait()
    finally:
        # Ctrl-C reaches the harness too, which has results to save and containers to remove.
        process.wait()


# The coached side runs first, so that a mistake in its setup shows before a baseline is paid for.


def _harbor_commands(coach: Options, folder: Path) -> Iterator[tuple[str, list[str]]]:
    agents = {
        "coached": ["memcoach.integrations.harbor:CoachedTerminus", *_flags(coach, "--ak=coach_")],
        "baseline": ["terminus-2"],
    }
    for side, agent in agents.items():
        job = [f"--jobs-dir={folder}", f"--job-name={side}"]
        yield side, ["harbor.cli.main", "run", *job, "--agent", *agent]


def _tau2_commands(
    coach: Options, folder: Path, domains: list[str]
) -> Iterator[tuple[str, list[str]]]:
    programs = {
        "coached": [
            "memcoach",
            "tau2",
            *_flags(coach, "--coach-"),
            "--",
            "run",
            "--agent=memcoach",
        ],
        "baseline": ["tau2.cli", "run", "--agent=llm_agent"],
    }
    for domain in domains:
        for side, program in programs.items():
            where = [f"--domain={domain}", f"--save-to={folder / side / domain}"]
            yield f"{domain}, {side}", [*program, *where]


def _flags(coach: Options, prefix: str) -> list[str]:
    return [f"{prefix}{name}={value}" for name, value in asdict(coach).items() if value is not None]
