"""Short sessions that teach lessons and hear them."""

from itertools import count

from memcoach import Call
from tests.rig.waiting import settled

SCOPE = "acme/billing"
_names = count()


def ran(command, result="ok", failed=False):
    return {"tool": "bash", "arguments": {"command": command}, "result": result, "failed": failed}


def failed(command, result):
    return ran(command, result, failed=True)


NO_PYTHON = failed("python report.py", "bash: python: command not found")
PYTHON3 = ran("python3 report.py")
NO_NOSE = failed("python3 -m nose2 tests/a.py", "/usr/bin/python3: No module named nose2")


async def work(session, *calls):
    for call in calls:
        await session.step(calls=[Call(**call)])
        await settled(session)


async def teach(coach, *calls, name=None, scope=SCOPE, **options):
    name = name or f"teacher-{next(_names)}"
    async with coach.session(name, "Fix the report.", scope=scope, **options) as session:
        await work(session, *calls)
        await session.finish(wait=30)


async def opening(coach, scope=SCOPE, **options):
    """What a new session is told as it opens."""
    async with coach.session(f"new-{next(_names)}", "Add a column.", scope=scope, **options) as new:
        reminder = await new.reminder(wait=30)
        return reminder.text if reminder else ""


def check(session, command):
    warning = session.check("bash", {"command": command})
    return warning.text if warning else ""
