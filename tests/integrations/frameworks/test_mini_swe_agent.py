import json

import pytest

pytest.importorskip("minisweagent")

from minisweagent.agents.default import DefaultAgent
from minisweagent.agents.interactive import InteractiveAgent
from minisweagent.environments.local import LocalEnvironment
from minisweagent.models import get_model
from minisweagent.run.mini import app
from typer.testing import CliRunner

from memcoach.integrations.mini_swe_agent import wrap
from tests.integrations.frameworks.contract import (
    CLAUDE,
    GPT,
    INSTRUCTIONS,
    REMINDER,
    TASK,
    Contract,
    bash,
)
from tests.integrations.vetting import CLAIM
from tests.rig.model_server import Answer, by_turn, in_order
from tests.rig.waiting import LONG, stored

pytestmark = pytest.mark.hosts

SUBMIT = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT; printf Done."
MODELS = {
    "claude": {"model_name": f"anthropic/{CLAUDE}"},
    "responses": {"model_name": f"openai/{GPT}", "model_class": "litellm_response"},
    "text": {"model_name": "openai/gpt-4o", "model_class": "litellm_textbased"},
}


class Shell(LocalEnvironment):
    def __init__(self, rig):
        super().__init__()
        self.rig = rig

    def execute(self, action):
        if action["command"] == SUBMIT:
            return super().execute(action)
        try:
            return {
                "output": self.rig.bash(action["command"]),
                "returncode": 0,
                "exception_info": "",
            }
        except RuntimeError as error:
            return {"output": str(error), "returncode": 2, "exception_info": ""}


def builder(rig, api="claude", kind=DefaultAgent, **options):
    templates = {"system_template": INSTRUCTIONS, "instance_template": "{{task}}"}
    return kind(get_model(config=MODELS[api]), Shell(rig), step_limit=9, **templates, **options)


class TestMiniSweAgent(Contract):
    done, claim = bash(SUBMIT, "Done."), bash(SUBMIT, CLAIM)

    variants = ("claude", "responses")

    @pytest.fixture
    def agent(self, variant, rig):
        def build(session, **options):
            agent = builder(rig, variant)
            agent = wrap(agent, session, **options) if session else agent
            return lambda task: agent.run(task)["submission"]

        return build


def test_fenced_commands_are_calls_and_a_format_error_is_a_rejected_reply(rig):
    one, make, submit = (f"```mswea_bash_command\n{c}\n```" for c in ("one", "make", SUBMIT))
    rig.model.script = in_order(one, "I forget the fence.", make, submit)
    with rig.session("did one") as session:
        agent = wrap(builder(rig, "text"), session, wait=LONG)
        agent.run(TASK)

    assert rig.reminders() == [0, 1, 1, 1]
    assert [(call.result, call.failed) for call in rig.calls()] == [
        ("did one", False),
        ("no rule to make target", True),
        ("Done.", False),
    ]
    rejected = rig.got.steps[1]
    assert (rejected.agent, rejected.failed, rejected.user) == ("I forget the fence.", True, "")
    assert "found 0 actions" in rejected.observation
    assert json.dumps(agent.serialize()["messages"]).count(REMINDER) == 1


def test_every_command_is_still_confirmed_and_the_users_own_is_never_held(rig, monkeypatch):
    typed, runs_when_asked = iter(["", "", "/u", "make", "/y"]), []

    def prompt(*_):
        runs_when_asked.append(len(rig.ran))
        return next(typed)

    monkeypatch.setattr("minisweagent.agents.interactive.prompt_session.prompt", prompt)
    rig.model.script = by_turn(bash("make"), bash("make"), bash("make"), bash(SUBMIT))
    with rig.session() as session:
        wrap(builder(rig, kind=InteractiveAgent, confirm_exit=False), session).run(TASK)
    assert runs_when_asked == [0, 1, 1, 1, 2]
    assert [call.held for call in rig.calls()] == [False, True, False, False]


def test_an_agent_coached_again_leaves_its_last_session(rig):
    rig.model.script = by_turn(bash("make"), bash(SUBMIT))
    agent = builder(rig)
    for name in ("a", "b"):
        with rig.session(name=name) as session:
            wrap(agent, session).run(TASK)
    assert (rig.ran, len(rig.got.steps)) == (["make", "make"], 4)


def mini(tmp_path, *options):
    given = [
        *("--agent-class", "memcoach.integrations.mini_swe_agent.CoachedAgent"),
        *("-m", f"anthropic/{CLAUDE}", "-t", TASK, "-y", "--exit-immediately"),
        *("-o", str(tmp_path / "run.json"), "-c", "mini.yaml", "-c", f"environment.cwd={tmp_path}"),
    ]
    return CliRunner().invoke(app, [*given, *(f"--config=agent.memcoach.{o}" for o in options)])


def test_the_mini_command_is_coached_with_no_code(model, shared, portal, tmp_path, monkeypatch):
    monkeypatch.setenv("MEMCOACH_NATS_URL", shared.url)
    model.script = by_turn(*[Answer([("bash", {"command": "ls nowhere"})])] * 2, bash(SUBMIT))
    result = mini(tmp_path, "session=from-mini", f"wait={LONG}")

    assert result.exit_code == 0, result.output
    assert "was held back" in model.requests[-1].prompt
    assert portal.call(stored, shared, "from-mini").state.recap


@pytest.mark.parametrize(("option", "said"), [("wiat=1", "takes url, "), ("url=x", "nats://HOST")])
def test_the_mini_command_explains_a_bad_option(tmp_path, option, said):
    result = mini(tmp_path, option)
    assert isinstance(result.exception, SystemExit)
    assert said in result.output
