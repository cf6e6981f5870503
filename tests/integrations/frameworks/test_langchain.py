import pytest

pytest.importorskip("langchain")

from langchain.agents import create_agent
from langchain.agents.middleware import (
    ClearToolUsesEdit,
    ContextEditingMiddleware,
    HumanInTheLoopMiddleware,
    ModelRetryMiddleware,
    SummarizationMiddleware,
)
from langchain.chat_models import init_chat_model
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import ToolException, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command, interrupt

from memcoach.integrations.langchain import CoachMiddleware
from tests.integrations.frameworks.contract import (
    CLAUDE,
    GPT,
    INSTRUCTIONS,
    REMINDER,
    TASK,
    Conversations,
    bash,
)
from tests.integrations.vetting import FORCE, PUSH
from tests.rig.model_server import Answer, by_turn, in_order
from tests.rig.waiting import LONG

pytestmark = pytest.mark.hosts

THREAD = {"configurable": {"thread_id": "t"}}


def chat_model(api="claude"):
    if api == "claude":
        return init_chat_model(f"anthropic:{CLAUDE}", max_retries=0)
    return init_chat_model(f"openai:{GPT}", use_responses_api=api == "responses")


def bash_tool(rig, **options):
    @tool("bash", **options)
    def run(command: str) -> str:
        """Runs a command."""
        try:
            return rig.bash(command)
        except RuntimeError as error:
            raise ToolException(str(error)) from error

    run.handle_tool_error = True
    return run


def prebuilt(model, tools, coach, saver):
    middleware = [coach] if coach else []
    return create_agent(
        model, tools, system_prompt=INSTRUCTIONS, middleware=middleware, checkpointer=saver
    )


def by_hand(model, tools, coach, saver, sync=True):
    model, hooks = model.bind_tools(tools), {}
    if coach:
        model = coach.wrap_model(model)
        hooks = {"wrap_tool_call": coach.wrap_tool_call, "awrap_tool_call": coach.awrap_tool_call}

    def call(state):
        return {"messages": model.invoke([SystemMessage(INSTRUCTIONS), *state["messages"]])}

    async def acall(state):
        return {"messages": await model.ainvoke([SystemMessage(INSTRUCTIONS), *state["messages"]])}

    graph = StateGraph(MessagesState).add_node("model", call if sync else acall)
    graph.add_node("tools", ToolNode(tools, **hooks)).add_edge(START, "model")
    graph.add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    return graph.compile(saver)


class TestLangChain(Conversations):
    variants = (
        "prebuilt claude invoke",
        "prebuilt claude astream",
        "prebuilt responses stream",
        "by_hand chat invoke",
        "by_hand claude astream",
    )

    @pytest.fixture
    def agent(self, variant, rig):
        kind, api, mode = variant.split()

        async def astream(graph, given):
            return [chunk async for chunk in graph.astream(given, THREAD, stream_mode="messages")]

        def build(first, **options):
            saver = InMemorySaver()

            def ask(prompt, session=first):
                if mode == "astream":
                    session = getattr(session, "_session", session)
                coach = session and CoachMiddleware(session, **options)
                parts = (chat_model(api), [bash_tool(rig)], coach, saver)
                graph = (
                    prebuilt(*parts) if kind == "prebuilt" else by_hand(*parts, mode != "astream")
                )
                given = {"messages": [HumanMessage(prompt)]}
                if mode == "invoke":
                    graph.invoke(given, THREAD)
                elif mode == "stream":
                    assert len(list(graph.stream(given, THREAD, stream_mode="messages"))) > 2
                else:
                    assert len(rig.portal.call(astream, graph, given)) > 2
                kept = graph.get_state(THREAD).values["messages"]
                assert REMINDER not in str(kept)
                return kept[-1].text

            return ask

        return build


def test_a_call_made_again_after_a_hold_still_needs_its_approval(rig):
    rig.model.script = by_turn(bash("make"), bash("make"), bash("make"), "Done.")
    approve = Command(resume={"decisions": [{"type": "approve"}]})
    with rig.session() as session:
        middleware = [HumanInTheLoopMiddleware({"bash": True}), CoachMiddleware(session)]
        graph = create_agent(
            chat_model(), [bash_tool(rig)], middleware=middleware, checkpointer=InMemorySaver()
        )
        runs_when_asked, given = [], {"messages": TASK}
        while "__interrupt__" in graph.invoke(given, THREAD):
            runs_when_asked.append(len(rig.ran))
            given = approve
    assert (runs_when_asked, len(rig.ran)) == ([0, 1, 1], 2)


def test_a_held_call_stays_held_when_its_node_is_replayed(rig):
    @tool
    def read_answer() -> str:
        """Asks the user."""
        return interrupt("Go on?")

    both = Answer([("bash", {"command": "make"}), ("read_answer", {})])
    rig.model.script = by_turn(bash("make"), both, "Done.")
    with rig.session() as session:
        tools = [bash_tool(rig), read_answer]
        graph = by_hand(chat_model(), tools, CoachMiddleware(session), InMemorySaver())
        graph.invoke({"messages": TASK}, THREAD, max_concurrency=1)
        graph.invoke(Command(resume="Yes."), THREAD)
    assert rig.ran == ["make"]
    assert [(call.held, call.failed) for call in rig.calls()[1:]] == [(True, None), (False, None)]


def test_a_warning_never_becomes_the_answer_of_a_run(rig):
    rig.model.script = by_turn(bash("make"))
    with rig.session() as session:
        tools = [bash_tool(rig, return_direct=True)]
        graph = prebuilt(chat_model(), tools, CoachMiddleware(session), None)
        for task in (TASK, "Again."):
            assert graph.invoke({"messages": task})["messages"][-1].text == "no rule to make target"
    assert [call.failed for call in rig.calls()] == [True, True]


def test_a_tool_that_ends_the_run_by_raising_is_reported_as_failed(rig):
    rig.model.script = by_turn(bash("make"))
    tools = [tool("bash", description="Runs a command.")(lambda command: rig.bash(command))]
    with rig.session() as session, pytest.raises(RuntimeError, match="no rule"):
        prebuilt(chat_model(), tools, CoachMiddleware(session), None).invoke({"messages": TASK})
    assert [(call.failed, "no rule" in call.result) for call in rig.calls()] == [(True, True)]


def test_a_retried_request_is_sent_unchanged_and_is_no_new_step(rig):
    rig.model.script = in_order(bash("one"), Answer(status=529), "Done.")
    with rig.session("did one") as session:
        retry = ModelRetryMiddleware(initial_delay=0)
        middleware = [retry, CoachMiddleware(session, wait=LONG)]
        create_agent(chat_model(), [bash_tool(rig)], middleware=middleware).invoke(
            {"messages": TASK}
        )
    assert rig.reminders() == [0, 1, 1]
    assert rig.got.story == [("", "did one"), ("Done.",)]


def test_a_summarised_history_is_a_compaction_and_its_summary_is_no_step(rig):
    steps = in_order(*map(bash, ("one", "two", "three")), "Done.")
    rig.model.script = lambda asked: steps(asked) if asked.tools else "Some work was done."
    model = chat_model("chat")
    with rig.session() as session:
        summary = SummarizationMiddleware(model, trigger=("messages", 7), keep=("messages", 2))
        graph = create_agent(
            model, [bash_tool(rig)], middleware=[summary, CoachMiddleware(session)]
        )
        graph.invoke({"messages": TASK})
    assert [call.result for call in rig.calls()] == ["did one", "did two", "did three"]
    assert [step.compacted for step in rig.got.steps if step.calls] == [False, False, True]
    assert not any(step.user for step in rig.got.steps)


def test_one_graph_serves_many_sessions(rig):
    rig.model.script = by_turn(bash("make"), "Done.")
    coach = CoachMiddleware(lambda context: context["session"])
    graph = prebuilt(chat_model(), [bash_tool(rig)], coach, None)
    for name in ("a", "b"):
        with rig.session(name=name) as session:
            graph.invoke({"messages": f"Build {name}."}, context={"session": session})
    assert [start.task for start in rig.got.starts if start.task] == ["Build a.", "Build b."]
    assert [call.held for call in rig.calls()] == [False, False]


@pytest.mark.parametrize("mode", ["stream", "astream"])
def test_a_wrapped_model_streams_in_pieces(rig, mode):
    async def collect(chunks):
        return [chunk async for chunk in chunks]

    rig.model.script = by_turn("All done.")
    with rig.session(TASK) as session:
        chunks = getattr(CoachMiddleware(session, wait=LONG).wrap_model(chat_model()), mode)(TASK)
        chunks = list(chunks) if mode == "stream" else rig.portal.call(collect, chunks)
    assert [chunk.text for chunk in chunks if chunk.text] == ["All ", "done."]
    assert (rig.reminders(), rig.got.story) == ([1], [("All done.",)])


def test_the_apis_own_summary_and_a_broken_block_cost_no_step(rig, caplog):
    blocks = [{"type": "compaction", "content": "So far."}, {"type": "server_tool_result"}, "So."]
    history = [HumanMessage(TASK), AIMessage(blocks), HumanMessage("Go on.")]
    with rig.session() as session:
        model = RunnableLambda(lambda _: AIMessage("Done."))
        CoachMiddleware(session).wrap_model(model).invoke(history)
    assert [(step.user, step.compacted) for step in rig.got.steps] == [
        ("Go on.", True),
        ("", False),
    ]
    assert "KeyError" in caplog.text


def test_a_block_that_is_not_understood_is_logged(rig, caplog):
    rig.model.script = by_turn("Done.")
    history = [HumanMessage(TASK), AIMessage([{"type": "hologram"}]), HumanMessage("So?")]
    with rig.session() as session:
        CoachMiddleware(session).wrap_model(chat_model("chat")).invoke(history)
    assert "from langchain" in caplog.text
    assert "hologram" in caplog.text


def test_a_vetted_call_that_would_end_the_run_is_taken_back(rig):
    rig.model.script = in_order(bash(FORCE), bash(PUSH))
    with rig.session(policy="fleet") as session:
        tools, coach = [bash_tool(rig, return_direct=True)], CoachMiddleware(session, vet=LONG)
        prebuilt(chat_model(), tools, coach, None).invoke({"messages": TASK})
    assert (rig.ran, rig.objections()) == ([PUSH], [0, 1])


def test_an_objection_outlasts_a_pause_for_approval_that_another_process_ends(rig):
    rig.model.script, saver = in_order(bash(FORCE), bash(FORCE), "OK?"), InMemorySaver()
    approve = Command(resume={"decisions": [{"type": "approve"}]})
    for given in ({"messages": TASK}, approve, approve):
        with rig.session(policy="fleet", finish=False) as session:
            middleware = [
                HumanInTheLoopMiddleware({"bash": True}),
                CoachMiddleware(session, vet=LONG),
            ]
            graph = create_agent(
                chat_model(), [bash_tool(rig)], middleware=middleware, checkpointer=saver
            )
            graph.invoke(given, THREAD)
    assert (rig.ran, rig.objections()) == ([FORCE], [0, 1, 1])


@pytest.mark.parametrize("sync", [True, False])
def test_a_wrapped_model_streams_only_the_reply_that_passed(rig, sync):
    rig.model.script = in_order(bash(FORCE), bash(PUSH))

    async def astream():
        return [chunk async for chunk in model.astream(TASK)]

    with rig.session(policy="fleet") as session:
        model = CoachMiddleware(session, vet=LONG).wrap_model(
            chat_model().bind_tools([bash_tool(rig)])
        )
        first, *rest = model.stream(TASK) if sync else rig.portal.call(astream)
    assert [call["args"] for call in sum(rest, first).tool_calls] == [{"command": PUSH}]


def test_a_host_that_blanks_old_results_gets_no_restatement_of_a_task_that_it_kept(rig):
    rig.model.script = in_order(*(bash(f"step {n}") for n in range(30)), "Done.")
    with rig.session() as session:
        editing = ContextEditingMiddleware(edits=[ClearToolUsesEdit(trigger=1, keep=3)])
        middleware = [editing, CoachMiddleware(session, wait=LONG)]
        graph = create_agent(chat_model("chat"), [bash_tool(rig)], middleware=middleware)
        graph.invoke({"messages": f"{TASK} Never edit vendor/lib.c."})
    assert sum(step.compacted for step in rig.got.steps) == 27
    assert sum("was compacted" in asked.prompt for asked in rig.model.requests) == 0
