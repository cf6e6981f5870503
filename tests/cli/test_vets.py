"""Vets in `replay` and `show`."""

import json
from functools import partial

import pytest
from anyio import to_thread

import memcoach
from memcoach import Call
from memcoach.cli.inspect import show
from memcoach.cli.replay import replay
from tests.rig import shop
from tests.rig.shop import OBJECTION, RIGHT, WRONG
from tests.rig.waiting import LONG, MODEL, settled


@pytest.fixture
def file(tmp_path, model):
    model.script = shop.judge
    (file := tmp_path / "run.json").write_text(json.dumps([shop.recorded([WRONG], [RIGHT], "OK?")]))
    return file


def words(text):
    return " ".join(text.split())


def test_replay_estimates_shows_and_counts_its_vets(file, model, capsys):
    replay([file], model=MODEL, policy="fleet")
    printed = capsys.readouterr()
    assert f"{len(model.requests)} model calls (2 for vets)" in printed.err
    text = words(printed.out)
    assert text.count(OBJECTION) == 1
    assert text.index("vet objected in") < text.index(OBJECTION) < text.index("vet passed in")
    assert text.endswith("2 vets, 1 objection (among the warnings). 50.0% of steps waited.")


def test_replay_says_why_a_vet_was_skipped(file, model, capsys):
    model.script = lambda asked: "No opinion." if shop.proposed(asked) else None
    replay([file], model=MODEL, policy="fleet")
    assert (
        "0 objections (among the warnings), 2 skipped (the answer had no usable call)."
        in capsys.readouterr().out
    )


@pytest.mark.parametrize("remote", [False, True])
def test_a_steps_line_has_its_vet(file, shared, tenant, remote, capsys):
    where = {"url": shared.url, "tenant": tenant} if remote else {"model": MODEL}
    replay([file], policy="fleet", json=True, **where)
    lines = list(map(json.loads, capsys.readouterr().out.splitlines()))
    assert [line["step"] for line in lines if line["vet"]] == [2, 3]
    (objection,) = lines[2]["vet"]["objections"]
    assert (lines[2]["warnings"], objection["text"], objection["call"]) == (
        [OBJECTION],
        OBJECTION,
        0,
    )
    assert (lines[3]["vet"]["objections"], lines[3]["vet"]["skipped"]) == ([], None)


def test_a_tools_file_says_what_is_consequential(file, tmp_path, capsys):
    listed = [
        {"name": "get_order", "consequential": True},
        {"name": "refund", "consequential": False},
    ]
    (tools := tmp_path / "tools.json").write_text(json.dumps(listed))
    replay([file], model=MODEL, policy="fleet", tools=tools, json=True)
    lines = map(json.loads, capsys.readouterr().out.splitlines())
    assert [line["step"] for line in lines if line["vet"]] == [1]


async def test_show_says_what_came_of_each_vet(shared, tenant, model, capsys):
    model.script = shop.judge
    async with (
        memcoach.connect(shared.url, tenant=tenant) as coach,
        coach.session("s", shop.TASK, policy="fleet") as session,
    ):
        await session.step(calls=[shop.LOOKUP])
        await settled(session)
        assert await session.vet("refund", WRONG, wait=LONG)
        await session.step(calls=[Call("refund", WRONG, held=True)])
        assert await session.vet("refund", RIGHT, wait=LONG) is None
        await session.finish(wait=LONG)
    await to_thread.run_sync(partial(show, ["s"], tenant=tenant, redis_url=shared.redis.url))
    _, held, passed = words(capsys.readouterr().out).split(" vet ")
    assert held.startswith("objected in")
    assert all(text in held for text in ("after step 1, held: refund", "amex-9020", OBJECTION))
    assert passed.startswith("passed in")
