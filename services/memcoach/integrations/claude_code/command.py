"""`memcoach hook`. It always exits 0: Claude Code takes 2 as an order to block the agent."""

import json
import os
import sys
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from pathlib import Path

from memcoach.integrations.claude_code import state
from memcoach.integrations.claude_code.gateway import (
    LABELS_VARIABLE,
    LOCAL_URL,
    SCOPE_VARIABLE,
    TOKEN_VARIABLE,
    URL_VARIABLE,
    Gateway,
    labelling,
)
from memcoach.integrations.claude_code.hooks import WAIT, Event, NotUnderstood, field

_SUMMARY = "Answer one Claude Code event on standard input. `install-hook` sets this up."
VET_HELP = (
    "Seconds that a consequential call, or a claim to be done, waits for the coach to read it."
)
SCOPE_HELP = f"The sessions' scope, such as the repository. Default: {SCOPE_VARIABLE}."
LABEL_HELP = f"A label for each session, beside those in {LABELS_VARIABLE}. May be repeated."


def run(arguments: list[str]) -> None:
    parser = _parser()
    try:
        options = parser.parse_args(arguments)
    except SystemExit:
        return
    if options.status:
        _print_status(options)
    elif sys.stdin.isatty():
        parser.print_help()
    else:
        try:
            _answer(options)
        except NotUnderstood as error:
            _unread(str(error))
        except Exception as error:  # Whatever it is, the agent goes on uncoached.
            _report_problem(f"{type(error).__name__}: {error}")


def _parser() -> ArgumentParser:
    parser = ArgumentParser("memcoach hook", description=_SUMMARY)
    url = os.environ.get(URL_VARIABLE) or LOCAL_URL
    parser.add_argument("--url", default=url, help=f"Default: {URL_VARIABLE}, or {LOCAL_URL}.")
    parser.add_argument("--wait", type=float, default=WAIT, help="Seconds to wait for a verdict.")
    parser.add_argument("--vet", type=float, metavar="SECONDS", help=VET_HELP)
    parser.add_argument("--scope", help=SCOPE_HELP)
    parser.add_argument("--label", action="append", metavar="KEY=VALUE", help=LABEL_HELP)
    parser.add_argument(
        "--status", action="store_true", help="Try the gateway, and count what went wrong so far."
    )
    return parser


def _answer(options: Namespace) -> None:
    try:
        payload = json.loads(sys.stdin.buffer.read())
    except (ValueError, RecursionError):
        raise NotUnderstood("payload that is not JSON") from None
    session = field(payload, "session_id", str)
    event = Event(
        payload,
        _gateway(options),
        state.NotesFile(session),
        state.UnsentFolder(session),
        wait=options.wait,
        vet=options.vet,
        instructions=_instructions,
        unread=_unread,
    )
    if answer := event.answer():
        print(json.dumps(answer), flush=True)


def _gateway(options: Namespace) -> Gateway:
    labels = None
    if options.label:
        from memcoach.wire.session_labels import parse_labels

        labels = parse_labels(options.label)
    token = os.environ.get(TOKEN_VARIABLE, "")
    return Gateway(options.url, token, labelling(options.scope, labels))


def _instructions() -> str:
    project = Path(os.environ.get("CLAUDE_PROJECT_DIR", "."))
    paths = (project / "CLAUDE.md", project / ".claude" / "CLAUDE.md")
    return "\n\n".join(path.read_text("utf-8-sig", "replace") for path in paths if path.is_file())


def _unread(kind: str) -> None:
    _report_problem(f"not understood: {kind}")


def _report_problem(problem: str) -> None:
    print(f"memcoach hook: {problem}", file=sys.stderr)
    with suppress(OSError, RuntimeError):
        state.log(problem)


def _print_status(options: Namespace) -> None:
    try:
        _gateway(options).probe()
        print(f"The gateway at {options.url} answers.")
    except Exception as error:  # Whatever it is, the user wants to see it.
        print(f"The gateway cannot be used: {error}")
    problems = state.problems()
    print(f"Problems in {state.log_path()}: {problems.total()}")
    for problem, count in problems.most_common(20):
        print(f"{count:>7}  {problem}")
