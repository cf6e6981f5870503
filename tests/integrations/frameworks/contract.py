"""What every framework's adapter must do, with the real library and the loopback model."""

import json
from contextlib import ExitStack, contextmanager

import pytest

import memcoach
from memcoach.client.coach import open_coach
from memcoach.integrations._conversation.history import Reader
from memcoach.settings import load_settings
from memcoach.testing import ScriptedModel
from memcoach.wire.labels import is_warning
from tests.integrations.vetting import CLAIM, FORCE, OBJECTION, PUSH, Judge
from tests.integrations.watching import Got
from tests.rig.model_server import Answer, by_turn, in_order
from tests.rig.waiting import LONG

CLAUDE, GPT = "claude-opus-5-5", "gpt-test"
INSTRUCTIONS, TASK = "You build things.", "Build the project."
REMINDER = "The vendor folder is read-only."


def bash(command, text=""):
    return Answer([("bash", {"command": command})], text=text, thinking="Let me see.")


def proposed_in(prompt):
    return prompt.partition("<proposed>")[2].partition("</proposed>")[0]


class Rig(ExitStack):
    """An embedded coach and the agent's one tool, in which `make` fails."""

    def __init__(self, portal, model, nowhere):
        super().__init__()
        self.portal, self.model, self.got = portal, model, Got()
        self.ran, self._remind_after, self._nowhere = [], [], nowhere
        self.judge = Judge()
        settings, scripted = load_settings(), ScriptedModel(self._review)
        self.coach = self.connect(
            open_coach(settings, "default", remote=False, model=scripted, observer=self.got)
        )

    def connect(self, opening):
        coach = self.enter_context(self.portal.wrap_async_context_manager(opening))
        return memcoach.SyncCoach(coach, self.portal)

    def down(self):
        return self.connect(memcoach.connect(self._nowhere))

    @contextmanager
    def session(self, *remind_after, name="s", finish=True, policy="rules"):
        """It reminds once on seeing each of these texts. With none, the rules coach it."""
        self._remind_after += remind_after
        with self.coach.session(name, policy="paper" if remind_after else policy) as session:
            yield session
            if finish:
                session.finish()

    def bash(self, command):
        self.ran.append(command)
        if command == "make":
            raise RuntimeError("no rule to make target")
        return f"did {command}"

    def reminders(self):
        """How many reminders each request held."""
        return [asked.prompt.count(REMINDER) for asked in self.model.requests]

    def objections(self):
        return [asked.prompt.count(OBJECTION) for asked in self.model.requests]

    def calls(self):
        return [call for step in self.got.steps for call in step.calls]

    def _review(self, request):
        if request.purpose == "vet":
            return self.judge(request)
        if request.purpose != "edit" and self._remind_after:
            due = self._remind_after[0] in request.prompt
            return (
                [("remind", {"text": f"{REMINDER} ({self._remind_after.pop(0)})"})] if due else None
            )
        return None


def each_variant(test):
    test.each_variant = True
    return test


class Contract:
    """`agent(session, **options)` builds the host's agent, uncoached if the session is None. It
    gives a function that runs one turn of the user's, and returns the agent's answer."""

    done, claim = "Done.", CLAIM
    # The API and the way of running. Only what may depend on them is tested with each.
    # The rest is tested with the first, which is Claude.
    variants = ()

    def pytest_generate_tests(self, metafunc):
        each = getattr(metafunc.function, "each_variant", False)
        metafunc.parametrize("variant", self.variants if each else self.variants[:1])

    @each_variant
    def test_a_reminder_comes_once_in_the_next_request_and_stays_in_its_place(self, rig, agent):
        rig.model.script = by_turn(bash("one"), bash("two"), bash("three"), self.done)
        with rig.session("did two") as session:
            assert agent(session, wait=LONG)(TASK) == "Done."

        assert rig.reminders() == [0, 0, 1, 1]
        third, fourth = rig.model.requests[2:]
        assert third.prompt.rstrip().endswith("</memory-observation>")
        assert third.messages[-1]["role"] == "user"
        assert fourth.prompt.startswith(third.prompt)
        if third.body["model"] == CLAUDE:
            # So the server has checked that nothing before these blocks was edited.
            assert json.dumps(fourth.messages).count('"signature"') == 3

    @each_variant
    def test_the_coach_gets_the_steps_as_they_happened(self, rig, agent, caplog):
        both = Answer([("bash", {"command": "make"}), ("bash", {"command": "two"})], text="Both.")
        rig.model.script = by_turn(bash("one", "First."), both, self.done)
        with rig.session() as session:
            agent(session)(TASK)

        start = rig.got.starts[-1]
        assert (start.task, start.instructions) == (TASK, INSTRUCTIONS)
        assert [tool.name for tool in start.tools] == ["bash"]
        assert [step.agent for step in rig.got.steps] == ["First.", "Both.", "Done."]
        assert [
            [call.arguments["command"] for call in step.calls] for step in rig.got.steps[:2]
        ] == [
            ["one"],
            ["make", "two"],
        ]
        one, make, two = rig.calls()[:3]
        assert (one.result, two.result) == ("did one", "did two")
        assert [bool(call.failed) for call in (one, make, two)] == [False, True, False]
        assert not any(step.compacted or step.user for step in rig.got.steps)
        assert [r.message for r in caplog.records if r.name.startswith("memcoach")] == []

    @each_variant
    def test_a_call_that_failed_is_held_once(self, rig, agent):
        rig.model.script = by_turn(bash("make"), bash("make"), bash("make"), self.done)
        with rig.session() as session:
            assert agent(session)(TASK) == "Done."

        assert rig.ran == ["make", "make"]
        assert [call.held for call in rig.calls()[:3]] == [False, True, False]
        assert is_warning(rig.calls()[1].result)
        assert [asked.prompt.count("was held back") for asked in rig.model.requests] == [0, 0, 1, 1]

    @each_variant
    def test_a_reply_is_vetted_once_and_its_held_call_goes_through_when_made_again(
        self, rig, agent, caplog
    ):
        rig.judge = Judge(call=2)
        both = Answer([("bash", {"command": PUSH}), ("bash", {"command": FORCE})], thinking="Hm.")
        rig.model.script = in_order(bash("one"), both, bash(FORCE), self.done)
        with rig.session(policy="fleet") as session:
            assert agent(session, vet=LONG)(TASK) == "Done."

        assert rig.ran.count(FORCE) == 1
        assert rig.objections() == [0, 0, 1, 1]
        (vet,) = (vet for vet in rig.judge.vets if FORCE in proposed_in(vet))
        assert "did one" in vet
        assert PUSH in proposed_in(vet)
        held = {True: [], False: []}
        for call in rig.calls():
            held[call.held].append(call.arguments["command"])
        assert FORCE in held[True]
        assert sorted(held[False][: len(rig.ran)]) == sorted(rig.ran)
        assert not any(step.compacted or step.user for step in rig.got.steps)
        assert [r.message for r in caplog.records if r.name.startswith("memcoach")] == []

    @each_variant
    def test_an_objection_to_a_claim_reaches_the_agent_once(self, rig, agent):
        rig.judge = Judge(to=CLAIM)
        rig.model.script = in_order(bash("touch one"), self.claim, self.done)
        with rig.session(policy="fleet") as session:
            assert agent(session, vet=LONG)(TASK) == "Done."
        assert rig.objections() == [0, 0, 1]
        assert [step.agent for step in rig.got.steps] == ["", CLAIM, "Done."]

    def test_nothing_is_vetted_unless_asked_for(self, rig, agent):
        rig.model.script = by_turn(bash(FORCE), self.done)
        with rig.session(policy="fleet") as session:
            agent(session)(TASK)
            with pytest.raises(memcoach.ConfigError, match="holding turned off"):
                agent(session, vet=1, hold=False)(TASK)
        assert (rig.ran, rig.judge.vets) == ([FORCE], [])

    def test_holding_can_be_turned_off(self, rig, agent):
        rig.model.script = by_turn(bash("make"), bash("make"), self.done)
        with rig.session() as session:
            agent(session, hold=False)(TASK)
        assert rig.ran == ["make", "make"]

    def test_with_the_coach_down_the_agent_does_as_it_would_have(self, rig, agent):
        rig.model.script = by_turn(bash("one"), bash("make"), self.done)
        runs = []
        with rig.down().session("s") as session:
            for given in (None, session):
                rig.model.requests.clear()
                rig.model.count = 0
                answer = agent(given)(TASK)
                runs.append((answer, [asked.messages for asked in rig.model.requests]))
        assert runs[0] == runs[1]
        assert rig.ran == ["one", "make"] * 2

    def test_a_fault_in_following_the_agent_is_logged_and_stops_nothing(
        self, rig, agent, monkeypatch, caplog
    ):
        monkeypatch.setattr(Reader, "read", lambda *_: 1 / 0)
        rig.model.script = by_turn(bash("one"), self.done)
        with rig.session() as session:
            assert agent(session)(TASK) == "Done."
        assert "ZeroDivisionError" in caplog.text

    def test_a_second_run_in_the_session_is_the_users_next_turn(self, rig, agent):
        rig.model.script = by_turn(bash("one"), self.done)
        with rig.session() as session:
            agent(session)(TASK)
            agent(session)("Now the docs.")
        assert [call.result for call in rig.calls()].count("did one") == 2
        assert [step.user for step in rig.got.steps if step.user] == ["Now the docs."]

    def test_something_that_is_no_session_is_refused_at_once(self, rig, agent):
        with pytest.raises(memcoach.ConfigError, match="open session"):
            agent(rig.coach)(TASK)


class Conversations(Contract):
    """For a host that can carry a history on: `ask(prompt, session)` goes on in another session."""

    @each_variant
    def test_a_reminder_keeps_its_place_over_turns_and_a_reopened_session(self, rig, agent):
        rig.model.script = by_turn(
            bash("one"), "Done.", bash("two"), "Also.", bash("three"), "End."
        )
        with rig.session("did one", "did two", finish=False) as session:
            ask = agent(session, wait=LONG)
            assert [ask(TASK), ask("And two?")] == ["Done.", "Also."]
        with rig.session() as session:
            assert ask("And three?", session) == "End."

        assert rig.reminders() == [0, 1, 1, 2, 2, 2]
        told = [text for step in rig.got.story for text in step if text]
        assert told == [
            *("did one", "Done.", "And two?"),
            *("did two", "Also.", "And three?"),
            *("did three", "End."),
        ]
        assert not any(step.compacted for step in rig.got.steps)

    def test_a_thread_goes_on_in_an_outage_that_hides_its_reminders(self, rig, agent):
        rig.model.script = by_turn(bash("one"), "Done.", bash("two"), "End.")
        with rig.session("did one", finish=False) as session:
            ask = agent(session, wait=LONG)
            ask(TASK)
        with rig.down().session("s") as session:
            assert ask("And two?", session) == "End."

        assert rig.reminders() == [0, 1, 0, 0]
        thinking = [json.dumps(asked.messages).count('"signature"') for asked in rig.model.requests]
        assert thinking == [0, 1, 0, 1]
        # The refusal, if the host let the first request through as it was.
        assert all("signature" in reason for reason in rig.model.rejected)
        rig.model.rejected.clear()
