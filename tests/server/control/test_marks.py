import json

import anyio
import pytest

import memcoach
from memcoach import Call
from memcoach.cli import marks
from memcoach.cli.export import export
from memcoach.errors import ConfigError
from memcoach.research.evaluation.cases import read_cases
from memcoach.research.evaluation.marks import repeated
from memcoach.research.evaluation.replays import Message, Replay
from memcoach.trajectories import read_runs
from memcoach.wire.subjects import Address
from tests.research.training.runs import read
from tests.rig.waiting import LONG, stored, stream_of, until

FAILURE = Call("bash", {"command": "make"}, "error: stale index", failed=True)


async def test_marks_of_hosts_and_operators_are_saved_for_eval(
    api, coach, shared, tenant, tmp_path
):
    for name in ("sdk", "http", "operator"):
        async with coach.session(name, "Build it.") as session:
            for _ in range(2):
                await session.step(calls=[FAILURE])
            reminder = await session.reminder(wait=LONG)
            await session.finish(wait=LONG)
        if name == "sdk":
            await session.mark(reminder, "useful")
    with pytest.raises(ConfigError, match="'useful' or 'wrong'"):
        await session.mark(reminder, "good")
    body = {"reminder": "r2", "mark": "useful"}
    await api("POST", "/sessions/http/mark", body, role="agent", status=204)
    await api("PUT", "/sessions/operator/marks/r1", {"mark": "wrong"}, status=404)
    await api("PUT", "/sessions/operator/marks/r2", {"mark": "wrong"})

    async def hosts_marks():
        return all([(await stored(shared, name, tenant)).state.marks for name in ("sdk", "http")])

    await until(hosts_marks)
    urls = {"nats_url": shared.url, "redis_url": shared.redis.url}
    await anyio.to_thread.run_sync(lambda: marks.marks(tmp_path, tenant, **urls))
    cases = read_cases(sorted(tmp_path.iterdir()), None)
    found = [(item.after, item.mark, item.author) for case in cases for item in case.run.marks]
    assert found == [(2, "useful", ""), (2, "wrong", "ada"), (2, "useful", "")]
    assert [call.result for step in cases[0].run.steps for call in step.calls] == [
        FAILURE.result
    ] * 2

    said = [[Message("reminder", before, "Stop.")] for before in (2, 3, 4)]
    scored = repeated(cases, [Replay(1, messages) for messages in said], within=3)
    assert [(part.count, part.of) for part in (scored.useful, scored.wrong)] == [(1, 2), (1, 1)]


def test_a_mark_of_a_step_that_the_file_lacks_is_refused(tmp_path):
    mark = {"kind": "reminder", "after": 1, "mark": "wrong"}
    saved = {"format": "memcoach.marked_session", "steps": [], "marks": [mark]}
    (path := tmp_path / "s.json").write_text(json.dumps(saved))
    with pytest.raises(ConfigError, match=r"marks\[0\]` follows step 1"):
        read_runs(path)


async def test_export_drops_the_wrong_and_keeps_the_useful_of_a_failed_run(own, model, tmp_path):
    variables = {"MEMCOACH_MODEL": "openai:teacher", "MEMCOACH_RECORD_REVIEWS": "true"}
    own.add_workers(**variables, **model.variables)
    async with memcoach.connect(own.url) as coach, coach.session("s", "Build it.") as session:
        await session.reminder(wait=LONG)
        for step in (1, 2, 3):
            quotes = [{"step": step, "quote": f"fact {step}"}]
            model.script = lambda _, quotes=quotes: [
                ("remind", {"text": "Look.", "quotes": quotes})
            ]
            await session.step(observation=f"fact {step}", review=True)
            assert await session.reminder(wait=LONG)
        await session.finish(0.0, wait=LONG)
        await session.mark("r1", "wrong")
        await session.mark("r2", "useful")

    async def recorded():
        return len(await stream.recordings.marks(Address.of("default", "s"))) == 2

    async with stream_of(own) as stream:
        await until(recorded)
    out = tmp_path / "out"
    await anyio.to_thread.run_sync(lambda: export(out, nats_url=own.url, test_share=0, min_score=1))
    assert [(row["step"], row["mark"]) for row in read(out)["train"]] == [(2, "useful")]
    assert json.loads((out / "summary.json").read_text())["left_out"]["marked_wrong"] == 1
