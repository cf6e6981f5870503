import pytest

import memcoach
from memcoach import Call
from memcoach.testing import ScriptedModel
from tests.rig.waiting import LONG

BOOK = ("book", {"seat": 1})
FAILED = Call(*BOOK, "Error: the payment does not add up")
TOOLS = [
    {"name": "book", "writes": True},
    {"name": "pay", "writes": True},
    {"name": "note", "writes": False},
]


@pytest.fixture(params=[0, LONG], ids=["before the verdict", "after the verdict"])
async def agent(request):
    """A session whose call has just failed."""
    model = ScriptedModel(latency=0 if request.param else LONG)
    async with (
        memcoach.connect(model=model) as coach,
        coach.session("s", "Book.", tools=TOOLS) as session,
    ):

        async def step(**fields):
            await session.step(**fields)
            await session.reminder(wait=request.param)

        await step(calls=[FAILED])
        yield session, step


async def test_a_warning_holds_a_call_once_and_a_new_failure_arms_it_again(agent):
    session, step = agent
    warning = session.check(*BOOK)
    assert "failed at step 1" in warning.text
    await step(calls=[Call(*BOOK, warning.text, held=True)])
    assert session.check(*BOOK) is None
    await step(calls=[FAILED])
    assert "failed at step 3" in session.check(*BOOK).text


@pytest.mark.parametrize(
    ("between", "warns"),
    [
        ({"agent": "Shall I book it?", "user": "Yes, go ahead."}, True),
        ({"agent": "Please top up your card.", "user": "Go on."}, False),
        ({"user": "Please try again."}, False),
        ({"calls": [Call("note", {}, "noted")]}, True),
        ({"calls": [Call("pay", {}, "Error: declined")]}, True),
        ({"calls": [Call("pay", {}, held=True)]}, True),
        ({"calls": [Call("pay", {}, "paid")], "failed": True}, True),
        ({"calls": [Call("pay", {}, "paid")]}, False),
        ({"calls": [Call("undeclared", {}, "done")]}, False),
    ],
)
async def test_only_something_that_could_change_the_result_lifts_the_warning(agent, between, warns):
    session, step = agent
    await step(**between)
    assert bool(session.check(*BOOK)) is warns


async def test_a_write_passed_to_check_counts_at_once_unless_it_then_fails(agent):
    session, step = agent
    assert session.check("pay", {}) is None
    assert session.check(*BOOK) is None
    await step(calls=[Call("pay", {}, "Error: declined")])
    assert session.check(*BOOK)


@pytest.mark.parametrize(
    "call",
    [
        Call("note", {"id": 2}, "Error: timed out"),
        Call("note", {"password": "wrong"}, "Error: bad login"),
    ],
)
async def test_a_retry_that_may_work_is_not_warned_of(agent, call):
    session, step = agent
    await step(calls=[call])
    assert session.check(call.tool, call.arguments) is None


async def test_the_paper_policy_gives_no_warnings():
    async with (
        memcoach.connect(model=ScriptedModel()) as coach,
        coach.session("s", "Book.", policy="paper") as session,
    ):
        await session.step(calls=[FAILED])
        await session.reminder(wait=LONG)
        assert session.check(*BOOK) is None


@pytest.mark.parametrize(
    ("changed", "warns"),
    [
        ({"description": "Once more.", "timeout": 60}, True),
        ({"workdir": "/srv/other"}, False),
        ({"sandbox": "escalated"}, False),
    ],
)
async def test_a_command_run_elsewhere_or_with_other_rights_is_another_call(agent, changed, warns):
    session, step = agent
    arguments = {"cmd": "git status", "workdir": "/srv"}
    await step(calls=[Call("exec", arguments, "fatal: not a git repository", failed=True)])
    assert bool(session.check("exec", arguments | changed)) is warns
