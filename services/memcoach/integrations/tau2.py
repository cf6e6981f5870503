"""tau2-bench's own agent with a coach. After `register()`, tau2-bench knows it as `memcoach`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, ExitStack, contextmanager
from functools import partial
from itertools import pairwise
from typing import Any, TypeVar

from anyio.from_thread import BlockingPortal, start_blocking_portal

from memcoach.client.values import Call
from memcoach.integrations._benchmark import WAIT, Coaching, Options, coach_trial, require
from memcoach.wire.labels import HELD_TOO, is_warning, wrap_objection, wrap_warning
from memcoach.wire.messages import Tool
from memcoach.wire.subjects import DEFAULT_TENANT

require("tau2")

from tau2.agent.llm_agent import LLMAgent, LLMAgentState  # noqa: E402
from tau2.data_model.message import (  # noqa: E402
    AssistantMessage,
    Message,
    MultiToolMessage,
    ToolMessage,
    UserMessage,
)
from tau2.environment.toolkit import MUTATES_STATE_ATTR  # noqa: E402
from tau2.registry import registry  # noqa: E402

__all__ = ["register"]

# tau2-bench's limit on steps does not count held replies, so a turn has a limit of its own.
_MOST_HOLDS, _MOST_HOLDS_WITH_VETS = 1, 3

T = TypeVar("T")


def register(
    *,
    model: str | None = None,
    policy: str | None = None,
    url: str | None = None,
    tenant: str = DEFAULT_TENANT,
    wait: float = WAIT,
    vet: float | None = None,
    scope: str | None = None,
    labels: Mapping[str, object] | None = None,
) -> None:
    """Adds the agent `memcoach` to tau2-bench's registry. Call it once, before a run."""
    options = Options(model, policy, url, tenant, wait, vet, scope, labels).checked()

    # tau2-bench also passes the task, which holds the ground truth. It goes no further.
    def create(tools: list[Any], domain_policy: str, **given: Any) -> _CoachedAgent:
        return _CoachedAgent(options, tools, domain_policy, given["llm"], given["llm_args"])

    registry.register_agent_factory(create, "memcoach")


class _CoachedAgent(LLMAgent):  # type: ignore[misc]
    """Reminders stay in the agent's own history. The simulated user and the grader see none."""

    def __init__(self, options: Options, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._options, self._open = options, ExitStack()
        self._coaching: Coaching | None = None

    def generate_next_message(
        self, message: Message, state: LLMAgentState
    ) -> tuple[AssistantMessage, LLMAgentState]:
        arrived = message.tool_messages if isinstance(message, MultiToolMessage) else [message]
        if self._coaching is None:
            coaching = self._coaching = self._begin([*state.messages, *arrived])
        else:
            coaching = self._coaching
            self._report_step(coaching, state.messages[-1], arrived)
        reply = self._reply(coaching, arrived, state)

        for _ in range(_MOST_HOLDS_WITH_VETS if self._options.vet else _MOST_HOLDS):
            if not (warnings := self._portal.call(coaching.warnings, reply.content, _calls(reply))):
                break
            held, answers = reply, _held_results(reply, warnings)
            self._report_step(coaching, held, answers)
            if None in warnings:
                answers = [UserMessage(role="user", content=wrap_objection(warnings[None]))]
            reply = self._reply(coaching, answers, state)
            if held.cost and reply.cost is not None:
                reply.cost += held.cost
        # A simulation has no field for an agent's notes, but its messages have.
        reply.raw_data = {**(reply.raw_data or {}), "memcoach": coaching.report()}
        return reply, state

    def stop(self, message: Message | None = None, state: LLMAgentState | None = None) -> None:
        self._open.close()

    def _begin(self, history: Sequence[Message]) -> Coaching:
        """The user's first words are the task. A few tasks open in mid-conversation."""
        first = next((i for i, message in enumerate(history) if message.role == "user"), 0)
        tools = [
            Tool(tool.name, tool.short_desc, getattr(tool._func, MUTATES_STATE_ATTR, None))
            for tool in self.tools
        ]
        trial = coach_trial(
            self._options, "tau2", history[first].content, self.system_prompt, tools
        )
        self._portal = self._open.enter_context(start_blocking_portal())
        coaching = self._open.enter_context(_entered(self._portal, trial))
        replies = [i for i in range(first, len(history)) if history[i].role == "assistant"]
        for start, end in pairwise([*replies, len(history)]):
            self._report_step(coaching, history[start], history[start + 1 : end])
        return coaching

    def _report_step(
        self, coaching: Coaching, reply: AssistantMessage, arrived: Sequence[Message]
    ) -> None:
        results = [message for message in arrived if message.role == "tool"]
        calls = [
            Call(call.tool, call.arguments, id=call.id, held=True)
            if is_warning(result.content or "")
            else Call(call.tool, call.arguments, result.content, failed=result.error, id=call.id)
            for call, result in zip(_calls(reply), results, strict=False)
        ]
        user = "\n\n".join(message.content or "" for message in arrived if message.role == "user")
        self._portal.call(
            partial(coaching.session.step, agent=reply.content, calls=calls, user=user)
        )

    def _reply(
        self, coaching: Coaching, arrived: Sequence[Message], state: LLMAgentState
    ) -> AssistantMessage:
        *earlier, last = arrived
        if reminder := self._portal.call(coaching.reminder):
            if last.role == "user":
                # A copy, as the message itself is in the record that is graded.
                last = last.model_copy(update={"content": f"{last.content}\n\n{reminder}"})
            else:
                earlier, last = list(arrived), UserMessage(role="user", content=reminder)
        state.messages.extend(earlier)
        reply, _ = super().generate_next_message(last, state)
        return reply


def _calls(reply: AssistantMessage) -> list[Call]:
    return [Call(call.name, call.arguments, id=call.id or None) for call in reply.tool_calls or ()]


def _held_results(reply: AssistantMessage, warnings: dict[int | None, str]) -> list[Message]:
    return [
        ToolMessage(id=call.id, role="tool", content=wrap_warning(warnings.get(index, HELD_TOO)))
        for index, call in enumerate(reply.tool_calls or ())
    ]


@contextmanager
def _entered(portal: BlockingPortal, manager: AbstractAsyncContextManager[T]) -> Iterator[T]:
    """The agent's own exception, Ctrl-C above all, must not be thrown into the loop's thread."""
    wrapped = portal.wrap_async_context_manager(manager)
    value = wrapped.__enter__()
    try:
        yield value
    finally:
        wrapped.__exit__(None, None, None)
