"""`memcoach install-hook`, and `hook` as the help lists it."""

import shlex
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from memcoach.cli.terminal import out, plain
from memcoach.errors import ConfigError
from memcoach.integrations._conversation.options import check_vet
from memcoach.integrations.claude_code import command, hooks
from memcoach.integrations.claude_code.gateway import LOCAL_URL, URL_VARIABLE, check_url
from memcoach.integrations.claude_code.settings import has_hook, set_hook
from memcoach.wire.session_labels import checked_scope, parse_labels


def hook(context: Context) -> None:
    """Answer one Claude Code event on standard input. `install-hook` sets this up."""
    command.run(context.args)


def install_hook(
    project: Annotated[
        Path, Argument(exists=True, file_okay=False, help="The project's folder.")
    ] = Path(),
    url: Annotated[
        str | None,
        Option(help=f"The gateway. Default: {URL_VARIABLE} as the hook runs, or {LOCAL_URL}."),
    ] = None,
    wait: Annotated[float, Option(help="Seconds that a step waits for its verdict.")] = hooks.WAIT,
    hold: Annotated[bool, Option(help="Hold a call back once when the coach warns of it.")] = True,
    shared: Annotated[
        bool, Option("--shared", help="Use the team's settings.json, not settings.local.json.")
    ] = False,
    remove: Annotated[bool, Option("--remove", help="Take the hook out again.")] = False,
    vet: Annotated[float | None, Option(metavar="SECONDS", help=command.VET_HELP)] = None,
    scope: Annotated[str | None, Option(help=command.SCOPE_HELP)] = None,
    label: Annotated[list[str] | None, Option(metavar="KEY=VALUE", help=command.LABEL_HELP)] = None,
) -> None:
    """Add the coach to a project's Claude Code settings, or remove it."""
    path = _settings(project, shared)
    if remove:
        changed = set_hook(path, {}, {})
        _say(f"Removed the hook from {path}." if changed else f"The hook is not in {path}.")
        _warn_if_installed(project, not shared)
        return
    # Shared settings cannot name this Python, as teammates have other paths. -P keeps the project's
    # own modules from shadowing ours.
    program = ["memcoach"] if shared else [sys.executable, "-P", "-m", "memcoach"]
    flags = [] if wait == hooks.WAIT else ["--wait", f"{wait:g}"]
    check_vet(vet, hold=hold)
    flags += ["--vet", f"{vet:g}"] if vet else []
    flags += [f"--scope={scope}"] if checked_scope(scope) else []
    flags += [f"--label={key}={value}" for key, value in parse_labels(label or ()).items()]
    if url is not None:
        check_url(url)
        flags += ["--url", url]
    # Even a memcoach that is missing or broken must not stop the agent.
    line = f"{shlex.join([*program, 'hook', *flags])} || true"
    handler = {"type": "command", "command": line, "timeout": hooks.time_limit(wait, vet)}
    changed = set_hook(path, handler, hooks.events(hold=hold))
    _say(f"Added the hook to {path}." if changed else f"The hook is in {path} already.")
    _warn_if_installed(project, not shared)
    status = shlex.join(["memcoach", "hook", "--status", *(["--url", url] if url else [])])
    _say(f"It stays silent when it fails. To see how it is doing: {status}")


def _settings(project: Path, shared: bool) -> Path:
    return project / ".claude" / ("settings.json" if shared else "settings.local.json")


def _warn_if_installed(project: Path, shared: bool) -> None:
    """Claude Code runs the hooks of both files."""
    with suppress(ConfigError):
        if has_hook(path := _settings(project, shared)):
            removal = f"memcoach install-hook --remove{' --shared' if shared else ''}"
            _say(f"{path} has the hook, which runs from there as well. To remove it: {removal}")


def _say(text: str) -> None:
    out.print(plain(text), soft_wrap=True)
