"""However a host trims its history, the coach hears each thing once, and the agent is told again
only what it has lost."""

from contextlib import ExitStack
from itertools import count, pairwise

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from memcoach.integrations._conversation.requests import Request
from memcoach.integrations._conversation.wrapping import ClientTracker
from tests.integrations.watching import watched_sync
from tests.rig.waiting import LONG

TASK = "Fix the build. Never edit vendor/lib.c."
INSTRUCTIONS = "Never push to main."
SYSTEM = {"role": "system", "content": INSTRUCTIONS}
_names = count()


def user(text):
    return {"role": "user", "content": text}


def whole_results(messages):
    """No API takes a result without its call."""
    start = next(i for i, message in enumerate(messages) if message["role"] != "tool")
    return messages[start:]


def last(messages, size):
    return whole_results(messages[-size:])


def system_and_last(messages, size):
    return [SYSTEM, *last(messages[1:], size)]


def task_and_last(messages, size):
    return messages[:2] + (last(messages[2:], size) if messages[2:] else [])


def blank_results(messages, size):
    old = (m | {"content": "[cleared]"} if m["role"] == "tool" else m for m in messages[:-size])
    return [*old, *messages[-size:]]


def users_and_last(messages, size):
    kept = last(messages, size)
    return [m for m in messages[: -len(kept)] if m["role"] in ("system", "user")] + kept


def in_jumps(messages, size):
    """Cuts seldom and much, as a host does that minds the cache."""
    cut = max(len(messages) - 2 - size, 0) // 8 * 8
    return messages[:2] + (whole_results(messages[2 + cut :]) if messages[2:] else [])


WAYS = [last, system_and_last, task_and_last, blank_results, users_and_last, in_jumps]


def turn(number, kind):
    """A reply, and what follows it."""
    reply = {"role": "assistant", "content": f"Reply {number}."}
    if kind != "call":
        return reply, user("Yes." if kind == "yes" else f"Never touch file{number}.py.")
    call = {"id": f"c{number}", "function": {"name": "ls", "arguments": f'{{"n": {number}}}'}}
    result = {"role": "tool", "tool_call_id": call["id"], "content": f"result {number}"}
    return reply | {"tool_calls": [call]}, result


@pytest.fixture(scope="module")
def rig():
    with watched_sync() as both:
        yield both


def play(rig, kinds, way, size, *, reconnects=False, tools=("ls",)):
    """Returns the story that the coach should have, and each request with its new reminder."""
    (coach, got), name = rig, f"run-{next(_names)}"
    got.starts.clear()
    got.steps.clear()
    messages, story, requests = [SYSTEM, user(TASK)], [], []
    with ExitStack() as stack:
        for number, kind in enumerate([*kinds, "yes"]):
            if reconnects or not number:
                stack.close()
                session = stack.enter_context(coach.session(name))
            tracker, sent = ClientTracker.of(session, "test"), way(messages, size)
            plan = tracker.request(Request(sent, tools=tools), LONG)
            requests.append((str(sent), "".join(plan.after(len(sent) - 1))))
            reply, answer = turn(number, kind)
            tracker.reply([reply])
            messages += [reply, answer]
            story += [reply["content"], answer["content"]]
        session.finish()
    return story[:-1], requests


plays = given(
    st.lists(st.sampled_from(["call", "call", "order", "yes"]), max_size=30),
    st.sampled_from(WAYS),
    st.integers(2, 9),
    st.booleans(),
)


@settings(max_examples=60, deadline=None)
@plays
@example(["order"] * 4, last, 5, False)
@example(["order"] * 4, last, 5, True)
def test_the_coach_hears_each_thing_once_and_in_order(rig, kinds, way, size, reconnects):
    tools = ["ls"] if "call" in kinds else []
    story, _ = play(rig, kinds, way, size, reconnects=reconnects, tools=tools)
    assert [text for step in rig[1].story for text in step if text] == story
    assert rig[1].starts[0].task == TASK


def restatements(requests):
    return [(n, sent, told) for n, (sent, told) in enumerate(requests) if "compacted" in told]


@settings(max_examples=60)
@plays
@example(["call"] * 30, blank_results, 6, False)
@example(["order", *["call"] * 29], task_and_last, 4, False)
@example(["order", *["call"] * 29], task_and_last, 4, True)
def test_what_left_the_view_is_restated_soon_and_seldom_and_nothing_else_is(
    rig, kinds, way, size, reconnects
):
    story, requests = play(rig, kinds, way, size, reconnects=reconnects)
    orders = [text for text in story if text.startswith("Never")]
    found = restatements(requests)
    for _, sent, told in found:
        assert not any(text in sent and text in told for text in (TASK, INSTRUCTIONS))
        # The latest word on a subject comes along, or an earlier one would seem to be it.
        in_view = [order for order in orders if order in sent and order in told]
        assert len(in_view) <= 1
        assert any(text in told and text not in sent for text in (TASK, INSTRUCTIONS, *orders))
    assert all(later[0] - earlier[0] >= 12 for earlier, later in pairwise(found))
    for text in (TASK, INSTRUCTIONS, *orders):
        seen = [n for n, (sent, _) in enumerate(requests) if text in sent]
        if len(requests) > seen[-1] + 12:
            assert any(text in told for n, _, told in found if n <= seen[-1] + 12)
