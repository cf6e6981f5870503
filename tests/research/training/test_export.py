import json
import sys

import anyio
import pytest

import memcoach
from memcoach.cli.export import export
from memcoach.client.connection import Connection
from memcoach.errors import ConfigError, MemcoachError
from memcoach.research.training import rewards
from memcoach.server.bus.recordings import Recordings
from memcoach.wire.secrets import Masker
from tests.research.training.runs import (
    ERROR,
    STUBBORN,
    calls,
    every_step,
    exported,
    looks,
    read,
    save,
)
from tests.research.training.runs import tau_run as tau
from tests.rig.commands import run
from tests.rig.waiting import until

KEY = "sk-" + "A1b2C3d4" * 4


def test_an_example_is_the_request_that_a_server_gets_and_its_reply(tmp_path, model):
    model.script = lambda _: [("memory_update_status", {"content": "Busy."}), ("stay_silent", {})]
    rows = exported(tmp_path, tau(1, looks(2)), model="openai:teacher")["train"]
    assert len(rows) == len(model.requests) == 4
    for row, asked in zip(rows, model.requests, strict=True):
        assert (row["messages"][:2], row["tools"]) == (asked.body["messages"], asked.body["tools"])
        assert calls(row) == {"memory_update_status": {"content": "Busy."}, "stay_silent": {}}


def test_the_rules_teach_calls_that_pass_every_check(tmp_path):
    found = exported(tmp_path, tau(1))
    by_step = {row["step"]: calls(row) for row in found["train"] if row["decision"]}
    assert by_step[6]["memory_save_procedural"]["quote"] == ERROR
    assert by_step[7]["remind"]["quotes"] == [{"step": n, "quote": ERROR} for n in (7, 6)]
    assert "write_recap" in calls(found["train"][-1])
    tally = found["summary"]["train"]
    assert (tally["reviews"], tally["remind"], tally["silent"]) == (12, 1, 10)
    assert not any(found["summary"]["left_out"].values())


def test_the_rules_never_quote_what_the_prompt_leaves_out(tmp_path):
    task = "Some background. " * 20 + "You must never edit ledger.db. " + "More of it. " * 20
    whole = exported(tmp_path, tau(1, looks(1), task=task))["train"]
    assert "ledger.db" in calls(whole[0])["memory_save_knowledge"]["quote"]
    short = tmp_path / "short.toml"
    short.write_text("[policies.fleet]\ntask_chars = 200")
    assert "ledger.db" not in str(exported(tmp_path, tau(1, looks(1), task=task), config=short))


def review(step, reminder=None, *operations):
    listed = [dict(zip(("action", "id", "content"), op, strict=True)) for op in operations]
    return {"after_agent_steps": step, "reminder": reminder, "operations": listed}


@pytest.mark.parametrize("policy", [None, "fleet"])
def test_recorded_reviews_teach_either_policy(tmp_path, policy):
    reviews = [
        review(0, None, ("save_knowledge", "x", f"The key is {KEY}.")),
        review(1, "Page 0 is stale.", ("delete", "x", None), ("save_procedural", "y", "Stale.")),
    ]
    save(tmp_path / "runs.reviews.json", reviews)
    found = exported(tmp_path, tau(1, looks(3)), recorded=True, policy=policy)
    made = {name: given for row in found["train"] for name, given in calls(row).items()}
    assert made["memory_delete"] == {"memory_id": "k1"}
    assert made["memory_save_procedural"]["content"] == "Stale."
    assert made["remind"]["text"] == "Page 0 is stale."
    assert {row["step"] for row in found["train"]} == {0, 1}
    assert KEY not in str(found)


def test_the_papers_reviews_come_out_whole(data, tmp_path):
    export(tmp_path, sorted(data.glob("paper/*.coached.atif.json")), recorded=True)
    found = read(tmp_path)
    decisions = [calls(r) for r in found["train"] + found["test"] if r["purpose"] == "decide"]
    said = [made["remind"]["text"] for made in decisions if "remind" in made]
    reviews = [r for f in data.glob("paper/*.reviews.json") for r in json.loads(f.read_text())]
    assert len(decisions) == 80
    # Some of them quote a password.
    assert sorted(said) == sorted(Masker(()).mask(r["reminder"]) for r in reviews if r["reminder"])


def test_secrets_are_masked_in_steps_and_in_what_the_teacher_writes(tmp_path, model):
    model.script = lambda _: [("memory_update_status", {"content": KEY}), ("stay_silent", {})]
    config = every_step(tmp_path).rename(tmp_path / "own.toml")
    config.write_text("secret_patterns = ['ACME-\\d+']\n" + config.read_text())
    steps = [("get_key", {}, f"{KEY} ACME-77"), *STUBBORN]
    found = exported(tmp_path, tau(1, steps), model="openai:teacher", config=config)
    assert found["pivots"]
    assert KEY not in str(found)
    assert "ACME-77" not in str(found)


def test_a_review_that_fails_a_check_is_not_imitated(tmp_path, model):
    answers = iter(
        [[("no_such_tool", {}), ("stay_silent", {})], [("remind", {"text": "Uncited."})]]
    )
    model.script = lambda _: next(answers, None)
    found = exported(tmp_path, tau(1, looks(2)), model="openai:teacher")
    assert {row["step"] for row in found["train"]} == {2}
    assert found["summary"]["left_out"]["failed_checks"] == 2


def test_the_outcome_filters_examples_and_not_pivots(tmp_path):
    runs = tau(1, looks(1)), tau(2, reward=0.0), tau(3, looks(1), reward=None)
    found = exported(tmp_path, *runs, min_score=1)
    assert {row["task"] for row in found["train"]} == {"1"}
    assert {row["task"] for row in found["pivots"]} == {"2"}
    left_out = found["summary"]["left_out"]
    assert (left_out["low_score"], left_out["no_score"]) == (12, 3)


def test_trials_of_a_task_stay_on_one_side_in_every_export(tmp_path):
    runs = [tau(n % 8, [], task=f"Trial {n}.") for n in range(16)]
    found = exported(tmp_path, *runs, test_share=0.5)
    train, test = ({row["task"] for row in found[side]} for side in ("train", "test"))
    assert train | test == set("01234567")
    assert not train & test
    fewer = exported(tmp_path, *runs[:6], test_share=0.5)
    assert {row["task"] for row in fewer["test"]} == test & set("012345")


def test_two_tasks_are_split_and_the_held_out_one_gives_no_pivots(tmp_path):
    found = exported(tmp_path, tau(1), tau(2), test_share=0.001)
    train, test, pivots = ({r["task"] for r in found[s]} for s in ("train", "test", "pivots"))
    assert pivots == train == {"1", "2"} - test


def test_a_terminals_host_does_not_make_another_task(tmp_path):
    runs = [tau(None, [], task=f"Fix it.\nroot@node-{n}:/app#") for n in range(2)]
    assert len(exported(tmp_path, *runs)["summary"]["train"]["tasks"]) == 1


def test_thinning_keeps_every_reminder_and_the_whole_test_side(tmp_path):
    found = exported(tmp_path, tau(1), tau(2), test_share=0.5, keep_silent=0)
    assert [row["decision"] for row in found["train"]] == ["remind"]
    assert len(found["test"]) == 12


def test_a_pivot_comes_just_before_a_mistake_and_its_match_is_clear_of_it(tmp_path):
    pivots = exported(tmp_path, tau(1), tau(2, looks(9)))["pivots"]
    assert [(row["step"], row["expected"]) for row in pivots] == [(6, "remind"), (3, "silent")]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"policy": "rules"}, "has no prompts"),
        ({"policy": "nope"}, "no policy 'nope'"),
        ({"recorded": True}, "needs its reviews"),
        ({"recorded": True, "model": "openai:x"}, "Choose one"),
        ({"nats_url": "nats://127.0.0.1:9"}, "not both"),
        ({"min_score": 2}, "nothing to export. Left out: 3 reviews from sessions under"),
    ],
)
def test_a_mistake_is_named_and_the_earlier_export_stays(tmp_path, options, words):
    before = exported(tmp_path, tau(1, looks(1)))
    with pytest.raises(MemcoachError, match=words):
        exported(tmp_path, tau(2, looks(1)), **options)
    assert read(tmp_path / "out") == before
    assert len(list((tmp_path / "out").iterdir())) == 2


def test_an_out_that_is_a_file_is_named(tmp_path):
    file = save(tmp_path / "runs.json", [tau(1, [])])
    with pytest.raises(ConfigError, match="cannot write"):
        export(file, [file])


def test_without_torch_export_works_and_train_names_its_extra(tmp_path):
    hide = "import sys; sys.modules.update(dict.fromkeys(['torch', 'datasets', 'trl']))"
    program = [sys.executable, "-c", f"{hide}; from memcoach.cli import main; main()"]
    file = save(tmp_path / "runs.json", [tau(1)])
    said = run("export", file, "--out", tmp_path, "--test-share", 0, program=program).stdout
    assert "The teacher is the rules" in said
    asked = ("train", "sft", tmp_path, "--model", "m", "--out", tmp_path / "m")
    assert "the 'train' extra" in run(*asked, program=program, status=2).stderr


async def test_a_deployments_recordings_are_what_its_model_was_sent(own, model, tmp_path):
    own.add_workers(
        MEMCOACH_MODEL="openai:teacher",
        MEMCOACH_RECORD_REVIEWS="true",
        MEMCOACH_CONFIG=str(every_step(tmp_path)),
        **model.variables,
    )
    async with (
        memcoach.connect(own.url) as coach,
        coach.session("s", task="Post the entry for ACME-77.") as session,
    ):
        for tool, arguments, result in STUBBORN:
            await session.reminder(wait=30)
            await session.step(
                calls=[memcoach.Call(tool, arguments, result, failed=result == ERROR)]
            )
        await session.reminder(wait=30)
        await session.finish(score=1.0, wait=30)

    bus = Connection(own.settings, inbox="operator")
    await bus.open(required=True)

    async def ended():
        return any([r.finished async for r in Recordings(bus).read("default")])

    await until(ended)
    await bus.close()

    async def exporting(**options):
        await anyio.to_thread.run_sync(
            lambda: export(tmp_path / "out", nats_url=own.url, test_share=0, **options)
        )
        return read(tmp_path / "out")

    found = await exporting(min_score=1)
    sent = [asked.body["messages"] for asked in model.requests]
    assert [row["messages"][:2] for row in found["train"]] == sent
    assert [row["step"] for row in found["pivots"]] == [6, 3]
    silence = [found["train"][0]["messages"][-1:]] * 2
    columns = {name: [row[name] for row in found["pivots"]] for name in ("situation", "expected")}
    assert rewards.right_decision(completions=silence, **columns) == [-1, 1]

    (tmp_path / "later.toml").write_text("secret_patterns = ['ACME-\\d+']")
    assert "ACME-77" not in str(await exporting(config=tmp_path / "later.toml"))
    with pytest.raises(MemcoachError, match="record_reviews = true"):
        await exporting(tenant="another")


def test_only_the_call_that_was_asked_to_decide_counts_as_the_decision(tmp_path, model):
    def crowd(asked):
        saves = [("memory_save_knowledge", {"content": f"{n} {'x' * 150}"}) for n in range(2)]
        reviewing = "then call remind or stay_silent" in asked.prompt
        return [*(saves if reviewing else ()), ("stay_silent", {})]

    model.script = crowd
    config = every_step(tmp_path, "bank_chars = 200").rename(tmp_path / "small.toml")
    found = exported(tmp_path, tau(1), model="openai:teacher", config=config)
    assert [row["purpose"] for row in found["train"][:2]] == ["review", "compress"]
    assert found["train"][-1]["decision"] == ""
    assert {"then call remind" in row["prompt"][1]["content"] for row in found["pivots"]} == {True}
