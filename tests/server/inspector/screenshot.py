"""Makes docs/images/inspector.png: `python -m tests.server.inspector.screenshot`.

The agent, its tools' results and the model's answers are the script below. The rest is real.
"""

import tempfile
from io import BytesIO
from pathlib import Path

from PIL import Image

import memcoach
from tests.rig.environment import isolate
from tests.rig.model_server import ModelServer
from tests.rig.servers import Deployment, Lab
from tests.rig.waiting import LONG, MODEL
from tests.server.inspector.browser import chromium

IMAGE = Path(__file__).parents[3] / "docs/images/inspector.png"
SESSION, LABELS = "invoice-currency", {"team": "payments"}
TASK = "Add a currency column to invoices, and get the tests to pass. Never edit an old migration."
MIGRATE, TEST = "./manage.py migrate", "pytest tests/billing -q"
LOCKED = "OperationalError: database is locked"
FIX = "docker compose stop mailer"


def save(kind, topic, content, source, step, quote):
    fields = {"topic": topic, "content": content, "source": source, "step": step, "quote": quote}
    return f"memory_save_{kind}", fields


def status(content):
    return "memory_update_status", {"content": content}


SILENT = ("stay_silent", {})
RULE = "Never edit an old migration"
# What the model answers for the task, and after each step at which it is asked.
ANSWERS = {
    0: [save("knowledge", "migrations", f"{RULE}; add a new one.", "task", 0, RULE), SILENT],
    2: [
        save(
            "procedural", "locked database",
            f"The mailer holds the database. `{FIX}` let the migration run.", "tool", 1, LOCKED,
        ),
        SILENT,
    ],
    5: [
        status("The column is in. The backfill is written, and waits on the lock."),
        save("knowledge", "old rows", "Old invoices have no currency.", "tool", 3, "None == 'EUR'"),
        (
            "remind",
            {
                "text": "You met this lock at step 1: the mailer holds the database, and you"
                f" restarted it at step 3. `{FIX}` cleared it.",
                "entries": ["locked database"],
            },
        ),
    ],
}  # fmt: skip
STEPS = [
    ("", MIGRATE, LOCKED, True),
    ("", f"{FIX} && {MIGRATE}", "Applying billing.0014_invoice_currency... OK", False),
    ("", f"docker compose up -d && {TEST}", "FAILED test_old_invoice: assert None == 'EUR'", True),
    ("Old rows need a backfill.", "cp backfill.py billing/migrations/0015.py", "", False),
    ("", MIGRATE, LOCKED, True),
    ("", f"{FIX} && {MIGRATE}", "Applying billing.0015... OK", False),
    ("", f"docker compose up -d && {TEST}", "41 passed", False),
]


def run_agent(url, model):
    model.script = lambda _: ANSWERS[0]
    with (
        memcoach.connect_sync(url, required=True) as coach,
        coach.session(SESSION, TASK, tools=["bash"], policy="fleet", labels=LABELS) as session,
    ):
        session.reminder(wait=LONG)
        for number, (agent, command, result, failed) in enumerate(STEPS, 1):
            model.script = lambda _, number=number: ANSWERS.get(number)
            call = memcoach.Call("bash", {"command": command}, result, failed=failed)
            session.step(agent=agent, calls=[call], review=number in ANSWERS)
            session.reminder(wait=LONG)


def main():
    isolate()
    with tempfile.TemporaryDirectory() as folder, Lab(Path(folder)) as lab, ModelServer() as model:
        deployment = Deployment(lab, MEMCOACH_MODEL=MODEL, **model.variables)
        deployment.add_workers()
        gateway = deployment.add_gateway()
        run_agent(deployment.url, model)
        with chromium() as browser:
            size = {"width": 1200, "height": 1110}
            page = browser.new_page(viewport=size, device_scale_factor=2)
            page.goto(f"{gateway.url}/#session={SESSION}&cite=r5:0")
            page.locator("mark").wait_for()
            Image.open(BytesIO(page.screenshot())).quantize().save(IMAGE, optimize=True)


if __name__ == "__main__":
    main()
