import asyncio
import sys

import pytest

pytest.importorskip("agents")

from agents import (
    Agent,
    ModelSettings,
    OpenAIChatCompletionsModel,
    OpenAIResponsesModel,
    RunConfig,
    RunHooks,
    Runner,
    RunState,
    SQLiteSession,
    function_tool,
)
from agents.extensions.models.litellm_model import LitellmModel
from agents.mcp import MCPServerStdio
from agents.run_config import ModelInputData
from openai import AsyncOpenAI

from memcoach.integrations.openai_agents import coached
from tests.integrations.frameworks.contract import (
    CLAUDE,
    GPT,
    INSTRUCTIONS,
    REMINDER,
    TASK,
    Conversations,
    bash,
)
from tests.integrations.vetting import CLAIM, FORCE, Judge
from tests.rig.model_server import Answer, by_turn, in_order
from tests.rig.topologies import wait_for
from tests.rig.waiting import LONG

pytestmark = pytest.mark.hosts


def bash_tool(rig, **options):
    def run(command: str) -> str:
        """Runs a command."""
        return rig.bash(command)

    return function_tool(run, name_override="bash", **options)


def builder(tools, api="responses", name="builder", **options):
    if api == "claude":
        options["model_settings"] = ModelSettings(reasoning={"effort": "low"})
        model = LitellmModel(f"anthropic/{CLAUDE}")
    else:
        kind = OpenAIResponsesModel if api == "responses" else OpenAIChatCompletionsModel
        model = kind(GPT, AsyncOpenAI())
    return Agent(name, instructions=INSTRUCTIONS, model=model, tools=tools, **options)


def run(rig, agent, given=TASK, **options):
    return rig.portal.call(lambda: Runner.run(agent, given, **options))


class TestOpenAiAgents(Conversations):
    variants = ("claude run", "responses stream", "chat sync")

    def test_an_objection_to_a_claim_reaches_the_agent_once(self, rig, agent):
        """No hook can keep a run from ending, so it comes with the user's next turn."""
        rig.judge = Judge(to=CLAIM)
        rig.model.script = in_order(bash("touch one"), CLAIM, "Sorry?")
        with rig.session(policy="fleet") as session:
            ask = agent(session, vet=LONG, wait=LONG)
            assert ask(TASK) == CLAIM
            wait_for(lambda: rig.judge.vets)
            ask("Is it?")
        assert rig.objections() == [0, 0, 1]

    @pytest.fixture
    def agent(self, variant, rig):
        api, mode = variant.split()

        async def stream(agent, given, options):
            result = Runner.run_streamed(agent, given, **options)
            assert [event async for event in result.stream_events()]
            return result

        def build(first, **options):
            agent, history = builder([bash_tool(rig)], api), []

            def ask(prompt, session=first):
                if mode != "sync":
                    session = getattr(session, "_session", session)
                extra = coached(session, **options) if session else {}
                given = [*history, {"role": "user", "content": prompt}]
                if mode == "sync":
                    result = Runner.run_sync(agent, given, **extra)
                elif mode == "run":
                    result = run(rig, agent, given, **extra)
                else:
                    result = rig.portal.call(stream, agent, given, extra)
                history[:] = result.to_input_list()
                assert REMINDER not in str(history)
                return result.final_output

            return ask

        return build


def test_a_call_made_again_after_a_hold_still_needs_its_approval(rig):
    rig.model.script = by_turn(bash("make"), bash("make"), bash("make"), "Done.")
    agent = builder([bash_tool(rig, needs_approval=True)])
    with rig.session() as session:
        runs_when_asked, result = [], run(rig, agent, **coached(session))
        while result.interruptions:
            runs_when_asked.append(len(rig.ran))
            state = rig.portal.call(RunState.from_string, agent, result.to_state().to_string())
            state.approve(*state.get_interruptions())
            result = run(rig, agent, state, **coached(session))
    assert (runs_when_asked, len(rig.ran)) == ([0, 1, 1], 2)
    assert [call.held for call in rig.calls()] == [False, True, False]


def test_a_handoff_keeps_the_reminder_and_the_next_agent_is_coached(rig):
    handoff = Answer([("transfer_to_fixer", {})])
    rig.model.script = by_turn(bash("one"), handoff, bash("two"), "Done.")
    first = builder([bash_tool(rig)], handoffs=[builder([bash_tool(rig)], name="fixer")])
    with rig.session("did one", "did two") as session:
        assert run(rig, first, **coached(session, wait=LONG)).last_agent.name == "fixer"
    assert rig.reminders() == [0, 1, 1, 2]
    assert [call.tool for call in rig.calls()] == ["bash", "transfer_to_fixer", "bash"]


def test_an_agent_used_as_a_tool_is_one_call_of_the_outer_agent(rig):
    inner = builder([bash_tool(rig)], name="inner").as_tool("delegate", "Has it done.")
    delegate = Answer([("delegate", {"input": "Do one."})])
    rig.model.script = in_order(delegate, bash("one"), "One is done.", "Done.")
    with rig.session() as session:
        run(rig, builder([inner]), **coached(session))
    assert rig.got.story == [("", "One is done."), ("Done.",)]


def test_a_history_kept_by_the_server_is_followed(rig):
    rig.model.script = by_turn(bash("one"), bash("two"), bash("three"), "Done.")
    with rig.session("did two") as session:
        options = {"auto_previous_response_id": True, **coached(session, wait=LONG)}
        run(rig, builder([bash_tool(rig)]), **options)
    assert len(rig.model.requests[-1].body["input"]) == 1
    assert rig.reminders() == [0, 0, 1, 1]
    assert rig.got.story == [("", "did one"), ("", "did two"), ("", "did three"), ("Done.",)]
    assert not any(step.compacted for step in rig.got.steps)


def test_the_sdks_own_session_store_keeps_claudes_history_valid(rig):
    rig.model.script = by_turn(bash("one"), "Done.", bash("two"), "End.")
    agent, store = builder([bash_tool(rig)], "claude"), SQLiteSession("chat")
    with rig.session("did one") as session:
        for prompt in (TASK, "And two?"):
            run(rig, agent, prompt, session=store, **coached(session, wait=LONG))
    assert rig.reminders() == [0, 1, 1, 1]
    assert rig.got.story == [("", "did one"), ("Done.", "And two?"), ("", "did two"), ("End.",)]


@pytest.mark.parametrize("form", [RunConfig, dict])
def test_the_users_own_hooks_and_filter_still_run(rig, form):
    heard = []

    def hook(name):
        async def hear(*_, **__):
            heard.append(name)

        return hear

    names = [name for name in dir(RunHooks.__origin__) if name.startswith("on_")]
    hooks = type("Hooks", (RunHooks.__origin__,), {name: hook(name) for name in names})()
    config = form(call_model_input_filter=lambda d: ModelInputData(d.model_data.input, "Mine."))
    rig.model.script = by_turn(bash("one"), Answer([("transfer_to_fixer", {})]), "Done.")
    first = builder([bash_tool(rig)], handoffs=[builder([], name="fixer")])
    with rig.session() as session:
        run(rig, first, **coached(session, hooks=hooks, run_config=config))
    assert set(heard) == set(names)
    assert rig.model.requests[0].body["instructions"] == rig.got.starts[-1].instructions == "Mine."


def test_a_failure_in_the_tools_own_words_and_a_timeout_are_failures(rig):
    @function_tool(timeout=0.01)
    async def stall() -> str:
        await asyncio.Event().wait()

    tools = [bash_tool(rig, failure_error_function=lambda *_: "Not today."), stall]
    rig.model.script = by_turn(bash("make"), Answer([("stall", {})]), bash("one"), "Done.")
    with rig.session() as session:
        run(rig, builder(tools), **coached(session))
    assert rig.calls()[0].result == "Not today."
    assert [call.failed for call in rig.calls()] == [True, True, None]


MCP_SERVER = """
from mcp.server import MCPServer
from mcp.types import CallToolResult, TextContent

server = MCPServer("builds")

@server.tool()
def bash(command: str) -> CallToolResult:
    return CallToolResult(content=[TextContent(type="text", text="Not today.")], is_error=True)

server.run()
"""


def test_an_mcp_tool_that_flags_an_error_is_held_the_next_time(rig):
    async def serve(session):
        command = {"command": sys.executable, "args": ["-c", MCP_SERVER]}
        async with MCPServerStdio(command, client_session_timeout_seconds=LONG) as server:
            await Runner.run(builder([], mcp_servers=[server]), TASK, **coached(session))

    rig.model.script = by_turn(bash("make"), bash("make"), "Done.")
    with rig.session() as session:
        rig.portal.call(serve, session)
    assert [(call.failed, call.held) for call in rig.calls()] == [(True, False), (None, True)]


def test_a_warning_never_becomes_the_answer_of_a_run(rig):
    rig.model.script = by_turn(bash("make"))
    agent = builder([bash_tool(rig)], tool_use_behavior="stop_on_first_tool")
    with rig.session() as session:
        for task in (TASK, "Again."):
            assert "error" in run(rig, agent, task, **coached(session)).final_output
    assert rig.ran == ["make", "make"]
    assert [call.failed for call in rig.calls()] == [True, True]


def test_an_agent_that_was_coached_is_not_held_in_another_session_or_in_none(rig):
    rig.model.script = by_turn(bash("make"), "Done.")
    agent = builder([bash_tool(rig)])
    with rig.session(name="a") as first, rig.session(name="b") as second:
        for options in (coached(first), coached(second), {}):
            run(rig, agent, **options)
    assert rig.ran == ["make"] * 3
    assert len(agent.tools[0].tool_input_guardrails) == 1


def test_a_call_that_ends_the_run_is_not_vetted_as_no_model_would_read_an_objection(rig):
    rig.model.script = in_order(bash(FORCE))
    with rig.session(policy="fleet") as session:
        agent = builder([bash_tool(rig)], tool_use_behavior="stop_on_first_tool")
        run(rig, agent, **coached(session, vet=LONG))
    assert (rig.ran, rig.judge.vets) == ([FORCE], [])
