import pytest

pytest.importorskip("pydantic_ai")

from pydantic_ai import Agent, DeferredToolRequests, ModelRetry, Tool, ToolOutput
from pydantic_ai.capabilities import ProcessHistory
from pydantic_ai.exceptions import ToolFailed, UsageLimitExceeded
from pydantic_ai.messages import ModelMessagesTypeAdapter
from pydantic_ai.usage import UsageLimits

from memcoach.integrations.pydantic_ai import CoachCapability
from tests.integrations.frameworks.contract import (
    CLAUDE,
    GPT,
    INSTRUCTIONS,
    REMINDER,
    TASK,
    Conversations,
    bash,
)
from tests.integrations.vetting import CLAIM, Judge
from tests.rig.model_server import by_turn, in_order
from tests.rig.waiting import LONG

pytestmark = pytest.mark.hosts

MODELS = {
    "claude": f"anthropic:{CLAUDE}",
    "chat": f"openai-chat:{GPT}",
    "responses": f"openai:{GPT}",
}


def builder(rig, api="claude", failure=ToolFailed, approval=False, **options):
    def run(command: str) -> str:
        """Runs a command."""
        try:
            return rig.bash(command)
        except RuntimeError as error:
            raise failure(str(error)) from error

    tools = [Tool(run, name="bash", requires_approval=approval)]
    return Agent(MODELS[api], instructions=INSTRUCTIONS, tools=tools, **options)


class TestPydanticAi(Conversations):
    variants = ("claude run", "claude stream", "responses run", "chat sync")

    @pytest.fixture
    def agent(self, variant, rig):
        api, mode = variant.split()

        async def drain(_, events):
            async for _ in events:
                pass

        def build(first, **options):
            agent, saved = builder(rig, api), [b"[]"]

            def ask(prompt, session=first):
                if mode != "sync":
                    session = getattr(session, "_session", session)
                given = {
                    "capabilities": [CoachCapability(session, **options)] if session else [],
                    "message_history": ModelMessagesTypeAdapter.validate_json(saved[-1]),
                    "event_stream_handler": drain if mode == "stream" else None,
                }
                if mode == "sync":
                    result = agent.run_sync(prompt, **given)
                else:
                    result = rig.portal.call(lambda: agent.run(prompt, **given))
                saved.append(result.all_messages_json())
                assert REMINDER.encode() not in saved[-1]
                return result.output

            return ask

        return build


def test_a_call_made_again_after_a_hold_still_needs_its_approval(rig):
    rig.model.script = by_turn(bash("make"), bash("make"), bash("make"), "Done.")
    with rig.session() as session:
        options = {"output_type": [str, DeferredToolRequests]}
        agent = builder(rig, approval=True, capabilities=[CoachCapability(session)], **options)
        runs_when_asked, result = [], agent.run_sync(TASK)
        while isinstance(result.output, DeferredToolRequests):
            runs_when_asked.append(len(rig.ran))
            result = agent.run_sync(
                message_history=result.all_messages(),
                deferred_tool_results=result.output.build_results(approve_all=True),
            )
    assert (runs_when_asked, len(rig.ran)) == ([0, 1, 1], 2)
    assert [call.held for call in rig.calls()] == [False, True, False]


def test_a_retry_is_a_failure_and_a_hold_spends_no_retry(rig):
    rig.model.script = by_turn(bash("make"), bash("make"), "Done.")
    with rig.session() as session:
        agent = builder(rig, failure=ModelRetry, retries=1, capabilities=[CoachCapability(session)])
        assert agent.run_sync(TASK).output == "Done."
    assert [(call.failed, call.held) for call in rig.calls()] == [(True, False), (None, True)]


def test_a_tool_that_ends_the_run_by_raising_is_reported_as_failed(rig):
    rig.model.script = by_turn(bash("make"))
    with rig.session() as session, pytest.raises(OSError, match="no rule"):
        builder(rig, failure=OSError, capabilities=[CoachCapability(session)]).run_sync(TASK)
    assert [(call.failed, "no rule" in call.result) for call in rig.calls()] == [(True, True)]


def test_the_last_results_are_reported_when_a_limit_ends_the_run(rig):
    rig.model.script = by_turn(bash("one"), bash("two"))
    with rig.session() as session, pytest.raises(UsageLimitExceeded):
        builder(rig, capabilities=[CoachCapability(session)]).run_sync(
            TASK, usage_limits=UsageLimits(request_limit=2)
        )
    assert rig.got.story == [("", "did one"), ("", "did two")]


def test_a_run_that_ends_on_an_output_tool_is_reported_whole(rig):
    rig.model.script = by_turn([("bash", {"command": "one"}), ("final_result", {"response": 7})])
    with rig.session() as session:
        agent = builder(rig, output_type=ToolOutput(int), capabilities=[CoachCapability(session)])
        assert agent.run_sync(TASK).output == 7
    assert rig.got.story == [("", "did one", "Final result processed.")]


def test_a_streamed_answer_is_reported(rig):
    async def stream(agent):
        async with agent.run_stream(TASK) as result:
            return [text async for text in result.stream_text(delta=True, debounce_by=None)]

    rig.model.script = by_turn(bash("one"), "All done.")
    with rig.session() as session:
        agent = builder(rig, capabilities=[CoachCapability(session)])
        assert rig.portal.call(stream, agent) == ["All ", "done."]
    assert rig.got.story == [("", "did one"), ("All done.",)]


def test_a_trimmed_history_is_a_compaction_whatever_the_order_of_capabilities(rig):
    trim = ProcessHistory(lambda messages: messages[:1] + messages[1:][-2:])
    rig.model.script = in_order(bash("one"), bash("two"), bash("three"), "Done.")
    with rig.session() as session:
        builder(rig, "chat", capabilities=[CoachCapability(session), trim]).run_sync(TASK)
    assert rig.got.story == [("", "did one"), ("", "did two"), ("", "did three"), ("Done.",)]
    assert [step.compacted for step in rig.got.steps] == [False, True, True, False]


def test_a_claim_made_with_the_output_tool_is_taken_back(rig):
    rig.judge = Judge(to="final_result")
    rig.model.script = in_order(*([("final_result", {"response": n})] for n in (1, 2)))
    with rig.session(policy="fleet") as session:
        agent = builder(rig, "chat", output_type=ToolOutput(int))
        assert agent.run_sync(TASK, capabilities=[CoachCapability(session, vet=LONG)]).output == 2
    assert rig.objections() == [0, 1]


def test_a_claim_that_run_stream_has_handed_over_stands(rig):
    rig.judge, rig.model.script = Judge(to=CLAIM), in_order(CLAIM)

    async def stream():
        coach = CoachCapability(session._session, vet=LONG)
        async with builder(rig).run_stream(TASK, capabilities=[coach]) as result:
            return await result.get_output()

    with rig.session(policy="fleet") as session:
        assert rig.portal.call(stream) == CLAIM
    assert rig.objections() == [0]
