import random

import msgspec
import pytest

from memcoach.research.evaluation.cases import Arm, Case, digest
from memcoach.research.evaluation.grounding import grounded, specifics
from memcoach.research.evaluation.mistakes import Mistake
from memcoach.research.evaluation.recorded import RecordedReview
from memcoach.research.evaluation.replays import Message, Replay
from memcoach.research.evaluation.scores import score
from memcoach.research.evaluation.statistics import Timeline, timing
from memcoach.trajectories.run import Run
from memcoach.wire.messages import Start, Step
from tests.rig.driver import idle, sh

ARM, OTHER = Arm("fleet", "openai:a", "1"), Arm("fleet", "openai:b", "2")


def case(mistakes=(), reviews=None):
    found = [Mistake("repeated_failure", step, 0) for step in mistakes]
    return Case("run.json", 0, "key", Start(), Run(steps=idle(10)), found, reviews)


def reminding(*steps, **fields):
    return Replay(1, [Message("reminder", step + 1, "Mind.") for step in steps], **fields)


@pytest.mark.parametrize(
    ("said", "counts"),
    [
        (Message("reminder", 6, "After step 5."), (1, 0, 1)),
        (Message("reminder", 4, "After step 3."), (1, 0, 1)),
        (Message("reminder", 3, "Too early."), (0, 0, 0)),
        (Message("reminder", 7, "On seeing the mistake."), (0, 0, 0)),
        (Message("reminder", 6, "By the rules.", stand_in=True), (0, 0, 0)),
        (Message("cue", 6, "At the step."), (1, 0, 1)),
        (Message("cue", 5, "At another step."), (0, 0, 0)),
        (Message("repeat_warning", 6, "Again."), (0, 1, 1)),
    ],
)
def test_only_what_came_just_before_a_mistake_counts(said, counts):
    (arm,) = score([case([6])], {ARM: [Replay(1, [said])]}, None, 3).arms
    timings = arm.mistakes["repeated_failure"]
    signals = "reminder_or_cue", "repeat_warning", "any"
    assert tuple(timings[signal].before.count for signal in signals) == counts


@pytest.mark.parametrize(("step", "call", "count"), [(6, 0, 1), (6, 1, 0), (5, 0, 0), (6, None, 0)])
def test_an_objection_counts_for_its_very_call_alone(step, call, count):
    replay = Replay(1, [Message("objection", step, "No.", call=call)])
    timings = score([case([6])], {ARM: [replay]}, None, 3).arms[0].mistakes["repeated_failure"]
    assert [timings[signal].before.count for signal in ("objection", "any")] == [count, count]
    assert timings["reminder_or_cue"].before.count == 0


def test_speaking_at_every_step_is_no_better_than_chance():
    found = timing([Timeline(10, set(range(1, 12)), [2, 9])])
    assert (found.before.count, found.chance, found.p) == (2, 2, 1)


def test_the_p_value_is_the_share_of_turns_that_do_as_well():
    found = timing([Timeline(4, {2}, [2]), Timeline(5, {3}, [3]), Timeline(9, {1, 2}, [])])
    assert found.chance == pytest.approx(1 / 4 + 1 / 5)
    assert found.p == pytest.approx(1 / 20, abs=0.007)


@pytest.mark.slow
def test_bursts_that_are_unrelated_seldom_pass_for_foresight():
    chance = random.Random(0)

    def burst():
        start = chance.randrange(30)
        return [(start + ahead) % 30 + 1 for ahead in range(5)]

    trials = [timing([Timeline(30, set(burst()), burst()) for _ in range(6)]) for _ in range(200)]
    assert 2 <= sum(trial.p <= 0.05 for trial in trials) <= 16


def test_agreement_is_on_the_steps_that_the_other_side_decided():
    reviews = {step: RecordedReview(step, (), "Mind." * (step < 3) or None) for step in range(5)}
    replays = {ARM: [reminding(1, 4, 8)], OTHER: [reminding(1, 2, degraded_steps=[8])]}
    ours, reference = score([case(reviews=reviews)], replays, OTHER, 3).arms
    counts = [
        (share.count, share.of)
        for agreement in (ours.recorded, ours.reference)
        for share in msgspec.structs.astuple(agreement)
    ]
    assert counts == [(1, 2), (1, 3), (3, 5), (1, 2), (1, 2), (2, 10)]
    assert reference.reference is None
    assert (ours.reminders.rate.count, ours.reminders.rate.of) == (3, 11)


def test_specifics_are_what_can_be_looked_up():
    text = "At steps 101 and 102 (k12), e.g. /etc/app and/or `run_all` in a.py gave 404, not 2."
    assert specifics(text) == {"/etc/app", "run_all", "a.py", "404"}


def test_a_specific_is_grounded_from_the_step_that_shows_it():
    run = Run(task="Use port 8443.", steps=[Step(agent="Hm."), sh("ls", "Main.py")])
    reminders = [(0, "8443"), (1, "main.py"), (2, "main.py"), (2, "8080")]
    assert grounded(run, reminders) == [True, False, True, False]


def test_a_replay_of_the_first_format_opens():
    stored = (
        '{"format":1,"said":[{"kind":"cue","before":2,"text":"No.","cited":true,"stand_in":true}],'
        '"reviews":3,"valid":2,"withheld":1,"causes":{"busy":1},"degraded_steps":[1],"calls":4,'
        '"usage":{"input":5,"cost":0.5},"priced":false}'
    )
    assert msgspec.json.encode(msgspec.json.decode(stored, type=Replay)).decode() == stored


def test_a_change_at_the_end_of_a_long_run_changes_its_key():
    steps = idle(5_000)
    assert digest([*steps, sh("ls")]) != digest([*steps, sh("pwd")])


def test_a_part_of_a_longer_name_or_number_grounds_nothing():
    run = Run(steps=[sh("true\nmain.py", "data.py 14045 \x1b[32msetup.cfg 250ms /srv/app/lib")])
    found = {name: grounded(run, [(1, name)]) for name in ("a.py", "404", "/srv/ap")}
    assert found == {name: [False] for name in found}
    assert grounded(run, [(1, "main.py setup.cfg 250 /srv/app")]) == [True] * 4
