"""A session's scope and labels."""

import json
from uuid import UUID

import anyio
import pytest

import memcoach
from memcoach.errors import ConfigError
from memcoach.wire.session_labels import parse_labels
from tests.rig.waiting import answered, publisher, settled, stored


@pytest.fixture
def kept(shared, tenant):
    async def kept(name):
        state = (await answered(shared, name, 0, tenant)).state
        return state.scope, state.labels

    return kept


async def test_a_later_start_adds_what_is_lacking_and_changes_nothing(shared, tenant, kept):
    async with memcoach.connect(shared.url, tenant=tenant) as coach:
        async with coach.session("s", "Build it.", labels={"user": 7, "team": None}) as session:
            await settled(session)
        assert await kept("s") == (None, {"user": "7"})
        for scope in ("acme/billing", "other"):
            labels = {"user": "u8", "team": scope}
            async with coach.session("s", scope=scope, labels=labels) as session:
                await settled(session)
        assert await kept("s") == ("acme/billing", {"user": "7", "team": "acme/billing"})
        async with coach.session("s", labels={f"k{n}": "v" for n in range(16)}) as session:
            await settled(session)
    assert len((await kept("s"))[1]) == 16
    assert (await stored(shared, "s", tenant)).start.task == "Build it."


async def test_children_inherit_what_they_do_not_set_themselves(shared, tenant, kept):
    def run():
        labels = {"user": UUID(int=1), "role": "planner"}
        with (
            memcoach.connect_sync(shared.url, tenant=tenant) as coach,
            coach.session("parent", "Build it.", scope="acme", labels=labels) as parent,
            parent.child("child", "Look.", labels={"role": "searcher"}) as child,
            child.child("grandchild", scope="docs"),
        ):
            pass

    await anyio.to_thread.run_sync(run)
    labels = {"user": str(UUID(int=1)), "role": "searcher"}
    assert await kept("child") == ("acme", labels)
    assert await kept("grandchild") == ("docs", labels)


@pytest.mark.parametrize("policy", ["fleet", "paper"])
async def test_no_model_sees_a_label(coach, model, policy):
    async with coach.session("s", "Build it.", policy=policy, labels={"k9x": "v7q"}) as session:
        await session.step(agent="Looking.", review=True)
        await settled(session)
    sent = json.dumps(model.requests, default=repr)
    assert "Build it." in sent
    assert "k9x" not in sent
    assert "v7q" not in sent


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"labels": {f"k{n}": "v" for n in range(17)}}, "16 labels, not 17"),
        ({"labels": {"a=b": "v"}}, "'a=b' is not"),
        ({"labels": {"user\n": "v"}}, "key is 1 to 64"),
        ({"labels": {"k" * 65: "v"}}, "key is 1 to 64"),
        ({"labels": {"user": ""}}, "label user must have 1 to 256"),
        ({"labels": {"user": "u" * 257}}, "not 257"),
        ({"labels": {"user": ["u7"]}}, "not list"),
        ({"labels": {"user": "\ud83d"}}, "not valid Unicode"),
        ({"labels": ["user=u7"]}, "Labels are a dict"),
        ({"scope": "s" * 257}, "A scope must have"),
    ],
)
async def test_a_bad_label_or_scope_is_refused_with_its_cause(given, cause):
    async with memcoach.connect() as coach:
        with pytest.raises(ConfigError, match=cause):
            coach.session("s", "Build it.", **given)


async def test_another_publisher_is_held_to_the_same_limits(shared, tenant):
    async with publisher(shared, tenant) as sender:
        await sender.send(type="start", writer="w", seq=1, labels={"a=b": "v"})
        assert "labels" in (await sender.reply(code="malformed"))["message"]


def test_labels_are_read_from_key_value_pairs():
    assert parse_labels(["user=a=b", "user=a=b", "team=é"]) == {"user": "a=b", "team": "é"}
    with pytest.raises(ConfigError, match="KEY=VALUE"):
        parse_labels(["user"])
    with pytest.raises(ConfigError, match="twice"):
        parse_labels(["user=a", "user=b"])
