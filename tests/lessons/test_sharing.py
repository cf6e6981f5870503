"""Who hears a lesson, embedded and on the bus."""

import sqlite3

import pytest

import memcoach
from memcoach.errors import ConfigError
from memcoach.settings import Experiment
from memcoach.wire.subjects import Address
from tests.rig.lessons import NO_NOSE, NO_PYTHON, PYTHON3, SCOPE, check, opening, ran, teach, work
from tests.rig.waiting import settled


@pytest.fixture(params=["embedded", "bus"])
async def coach(request, tenant):
    url = request.getfixturevalue("shared").url if request.param == "bus" else None
    async with memcoach.connect(url, tenant=tenant) as coach:
        yield coach


async def test_a_later_session_hears_as_it_opens_and_once_before_the_call(coach):
    await teach(coach, NO_PYTHON, PYTHON3, NO_NOSE, policy="rules")
    async with coach.session("next", "Add a column.", scope=SCOPE, policy="rules") as session:
        assert "`python3` worked in its place" in (await session.reminder(wait=30)).text
        assert not check(session, "python3 other.py")
        assert check(session, "python other.py").startswith("`python` was not found.")
        assert not check(session, "python other.py")
        assert "nose2" in check(session, "python3 -m nose2 tests/b.py")
        await work(session, ran("ls"))
        assert (await session.reminder(), session.verdict.cues) == (None, ())
    assert await opening(coach, "acme/other", policy="rules") == ""
    assert await opening(coach, None, policy="rules") == ""


async def test_a_running_session_gets_a_cue_at_its_next_step(coach):
    async with coach.session("early", "Add a column.", scope=SCOPE, policy="rules") as session:
        await settled(session)
        await teach(coach, NO_PYTHON, policy="rules")
        await work(session, ran("ls"))
        assert await session.reminder() is None
        assert check(session, "python other.py")


@pytest.mark.parametrize("scope", [None, SCOPE])
async def test_a_subagent_teaches_its_parent_and_its_siblings(coach, scope):
    async with coach.session("parent", "Fix it.", scope=scope, policy="rules") as parent:
        await settled(parent)
        async with parent.child("first", "Run it.") as child:
            await work(child, NO_PYTHON, PYTHON3)
        async with parent.child("second", "Run it too.") as sibling:
            assert "`python3` worked" in (await sibling.reminder(wait=30)).text
        await work(parent, ran("ls"))
        assert "`python3` worked" in (await parent.reminder()).text
        assert check(parent, "python other.py")
    assert await opening(coach, None, policy="rules") == ""


async def test_another_tenants_scope_of_the_same_name_hears_nothing(on_bus, shared, tenant):
    await teach(on_bus, NO_PYTHON, policy="rules")
    async with memcoach.connect(shared.url, tenant=f"{tenant}-other") as other:
        assert await opening(other, policy="rules") == ""
    assert await opening(on_bus, policy="rules")


async def test_a_control_arm_and_a_policy_without_lessons_hear_none(tmp_path, monkeypatch):
    config = tmp_path / "memcoach.toml"
    config.write_text(
        '[experiment]\nname = "e"\ncontrol = "rules"\narms = {rules = 1, new = 1}\n'
        '[policies.new]\nbase = "rules"\n[policies.alone]\nbase = "rules"\nlessons = "off"\n'
    )
    monkeypatch.setenv("MEMCOACH_CONFIG", str(config))
    experiment, heard = Experiment("e", {"rules": 1, "new": 1}, "rules"), set()
    async with memcoach.connect() as coach:
        await teach(coach, NO_PYTHON)
        for name in "abcdefgh":
            async with coach.session(name, "Go.", scope=SCOPE) as session:
                said = await session.reminder(wait=30), check(session, "python a.py")
                heard.add((experiment.arm(Address.of("default", name)), *map(bool, said)))
        assert await opening(coach, policy="alone") == await opening(coach, policy="off") == ""
    assert heard == {("rules", False, False), ("new", True, True)}


async def test_a_session_in_shadow_teaches_but_hears_none_and_counts_as_no_use(monkeypatch):
    monkeypatch.setenv("MEMCOACH_SHADOW", "true")
    async with memcoach.connect() as coach:
        await teach(coach, NO_PYTHON)
        assert await opening(coach) == ""
        await teach(coach, NO_PYTHON)
        (book,) = coach._link._lessons._books.values()
    assert [(lesson.met, lesson.told, lesson.warned) for lesson in book.values()] == [(2, 0, 0)]


async def test_lessons_survive_a_restart_in_the_file_that_is_named(tmp_path):
    path = tmp_path / "new folder" / "lessons.db"
    async with memcoach.connect(lessons_file=path) as coach:
        await teach(coach, NO_PYTHON)
    async with memcoach.connect() as coach:
        assert await opening(coach) == ""
    async with memcoach.connect(lessons_file=path) as coach:
        assert "`python` was not found" in await opening(coach)
        path.write_bytes(b"spoiled" * 100)
        assert await opening(coach) == ""


def test_a_file_that_is_not_ours_is_refused_and_left_whole(tmp_path):
    notes, database = tmp_path / "notes.txt", tmp_path / "app.db"
    notes.write_text("Buy milk.\n" * 50)
    connection = sqlite3.connect(database)
    connection.execute("CREATE TABLE users (name)")
    connection.close()
    before = notes.read_bytes(), database.read_bytes()
    for path in (notes, database, tmp_path, notes / "under"):
        with pytest.raises(ConfigError, match="Cannot keep lessons in"):
            memcoach.connect_sync(lessons_file=path).__enter__()
    assert (notes.read_bytes(), database.read_bytes()) == before


async def test_a_session_counts_once_however_many_come_between_its_words(embedded):
    async with embedded.session("slow", "Go.", scope=SCOPE) as slow:
        await work(slow, NO_PYTHON)
        for _ in range(6):
            await teach(embedded, NO_PYTHON)
        await work(slow, PYTHON3)
    (book,) = embedded._link._lessons._books.values()
    assert [lesson.met for lesson in book.values()] == [7]
