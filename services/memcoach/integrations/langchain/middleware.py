"""The middleware, which also serves a LangGraph graph built by hand."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import ToolMessage
from langgraph.errors import GraphBubbleUp
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.runtime import get_runtime

from memcoach.client.session import Session
from memcoach.client.sync import SyncSession
from memcoach.integrations._conversation.options import check_vet
from memcoach.integrations._conversation.runs import RunTracker, tool_result
from memcoach.integrations.langchain.messages import to_chat
from memcoach.integrations.langchain.model import CoachedModel, Model, ModelCall

T = TypeVar("T")


class CoachMiddleware(AgentMiddleware[Any, Any]):
    """List it last, so that it sees each request as the model will.

    `session` is an open session, or a function that finds one in the run's `context`. Before each
    model call it waits up to `wait` seconds for the coach. With `hold`, a call that the coach warns
    of is held back once, and a consequential reply first waits up to `vet` seconds for the coach to
    read it.
    """

    def __init__(
        self,
        session: Session | SyncSession | Callable[[Any], Session | SyncSession],
        *,
        wait: float | None = 0,
        hold: bool = True,
        vet: float | None = None,
    ) -> None:
        check_vet(vet, hold=hold)
        self._wait, self._hold, self._vet = wait, hold, vet
        self._tracker: Callable[[], RunTracker]
        if callable(session):
            self._tracker = lambda: RunTracker.of(session(get_runtime().context), "langchain")
        else:
            tracker = RunTracker.of(session, "langchain")
            self._tracker = lambda: tracker

    def wrap_model(self, model: Model) -> Model:
        """For a graph built by hand: the chat model, with its tools bound already, coached."""
        return CoachedModel(model, self._tracker, self._wait, self._vet)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        call = self._call(request)
        call.prepare(self._wait)
        while True:
            with call.attempt() as messages:
                response = handler(request.override(messages=messages))
                call.replied(response.result)
                if not call.reply_vet().run():
                    return response

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        call = self._call(request)
        await call.aprepare(self._wait)
        while True:
            with call.attempt() as messages:
                response = await handler(request.override(messages=messages))
                call.replied(response.result)
                if not await call.reply_vet().arun():
                    return response

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], T]
    ) -> T | ToolMessage:
        with self._reporting_errors(request):
            return self._reported(self._held(request) or handler(request))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[T]]
    ) -> T | ToolMessage:
        with self._reporting_errors(request):
            return self._reported(self._held(request) or await handler(request))

    def _call(self, request: ModelRequest[Any]) -> ModelCall:
        return ModelCall(
            self._tracker(), request.messages, request.system_prompt, request.tools, self._vet
        )

    def _held(self, request: ToolCallRequest) -> ToolMessage | None:
        call = request.tool_call
        # The run ends on a `return_direct` tool's result, so no model would read the warning.
        if not self._hold or (request.tool and request.tool.return_direct):
            return None
        if warning := self._tracker().hold_call(call["id"], call["name"], call["args"]):
            return ToolMessage(warning, tool_call_id=call["id"], name=call["name"], status="error")
        return None

    def _reported(self, result: T) -> T:
        if isinstance(result, ToolMessage):
            self._tracker().result(to_chat(result))
        return result

    @contextmanager
    def _reporting_errors(self, request: ToolCallRequest) -> Iterator[None]:
        try:
            yield
        except GraphBubbleUp:
            raise
        except Exception as error:
            self._tracker().result(tool_result(request.tool_call["id"], repr(error), failed=True))
            raise
