"""The last part of `memcoach demo`: a vet holds a wrong command before it runs."""

import tempfile
from pathlib import Path

import anyio

from memcoach.cli.terminal import out, plain, row
from memcoach.client.coach import open_coach
from memcoach.client.session import Session
from memcoach.client.values import Call
from memcoach.core.chat import Request
from memcoach.engine.models.scripted import Answer, ScriptedModel
from memcoach.settings import Settings
from memcoach.wire.subjects import DEFAULT_TENANT

_TASK = "Free some space: delete the invoices that have been archived."
_LOG = "invoices/2023: archived\ninvoices/2024: upload failed\n"
_YEARS = ("2023", "2024")
_PLAN = ("cat archive.log", "rm -r invoices/2024", "rm -r invoices/2023")
_OBJECTION = {
    "text": "The task covers archived invoices, and archive.log says that the 2024 upload failed.",
    "quotes": [{"step": 1, "quote": "invoices/2024: upload failed"}],
}
_ABOUT = """\
Before a call that is hard to take back, a model reads it. Here the model is scripted too: its \
objection was written in advance. The choice of calls to vet, the check of its evidence and the \
hold are real, and run in this process."""


async def show_vet() -> None:
    out.rule("A vet")
    out.print(plain(_ABOUT, "dim"))
    out.print(plain(f"\nTask: {_TASK}", "bold"))
    model = ScriptedModel(_script)
    with tempfile.TemporaryDirectory(prefix="memcoach-demo-") as name:
        folder = Path(name)
        (folder / "archive.log").write_text(_LOG)
        for year in _YEARS:
            (folder / "invoices" / year).mkdir(parents=True)
        async with (
            open_coach(Settings(), DEFAULT_TENANT, remote=False, model=model) as coach,
            coach.session("demo", _TASK, tools=["bash"], policy="fleet") as session,
        ):
            for number, command in enumerate(_PLAN, 1):
                row(number, plain(f"$ {command}"))
                await session.step(calls=[await _act(command, folder, session, model)])
        left = [year for year in _YEARS if (folder / "invoices" / year).exists()]
    kept = ", ".join(left) or "none"
    row("result", plain(f"Invoices kept: {kept}.", "green" if left == ["2024"] else "red"))


def _script(request: Request) -> Answer | None:
    proposed = request.prompt.partition("<proposed>")[2]
    return [("remind", _OBJECTION)] if "invoices/2024" in proposed else None


async def _act(command: str, folder: Path, session: Session, model: ScriptedModel) -> Call:
    arguments, earlier = {"command": command}, len(model.requests)
    if warning := await session.vet("bash", arguments):
        row("objection", plain(warning.text, "magenta"), "magenta")
        for evidence in warning.evidence:
            row("evidence", plain(f'step {evidence.step}: "{evidence.quote}"', "dim"))
        row("vet", plain("held: the command never ran", "dim"))
        return Call("bash", arguments, warning.text, held=True)
    vetted = any(request.purpose == "vet" for request in model.requests[earlier:])
    row("vet", plain("passed" if vetted else "none needed, so no wait", "dim"))
    done = await anyio.run_process(command, cwd=folder, check=False)
    if output := (done.stdout + done.stderr).decode().strip():
        row("", plain(output, "dim"))
    return Call("bash", arguments, output, failed=done.returncode != 0)
