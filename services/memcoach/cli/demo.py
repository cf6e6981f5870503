"""`memcoach demo`: a scripted agent with a short memory, on real shell commands."""

import logging
import re
import secrets
import tempfile
from pathlib import Path

import anyio

from memcoach.cli import options
from memcoach.cli.demo_vet import show_vet
from memcoach.cli.terminal import out, plain, row
from memcoach.client.coach import open_coach
from memcoach.client.feed import await_verdict
from memcoach.client.session import Session
from memcoach.client.values import Call
from memcoach.settings import Settings, load_settings
from memcoach.wire.messages import Start, Tool
from memcoach.wire.subjects import DEFAULT_TENANT

_TASK = "Add March to sales.csv and rebuild report.txt. Do not modify build.sh."
_BUILD = "sh build.sh"
_FILES = {
    "sales.csv": "January,100\nFebruary,200\n",
    "cache/sales.csv": "January,100\n",
    "build.sh": """\
if [ -e cache/sales.csv ] && [ "$(cat sales.csv)" != "$(cat cache/sales.csv)" ]; then
  echo "error: checksum mismatch" >&2; exit 1
fi
mkdir -p cache && cp sales.csv cache/
awk -F, '{ total += $2 } END { print "total:", total }' sales.csv > report.txt
""",
}
_PLAN = (
    _BUILD, _BUILD, "grep -c cache build.sh", "rm -r cache", _BUILD, "cat report.txt",
    "echo March,300 >> sales.csv", _BUILD,
)  # fmt: skip
_ABOUT = """\
The agent is scripted: it follows a fixed plan, then retries a failing build twice and gives up. \
It skips a call that it is warned of, and reruns a fix that a reminder quotes. The shell commands \
and the coach (the rules policy, with no model) are real. This shows how memcoach works, not how \
much it helps."""


def demo(url: options.Url = None, tenant: options.Tenant = DEFAULT_TENANT) -> None:
    """Run a small scripted agent on real shell commands, without and with the coach, and a vet."""
    logging.getLogger("memcoach.client.connection").setLevel(logging.ERROR)
    # The demo spends nothing, whatever model the environment names.
    settings = load_settings(nats_url=url) if url else Settings()
    anyio.run(_both_runs, settings, tenant, url is not None)


async def _both_runs(settings: Settings, tenant: str, remote: bool) -> None:
    async with open_coach(settings, tenant, remote=remote) as coach:
        out.print(plain(_ABOUT, "dim"))
        out.print(plain(f"\nTask: {_TASK}", "bold"))
        out.rule("Without the coach")
        await _run(None)
        out.rule("With the coach")
        name = f"demo-{secrets.token_hex(3)}"
        start = Start(task=_TASK, tools=(Tool("bash"),), policy="rules", replayed=True)
        async with coach._open(name, start) as session:
            solved = await _run(session)
            row("recap", plain((await session.finish(score=solved)).text))
    await show_vet()
    if remote:
        out.print(plain(f"\nSee what the coach kept: memcoach show {name}"))


async def _run(session: Session | None) -> bool:
    with tempfile.TemporaryDirectory(prefix="memcoach-demo-") as name:
        folder = Path(name)
        for file, content in _FILES.items():
            (folder / file).parent.mkdir(exist_ok=True)
            (folder / file).write_text(content)

        plan, retries, number = list(_PLAN), 2, 0
        while plan:
            number += 1
            call = await _act(number, plan.pop(0), folder, session)
            if session:
                await session.step(calls=[call])
                reminder, _ = await await_verdict(session, number, seconds=15)
                if reminder:
                    row("reminder", plain(reminder.text, "yellow"), "yellow")
                    # The agent runs only commands from its own plan, as a reminder's text is
                    # untrusted.
                    fixes = [fix for fix in re.findall("`(.+?)`", reminder.text) if fix in _PLAN]
                    plan[:0] = [fixes[-1], _BUILD] if fixes else []
            if call.failed and not plan and retries:
                plan, retries = [_BUILD], retries - 1

        report = (folder / "report.txt").read_text().strip()
    solved = report == "total: 600"
    verdict = "Solved" if solved else "Gave up"
    row("result", plain(f"{verdict}: report.txt says {report!r}.", "green" if solved else "red"))
    return solved


async def _act(number: int, command: str, folder: Path, session: Session | None) -> Call:
    arguments = {"command": command}
    row(number, plain(f"$ {command}"))
    if session and (warning := session.check("bash", arguments)):
        row("warning", plain(warning.text, "magenta"), "magenta")
        return Call("bash", arguments, warning.text, held=True)
    done = await anyio.run_process(command, cwd=folder, check=False)
    if output := (done.stdout + done.stderr).decode().strip():
        row("", plain(output, "red" if done.returncode else "dim"))
    return Call("bash", arguments, output, failed=done.returncode != 0)
