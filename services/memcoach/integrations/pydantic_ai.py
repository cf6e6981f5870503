"""Coaches a Pydantic AI agent, as one of its capabilities."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

from memcoach.client.session import Session
from memcoach.client.sync import SyncSession
from memcoach.errors import missing_extra
from memcoach.integrations._conversation.options import check_vet
from memcoach.integrations._conversation.requests import Request
from memcoach.integrations._conversation.runs import (
    Json,
    RunTracker,
    tool_result,
    tool_use,
    unread_on_error,
)
from memcoach.integrations._conversation.tracker import Plan
from memcoach.integrations._conversation.vets import ReplyVet
from memcoach.wire.messages import Tool

try:
    from pydantic_ai import AgentRunResult, ModelRequestNode, RunContext, ToolDefinition
    from pydantic_ai import messages as m
    from pydantic_ai.capabilities import (
        AbstractCapability,
        CapabilityOrdering,
        WrapToolExecuteHandler,
    )
    from pydantic_ai.exceptions import RetryModelRequest, ToolFailed
    from pydantic_ai.models import ModelRequestContext
except ModuleNotFoundError as error:
    raise missing_extra("pydantic-ai", "Coaching a Pydantic AI agent") from error

__all__ = ["CoachCapability"]

_FAILED = ("failed", "retried", "denied")
# The framework's own records, and what it says anew in each request's instructions.
_BOOKKEEPING = ("-delta", "-baseline")


@dataclass
class CoachCapability(AbstractCapability[Any]):
    """Give it to an agent, or to one run of an agent that serves many sessions.

    Before each model call it waits up to `wait` seconds for the coach. With `hold`, a call that the
    coach warns of is held back once, and a consequential reply first waits up to `vet` seconds for
    the coach to read it.
    """

    session: Session | SyncSession
    _: KW_ONLY
    wait: float | None = 0
    hold: bool = True
    vet: float | None = None

    def __post_init__(self) -> None:
        check_vet(self.vet, hold=self.hold)
        self._tracker = RunTracker.of(self.session, "pydantic-ai")
        self._plan = Plan()

    @classmethod
    def get_serialization_name(cls) -> None:
        """An open session cannot come from an agent's spec."""

    def get_ordering(self) -> CapabilityOrdering:
        """After any capability that trims the history, to see the request as the model will."""
        return CapabilityOrdering(position="innermost")

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        with self._tracker.guard():
            messages = list(request_context.messages)
            chats = [(at, chat) for at, message in enumerate(messages) for chat in _chat(message)]
            given = request_context.model_request_parameters
            request = Request(
                [chat for _, chat in chats],
                [part.content for part in given.instruction_parts or ()],
                [Tool(tool.name, tool.description or "") for tool in given.function_tools],
            )
            plan = self._plan = await self._tracker.arequest(request, self.wait)
            for at, _ in chats[: plan.strip_thinking]:
                parts: Any = [part for part in messages[at].parts if part.part_kind != "thinking"]
                messages[at] = replace(messages[at], parts=parts)
            for reminder in plan.reminders:
                at, _ = chats[reminder.after]
                parts = [*messages[at].parts, m.UserPromptPart(reminder.text)]
                messages[at] = replace(messages[at], parts=parts)
            return replace(request_context, messages=messages)
        return request_context

    async def on_model_request_error(
        self, ctx: RunContext[Any], *, error: Exception, **_: Any
    ) -> m.ModelResponse:
        if self._tracker.should_resend(self._plan, error):
            raise RetryModelRequest from error
        raise error

    async def after_model_request(
        self,
        ctx: RunContext[Any],
        *,
        request_context: ModelRequestContext,
        response: m.ModelResponse,
    ) -> m.ModelResponse:
        with self._tracker.guard():
            self._tracker.reply(_chat(response))
        if self.vet and await self._reply_vet(request_context).arun():
            raise RetryModelRequest
        return response

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: m.ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: WrapToolExecuteHandler,
    ) -> Any:
        proposed = (call.tool_call_id, call.tool_name, call.args_as_dict())
        if self.hold and (warning := self._tracker.hold_call(*proposed)):
            # Unlike `ModelRetry`, this spends none of the tool's retries.
            raise ToolFailed(warning)
        return await handler(args)

    async def on_tool_execute_error(
        self, ctx: RunContext[Any], *, call: m.ToolCallPart, error: Exception, **_: Any
    ) -> Any:
        self._tracker.result(tool_result(call.tool_call_id, repr(error), failed=True))
        raise error

    async def before_node_run(self, ctx: RunContext[Any], *, node: Any) -> Any:
        """A usage limit may end the run before the request that carries these results."""
        if isinstance(node, ModelRequestNode):
            self._results(node.request)
        return node

    async def after_run(self, ctx: RunContext[Any], *, result: AgentRunResult[Any]) -> Any:
        """An output tool ends the run with no further request to carry these results."""
        self._results(*result.all_messages()[-1:])
        return result

    def _reply_vet(self, context: ModelRequestContext) -> ReplyVet:
        """`run_stream` hands its reply over as it comes, and takes no second attempt."""
        again = not context.streaming or getattr(context, "_stream_reattemptable", False)
        # Output tools and those that the application runs never reach `wrap_tool_execute`.
        tools = context.model_request_parameters.function_tools
        names = {tool.name for tool in tools if tool.kind != "external"}
        return ReplyVet(self._tracker, self._plan, self.vet, holdable=names, can_ask_again=again)

    def _results(self, *messages: m.ModelMessage) -> None:
        with self._tracker.guard():
            for chat in (chat for message in messages for chat in _chat(message)):
                if chat.get("role") == "tool":
                    self._tracker.result(chat)


def _chat(message: m.ModelMessage) -> Iterable[Json]:
    if isinstance(message, m.ModelResponse):
        return [{"role": "assistant", "content": list(map(_block, message.parts))}]
    return filter(None, map(_message, message.parts))


@unread_on_error
def _block(part: m.ModelResponsePart) -> Json:
    match part:
        case m.TextPart() | m.SpeechPart():
            return {"type": "text", "text": part.content}
        case m.BaseToolCallPart():
            return tool_use(part.tool_call_id, part.tool_name, part.args_as_dict())
        case m.BaseToolReturnPart():
            return {
                "type": "tool_result",
                "tool_use_id": part.tool_call_id,
                "content": part.model_response_str(wrap_if_error=False),
                "is_error": part.outcome in _FAILED or None,
            }
    return {"type": part.part_kind}


@unread_on_error
def _message(part: m.ModelRequestPart) -> Json | None:
    match part:
        case m.UserPromptPart(content=str()) | m.SpeechPart():
            return {"role": "user", "content": part.content}
        case m.UserPromptPart():
            items = [item for item in part.content if not isinstance(item, m.CachePoint)]
            return {"role": "user", "content": list(map(_user_text, items))}
        case m.ToolReturnPart():
            content = part.model_response_str(wrap_if_error=False)
            return tool_result(part.tool_call_id, content, failed=part.outcome in _FAILED)
        case m.RetryFeedbackPart():
            return {"role": "system", "content": part.model_response()}
        case m.SystemPromptPart() | m.CompactionPart():
            return {"role": "system", "content": part.content}
        case m.CapabilityPart():
            # A part that lasts for one request only is no part of the history.
            lasts = part.scope == "conversation"
            return {"role": "system", "content": getattr(part, "content", None)} if lasts else None
    return None if part.part_kind.endswith(_BOOKKEEPING) else {"type": part.part_kind}


def _user_text(item: m.UserContent) -> str:
    if isinstance(item, m.TextContent):
        return item.content
    return item if isinstance(item, str) else f"[{item.kind}]"
