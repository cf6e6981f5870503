"""The commands as `docs/running/control.md` gives them."""

import shlex

import anyio
import pytest
from typer.testing import CliRunner

from memcoach import Call
from memcoach.cli import app
from memcoach.errors import ConfigError, MemcoachError
from tests.rig.commands import documented
from tests.rig.waiting import settled, until

FAILURE = Call("bash", {"command": "make"}, "error: stale index", failed=True)


@pytest.fixture
def command(shared, tenant, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MEMCOACH_NATS_URL", shared.url)
    monkeypatch.setenv("MEMCOACH_REDIS_URL", shared.redis.url)
    monkeypatch.setenv("LOGNAME", "grace")

    def invoke(line, tenant):
        words = shlex.split(line)
        if words[0] == "eval":
            words[1:] = map(str, tmp_path.glob(words[1]))
        else:
            words += ["--tenant", tenant]
        done = CliRunner().invoke(app, words, catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return " ".join(done.output.split())

    return lambda line, tenant=tenant: anyio.to_thread.run_sync(invoke, line, tenant)


async def test_the_manuals_commands_do_what_it_says(command, coach, other_tenant):
    async with coach.session("run-42", "Build it.", labels={"team": "billing"}) as session:
        for _ in range(2):
            await session.step(calls=[FAILURE])
        await settled(session)
        lines = documented("running/control.md", "memcoach ")
        printed = " ".join([await command(" ".join(words[1:])) for words in lines])
        assert "DROP TABLE Only the database" in printed
        assert "Wrong, again 100.0% (1 of 1)" in printed
        await until(lambda: len(session.verdict.cues) == 2)
        assert session.check("bash", {"command": "git push"}).text == "Ask first."
        assert session.check("sql", "drop table users")

    for line, answer in {
        "entries change run-42 k2 '[red]Weekends too.'": "It is now k3",
        "entries pin run-42 p1": "Pinned p1",
        "cues pin c1 --off --session run-42": "Unpinned c1",
        "cues change s1 --text No. --standing": "It is now s2",
        "cues delete c1 --session run-42": "Deleted c1",
    }.items():
        assert await command(line) == answer
    shown = await command("show run-42")
    assert "k3 [red]Weekends too. (by grace, pinned)" in shown
    assert "s2 before any call with DROP TABLE: No. (standing)" in shown
    assert "r2 is wrong, says grace" in shown
    assert "run-42 r2 wrong grace" in await command("marks")

    for line in ("mute run-42", "entries delete run-42 k3", "cues delete s2 --standing"):
        with pytest.raises(MemcoachError, match=r"no (session|standing cue)"):
            await command(line, other_tenant)
    assert "no marks" in await command("marks", other_tenant)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("mute", "Give one of these"),
        ("mute s --all", "Give one of these"),
        ("mute --label team", "KEY=VALUE"),
        ("cues add No. --contains x", "either --session ID, or --standing"),
        ("cues add No. --standing", "holds every call"),
        ("entries add s ' '", "A text is empty"),
    ],
)
async def test_a_mistake_is_named(command, line, cause):
    with pytest.raises(ConfigError, match=cause):
        await command(line)
