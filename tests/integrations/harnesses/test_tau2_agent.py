"""The tau2-bench adapter's own logic, over a stand-in for the few classes that it uses.

tau2-bench is on no package index, so most machines cannot run `test_tau2.py`.
"""

import importlib
import sys
from dataclasses import dataclass, replace
from types import SimpleNamespace

import pytest

from memcoach.integrations import _benchmark as benchmark
from memcoach.wire.labels import is_warning, wrap_reminder
from tests.integrations.vetting import CLAIM, OBJECTION, Judge
from tests.rig.waiting import LONG, MODEL


@dataclass
class Message:
    role: str
    content: str | None = None
    tool_calls: list | None = None
    id: str = ""
    error: bool = False
    cost: float | None = None
    raw_data: dict | None = None

    def model_copy(self, update):
        return replace(self, **update)


@dataclass
class Results:
    tool_messages: list


class ScriptedAgent:
    def __init__(self, tools, domain_policy, llm, llm_args):
        self.tools, self.system_prompt, self._replies = tools, domain_policy, iter(llm)

    def generate_next_message(self, message, state):
        state.messages += [message, next(self._replies)]
        return state.messages[-1], state


@pytest.fixture
def make_agent(monkeypatch):
    factories, agents = {}, []
    registry = SimpleNamespace(register_agent_factory=lambda f, name: factories.update({name: f}))
    tau2 = SimpleNamespace(
        LLMAgent=ScriptedAgent, LLMAgentState=object, MultiToolMessage=Results, registry=registry,
        MUTATES_STATE_ATTR="mutates",
        **dict.fromkeys(("Message", "AssistantMessage", "ToolMessage", "UserMessage"), Message),
    )  # fmt: skip
    for name in ("agent.llm_agent", "data_model.message", "environment.toolkit", "registry"):
        monkeypatch.setitem(sys.modules, f"tau2.{name}", tau2)
    monkeypatch.setattr(benchmark, "require", lambda _: None)
    adapter = importlib.import_module("memcoach.integrations.tau2")
    del sys.modules[adapter.__name__]

    def make(replies, **options):
        adapter.register(**options)
        tool = SimpleNamespace(name="refund", short_desc="", _func=SimpleNamespace(mutates=True))
        given = {"llm": replies, "llm_args": None, "task": "The ground truth."}
        agents.append(factories["memcoach"](tools=[tool], domain_policy="No refunds.", **given))
        return agents[-1]

    yield make
    for agent in agents:
        agent.stop()


def calling(*orders):
    calls = [SimpleNamespace(id=o, name="refund", arguments={"order": o}) for o in orders]
    return Message("assistant", tool_calls=calls, cost=0.25)


def test_reminders_go_into_the_agents_history_alone(make_agent, model):
    model.script = lambda asked: [("remind", {"text": "No refunds."})] if asked.silence else None
    agent = make_agent([calling("a", "b"), Message("assistant", "Done.")], model=MODEL)
    state = SimpleNamespace(messages=[Message("assistant", "Hi!")])
    question, results = (
        Message("user", "Refund me."),
        [Message("tool", "ok"), Message("tool", "ok")],
    )
    agent.generate_next_message(question, state)
    reply, _ = agent.generate_next_message(Results(results), state)

    reminder = wrap_reminder("No refunds.")
    assert [message.content for message in state.messages] == [
        "Hi!", f"Refund me.\n\n{reminder}", None, "ok", "ok", reminder, "Done.",
    ]  # fmt: skip
    assert question.content == "Refund me."
    assert [shown["reply"] for shown in reply.raw_data["memcoach"]["reminders"]] == [1, 2]
    assert not any("ground truth" in asked.prompt for asked in model.requests)


def test_a_repeated_failure_from_the_opening_history_is_held_once_with_its_siblings(make_agent):
    agent = make_agent([calling("a", "b"), calling("a")])
    opening = [
        Message("user", "Refund me."),
        calling("a"),
        Message("tool", "Error: no such order", error=True),
        Message("assistant", "That failed. Shall I go on?"),
    ]
    state = SimpleNamespace(messages=opening)
    reply, _ = agent.generate_next_message(Message("user", "Go ahead."), state)

    held = [message for message in state.messages if is_warning(message.content or "")]
    assert [message.id for message in held] == ["a", "b"]
    assert "no such order" in held[0].content
    assert [call.id for call in reply.tool_calls] == ["a"]
    assert reply.cost == 0.5


@pytest.mark.parametrize(
    ("held", "judge"),
    [(calling("a", "wrong"), Judge("wrong", call=2)), (Message("assistant", CLAIM), Judge(CLAIM))],
    ids=["call", "claim"],
)
def test_a_vet_holds_a_reply_outside_the_record_and_is_counted(make_agent, model, held, judge):
    model.script = judge
    agent = make_agent([held, calling("right")], model=MODEL, vet=LONG)
    state = SimpleNamespace(messages=[])
    reply, _ = agent.generate_next_message(Message("user", "Build my refund."), state)

    assert [call.id for call in reply.tool_calls] == ["right"]
    assert sum(OBJECTION in (message.content or "") for message in state.messages) == 1
    report = reply.raw_data["memcoach"]
    assert (report["policy"], report["vets"], report["objections"]) == ("fleet", 2, 1)
    assert (report["warnings"], report["degraded"]) == ([{"reply": 1, "text": OBJECTION}], {})
