"""Coaches a run of the OpenAI Agents SDK, across its handoffs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from inspect import isawaitable
from itertools import dropwhile
from typing import Any, TypedDict

from memcoach.client.session import Session
from memcoach.client.sync import SyncSession
from memcoach.errors import missing_extra
from memcoach.integrations._conversation.options import check_vet
from memcoach.integrations._conversation.requests import Request
from memcoach.integrations._conversation.runs import RunTracker, with_reminders
from memcoach.integrations._conversation.tracker import Plan
from memcoach.integrations._conversation.vets import ReplyVet
from memcoach.wire.messages import Tool

try:
    import agents
    from agents import tool as sdk_tools
    from agents.mcp import MCPServer
    from agents.run_config import CallModelData, CallModelInputFilter, ModelInputData
    from agents.tool_context import ToolContext
except ModuleNotFoundError as error:
    raise missing_extra("openai-agents", "Coaching an OpenAI Agents run") from error

__all__ = ["coached"]

_Agent = agents.Agent[Any]


class _RunOptions(TypedDict):
    hooks: agents.RunHooks[Any]
    run_config: agents.RunConfig


def coached(
    session: Session | SyncSession,
    *,
    wait: float | None = 0,
    hold: bool = True,
    vet: float | None = None,
    hooks: agents.RunHooks[Any] | None = None,
    run_config: agents.RunConfig | dict[str, Any] | None = None,
) -> _RunOptions:
    """The arguments that coach a run: `Runner.run(agent, task, **coached(session))`.

    Before each model call it waits up to `wait` seconds for the coach. With `hold`, a call that the
    coach warns of is held back once, and a consequential one first waits up to `vet` seconds for
    the coach to read it. Your own `hooks` and `run_config` go here, and keep working.
    """
    check_vet(vet, hold=hold)
    given = run_config or {}
    config = agents.RunConfig(**given) if isinstance(given, dict) else given
    tracker = RunTracker.of(session, "openai-agents")
    run = _Run(tracker, wait, hold, vet, hooks or agents.RunHooks(), config.call_model_input_filter)
    return {"hooks": run, "run_config": replace(config, call_model_input_filter=run)}


class _Run(agents.RunHooks[Any]):
    """Both the run's hooks and its input filter. Each also calls the user's own."""

    def __init__(
        self,
        tracker: RunTracker,
        wait: float | None,
        hold: bool,
        vet: float | None,
        hooks: agents.RunHooks[Any],
        filter: CallModelInputFilter | None,
    ) -> None:
        self.tracker, self._wait, self._hold, self._vet = tracker, wait, hold, vet
        self._plan = Plan()
        self._hooks, self._filter = hooks, filter
        # An agent used as a tool inherits the filter but not the hooks, and is left alone.
        self.agent: _Agent | None = None
        for name in ("on_agent_end", "on_handoff", "on_llm_start", "on_tool_start"):
            setattr(self, name, getattr(hooks, name))

    async def __call__(self, data: CallModelData[Any]) -> ModelInputData:
        filtered = self._filter(data) if self._filter else data.model_data
        given = await filtered if isawaitable(filtered) else filtered
        with self.tracker.guard():
            if data.agent is self.agent:
                tools, continues = _tools(data.agent), _continued_history(given.input)
                request = Request(map(_typed, given.input), given.instructions, tools, continues)
                plan = self._plan = await self.tracker.arequest(request, self._wait)
                if any(map(_is_thinking, given.input)):
                    self.tracker.drop_thinking_if_new(plan)
                # Thinking items at the very end of the stripped part belong to the next reply, and
                # stay.
                earlier = dropwhile(_is_thinking, reversed(given.input[: plan.strip_thinking]))
                stale = {id(item) for item in earlier if _is_thinking(item)}
                edited = with_reminders(given.input, plan.reminders, _user)
                return replace(given, input=[item for item in edited if id(item) not in stale])
        return given

    async def on_agent_start(self, context: agents.AgentHookContext[Any], agent: _Agent) -> None:
        self.agent = agent
        await self._hooks.on_agent_start(context, agent)
        with self.tracker.guard():
            _add_tool_hooks(agent)

    async def on_llm_end(
        self, context: agents.RunContextWrapper[Any], agent: _Agent, response: agents.ModelResponse
    ) -> None:
        self.tracker.reply(response.output)
        with self.tracker.guard():
            await self._vet_reply(agent, response)
        await self._hooks.on_llm_end(context, agent, response)

    async def on_tool_end(
        self,
        context: agents.RunContextWrapper[Any],
        agent: _Agent,
        tool: agents.Tool,
        result: object,
    ) -> None:
        with self.tracker.guard():
            if isinstance(context, ToolContext) and context.tool_call:
                self.tracker.result(
                    agents.ItemHelpers.tool_call_output_item(context.tool_call, result)
                )
                if isinstance(result, str) and result in _default_errors(context, tool):
                    self.tracker.fail(context.tool_call_id)
        await self._hooks.on_tool_end(context, agent, tool, result)

    def warning(self, call: ToolContext[Any], agent: _Agent) -> str | None:
        # A run that resumes after an approval calls its tools before any agent has started.
        inner = self.agent is not None and agent is not self.agent
        if not self._hold or inner or _may_end_on(agent, call.tool_name):
            return None
        return self.tracker.hold_call(call.tool_call_id, call.tool_name, call.tool_arguments)

    async def _vet_reply(self, agent: _Agent, response: agents.ModelResponse) -> None:
        """No hook can have the model asked again, so only what the guardrail sees can be held."""
        if self._vet:
            called = {item.name for item in response.output if item.type == "function_call"}
            guarded = {name for name in called - _handoffs(agent) if not _may_end_on(agent, name)}
            await ReplyVet(
                self.tracker, self._plan, self._vet, holdable=guarded, can_ask_again=False
            ).arun()


def _run_of(context: object) -> _Run | None:
    config = context.run_config if isinstance(context, ToolContext) else None
    run = config.call_model_input_filter if config else None
    return run if isinstance(run, _Run) else None


@agents.tool_input_guardrail(name="memcoach")
def _guardrail(data: agents.ToolInputGuardrailData) -> agents.ToolGuardrailFunctionOutput:
    """Holds a call that the coach warns of. Allowing one skips no approval, as the SDK asks for
    that separately."""
    run = _run_of(data.context)
    if run and (warning := run.warning(data.context, data.agent)):
        return agents.ToolGuardrailFunctionOutput.reject_content(warning)
    return agents.ToolGuardrailFunctionOutput.allow()


@dataclass
class _ErrorFunction:
    """Wraps a tool's own error function to note the failure, which would look like a result."""

    describe: Callable[[Any, Exception], Any]

    def __call__(self, context: Any, error: Exception) -> Any:
        if run := _run_of(context):
            run.tracker.fail(context.tool_call_id)
        return self.describe(context, error)


@dataclass
class _McpExtractor:
    """Notes an MCP call's failure. No other hook is shown the result's error flag."""

    extract: Callable[[Any], Any] | None

    def __call__(self, result: Any) -> Any:
        if result.is_error and (run := _run_of(result.run_context)):
            run.tracker.fail(result.run_context.tool_call_id)
        return self.extract(result) if self.extract else None


def _add_tool_hooks(agent: _Agent) -> None:
    """Adds our guardrail and error hooks to each tool, as the SDK takes none for a whole run.

    They do nothing in a run that has no coach.
    """
    functions = [tool for tool in agent.tools if isinstance(tool, agents.FunctionTool)]
    owners: list[agents.FunctionTool | MCPServer] = [*functions, *agent.mcp_servers]
    for owner in owners:
        if _guardrail not in (guardrails := owner.tool_input_guardrails or []):
            owner.tool_input_guardrails = [*guardrails, _guardrail]
    for server in agent.mcp_servers:
        if not isinstance(server.custom_data_extractor, _McpExtractor):
            server.custom_data_extractor = _McpExtractor(server.custom_data_extractor)
    for tool in functions:
        for name in ("_failure_error_function", "timeout_error_function"):
            describe = getattr(tool, name)
            is_default = describe in (None, agents.default_tool_error_function)
            if not (is_default or isinstance(describe, _ErrorFunction)):
                setattr(tool, name, _ErrorFunction(describe))


def _default_errors(context: ToolContext[Any], tool: agents.Tool) -> Iterator[str]:
    yield agents.default_tool_error_function(context, Exception())
    if seconds := getattr(tool, "timeout_seconds", None):
        yield sdk_tools.default_tool_timeout_error_message(
            tool_name=tool.name, timeout_seconds=seconds
        )


def _may_end_on(agent: _Agent, tool: str) -> bool:
    """Whether this tool's result may end the run. No model would then read a warning."""
    behaviour = agent.tool_use_behavior
    if isinstance(behaviour, dict):
        return tool in behaviour["stop_at_tool_names"]
    return behaviour != "run_llm_again"


def _handoffs(agent: _Agent) -> set[str]:
    return {
        to.tool_name if isinstance(to, agents.Handoff) else agents.Handoff.default_tool_name(to)
        for to in agent.handoffs
    }


def _tools(agent: _Agent) -> list[Tool]:
    """The agent's tools, or none if some are unknown: cues are armed only on listed tools, so a
    partial list is worse than none."""
    if agent.handoffs or agent.mcp_servers:
        return []
    return [Tool(tool.name, getattr(tool, "description", "")) for tool in agent.tools]


def _continued_history(items: list[Any]) -> str:
    """A name for the history that the server keeps, or empty if it keeps none.

    Such a request opens with a result whose call is not in it. That call's id is the name.
    """
    first = items[0] if items else {}
    return str(first.get("call_id")) if first.get("type", "").endswith("_call_output") else ""


def _is_thinking(item: Any) -> bool:
    """Whether this is Claude's reasoning, the only kind that is bound to the history before it."""
    model = (item.get("provider_data") or {}).get("model", "")
    return item.get("type") == "reasoning" and "claude" in model.lower()


def _typed(item: Any) -> Any:
    """The SDK leaves out a message's type at will, and without it the message reads as chat."""
    return {"type": "message", **item} if "role" in item else item


def _user(text: str) -> Any:
    return {"role": "user", "content": text}
