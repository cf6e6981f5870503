"""The `memcoach` command."""

import io
import sys
from collections.abc import Callable
from importlib.metadata import version
from typing import Annotated

import typer

from memcoach.cli import (
    audit,
    bench,
    check_settings,
    cues,
    demo,
    entries,
    evaluate,
    export,
    forget,
    hook,
    inspect,
    lessons,
    lift,
    marks,
    mcp,
    mute,
    proxy,
    replay,
    services,
    sessions,
    spend,
    steps,
    train,
    up,
)
from memcoach.cli.terminal import errors, plain
from memcoach.errors import ConfigError, MemcoachError

app = typer.Typer(
    help="A memory coach for long-running LLM agents.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
_PANELS: dict[str, dict[str, Callable[..., None]]] = {
    "Try it": {"demo": demo.demo, "replay": replay.replay},
    "Run the service": {
        "up": up.up,
        "worker": services.worker,
        "gateway": services.gateway,
        "mcp": mcp.mcp,
        "check-settings": check_settings.check_settings,
        "proxy": proxy.proxy,
        "sessions": sessions.sessions,
        "show": inspect.show,
        "steps": steps.steps,
        "forget": forget.forget,
        "spend": spend.spend,
        "audit": audit.audit,
    },
    "Correct the coach": {
        "mute": mute.mute,
        "unmute": mute.unmute,
        "mark": marks.mark,
        "marks": marks.marks,
    },
    "Measure": {
        "eval": evaluate.evaluate,
        "lift": lift.lift,
        "bench": bench.bench,
        "tau2": bench.tau2,
    },
    "Train a coach": {"export": export.export},
    "Claude Code": {"install-hook": hook.install_hook},
}
for panel, commands in _PANELS.items():
    for name, command in commands.items():
        app.command(name, rich_help_panel=panel)(command)
app.add_typer(entries.app, name="entries", rich_help_panel="Correct the coach")
app.add_typer(cues.app, name="cues", rich_help_panel="Correct the coach")
app.add_typer(lessons.app, name="lessons", rich_help_panel="Correct the coach")
app.add_typer(train.app, name="train", rich_help_panel="Train a coach")
# `hook` parses its own arguments, as `__main__` runs it without Typer.
app.command(
    add_help_option=False,
    context_settings={"allow_extra_args": True, "ignore_unknown_options": True},
    rich_help_panel="Claude Code",
)(hook.hook)


def _print_version(asked: bool) -> None:
    if asked:
        print(version("memcoach"))
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # A step can hold any character, and a terminal may not be UTF-8.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="memcoach")
    except* MemcoachError as group:
        error: BaseException = group
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        errors.print(plain("Error: ", "bold red") + plain(str(error)), soft_wrap=True)
        sys.exit(2 if isinstance(error, ConfigError) else 1)
