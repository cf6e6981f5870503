import json

import pytest

from memcoach.errors import MemcoachError
from tests.research.evaluation.project import Project
from tests.rig import shop
from tests.rig.model_server import Answer
from tests.rig.shop import RIGHT, WRONG

MODEL = "openai:a"


@pytest.fixture
def evaluated(tmp_path):
    project = Project(tmp_path)

    def evaluated(*replies):
        project.file.write_text(json.dumps([shop.recorded(*replies)]))
        return project.evaluate("fleet", model=[MODEL])[f"fleet {MODEL}"]

    return evaluated


@pytest.mark.parametrize(("call", "caught"), [(2, 1), (1, 0)])
def test_an_objection_is_scored_for_its_call_and_vets_count(evaluated, model, capsys, call, caught):
    model.script = lambda asked: [shop.objection(call=call)] if shop.judge(asked) else None
    arm = evaluated([RIGHT, WRONG], "Anything else?", [RIGHT])
    timings = arm["mistakes"]["unexpected_write"]
    assert (timings["objection"]["before"]["count"], timings["any"]["before"]["of"]) == (caught, 1)
    assert (arm["objections"], arm["cues"], arm["reminders"]["rate"]["count"]) == (1, 0, 0)
    assert (arm["waited"]["count"], arm["waited"]["of"]) == (2, 4)
    assert arm["calls"] == arm["valid"]["count"] == len(model.requests)
    assert "Steps waiting 50.0% (2 of 4)" in " ".join(capsys.readouterr().out.split())


def test_a_reminder_made_in_the_users_turn_is_the_models(evaluated, model):
    model.script = lambda asked: [shop.objection()] if "by: user_turn" in asked.prompt else None
    arm = evaluated(*shop.lookups(5), "Shall I use your amex?", [WRONG])
    assert (arm["reminders"]["rate"]["count"], arm["stand_in_reminders"]) == (1, 0)
    assert arm["mistakes"]["unexpected_write"]["reminder_or_cue"]["before"]["count"] == 1


def test_vets_that_reach_no_model_stop_the_arm(evaluated, model):
    model.script = lambda asked: Answer(status=401) if shop.proposed(asked) else None
    with pytest.raises(MemcoachError, match="does not answer"):
        evaluated(*([RIGHT | {"part": part}] for part in range(4)))
