"""Vets as examples, and the reviews of a session that vets."""

import anyio

import memcoach
from memcoach.cli.export import export
from memcoach.core.chat import Exchange, Reply, Request, ToolCall, Usage
from memcoach.core.intake import Context
from memcoach.core.log import Refused, VetRecord
from memcoach.core.policies.fleet import Fleet
from memcoach.core.review import Review, ReviewInput
from memcoach.core.state import Arrival, State
from memcoach.core.vet_result import VetResult
from memcoach.research.training import rewards
from memcoach.research.training.episodes import turns_of
from memcoach.research.training.situation import Situation
from memcoach.wire.messages import Receipt, Start
from tests.research.training.runs import calls, exported, read
from tests.rig import shop
from tests.rig.shop import OBJECTION, RIGHT, WRONG
from tests.rig.waiting import LONG, until

TEACHER = "openai:teacher"


def vets(found):
    return [row for row in found["train"] if row["purpose"] == "vet"]


def test_a_models_vets_are_examples_and_thinning_keeps_its_objections(tmp_path, model, capsys):
    model.script, run = shop.judge, shop.recorded([WRONG], [RIGHT])
    found = exported(tmp_path, run, model=TEACHER, config=None)
    sent = [asked.body["messages"] for asked in model.requests]
    assert [row["messages"][:2] for row in found["train"]] == sent
    assert [(row["step"], row["decision"]) for row in vets(found)] == [(1, "object"), (2, "pass")]
    assert calls(vets(found)[0])["remind"]["text"] == OBJECTION
    tally = found["summary"]["train"]
    assert (tally["vets"], tally["objected"], tally["reviews"]) == (2, 1, len(sent) - 2)
    assert "train has 2 vets (1 objecting)" in capsys.readouterr().out
    thinned = exported(tmp_path, run, model=TEACHER, keep_silent=0)
    assert [row["decision"] for row in thinned["train"]] == ["object"]


def test_an_objection_without_evidence_is_not_taught_as_a_pass(tmp_path, model, capsys):
    model.script = lambda asked: [shop.objection(quotes=[])] if shop.judge(asked) else None
    found = exported(tmp_path, shop.recorded([WRONG], [RIGHT]), model=TEACHER)
    assert [row["step"] for row in vets(found)] == [2]
    assert found["summary"]["left_out"]["failed_checks"] == 1
    assert "would teach only passing" in capsys.readouterr().out


def test_the_rules_teach_no_vet_and_lose_no_review_to_one(tmp_path, capsys):
    run = shop.recorded(*shop.lookups(5), "Your amex?", [WRONG], [RIGHT])
    found = exported(tmp_path, run)
    assert {row["purpose"] for row in found["train"]} == {"review"}
    assert {row["step"] for row in found["train"]} == set(range(10))
    assert not any(found["summary"]["left_out"].values())
    assert "No example is a vet" in capsys.readouterr().out


def test_a_review_in_the_users_turn_is_a_pivot_for_the_step_after_the_answer(tmp_path, model):
    run = shop.recorded(*shop.lookups(5), "Shall I use your amex?", [WRONG])
    pivots = exported(tmp_path, run, model=TEACHER, config=None)["pivots"]
    assert [(row["step"], row["expected"]) for row in pivots] == [(6, "remind"), (0, "silent")]
    assert "user_turn" in pivots[0]["prompt"][1]["content"]
    name, arguments = shop.objection()
    said = [{"tool_calls": [{"function": {"name": name, "arguments": arguments}}]}]
    situation = [pivots[0]["situation"]]
    assert rewards.right_decision(completions=[said], situation=situation, expected=["remind"]) == [
        1
    ]


def test_a_review_answers_for_nothing_that_a_vet_in_its_batch_did():
    refused, used = Refused("no_such_tool", "{}", "unknown"), Usage(cost=1)
    exchange = Exchange(Request("vet", "", (), ()), Reply())
    vet = VetResult(
        VetRecord("a", 0), {0: "x"}, refused=(refused,), usage=(used,), exchange=exchange
    )
    batch = [Arrival(Start(task="Go."), 0), Arrival(Receipt(), 0, vet=vet)]
    record = Review(State(1), batch, Fleet()).record
    of_vet, of_review = turns_of(record, [exchange], None, [vet])
    assert (of_vet.passed_checks, of_vet.record.usage) == (False, [used])
    assert (of_review.passed_checks, of_review.record.usage) == (True, [])
    situation = Situation(ReviewInput(Fleet(), State(1), None, [], batch, Context()), [])
    assert situation.attempt((ToolCall("stay_silent", {}),)).refused == []


async def test_a_deployment_records_its_vets(own, model, tmp_path):
    model.script = shop.judge
    own.add_workers(MEMCOACH_MODEL=TEACHER, MEMCOACH_RECORD_REVIEWS="true", **model.variables)
    async with memcoach.connect(own.url) as coach, coach.session("s", shop.TASK) as session:
        await session.step(calls=[shop.LOOKUP])
        await session.reminder(wait=LONG)
        assert await session.vet("refund", WRONG, wait=LONG)
        await session.finish(wait=LONG)

    async def exported_vets():
        await anyio.to_thread.run_sync(lambda: export(tmp_path, nats_url=own.url, test_share=0))
        return vets(read(tmp_path))

    (row,) = await until(exported_vets)
    (asked,) = filter(shop.proposed, model.requests)
    assert (row["messages"][:2], row["decision"]) == (asked.body["messages"], "object")
