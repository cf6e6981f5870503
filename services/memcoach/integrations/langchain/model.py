"""A coached model call, and a chat model whose calls are all coached."""

from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from langchain_core.language_models import LanguageModelInput
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, convert_to_messages
from langchain_core.prompt_values import PromptValue
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.tools import BaseTool

from memcoach.integrations._conversation.requests import Request
from memcoach.integrations._conversation.runs import Json, RunTracker, with_reminders
from memcoach.integrations._conversation.tracker import Plan
from memcoach.integrations._conversation.vets import ReplyVet
from memcoach.integrations.langchain.messages import to_chat, to_tool

Model = Runnable[LanguageModelInput, Any]


class ModelCall:
    def __init__(
        self,
        tracker: RunTracker,
        messages: Sequence[BaseMessage],
        instructions: str | None,
        tools: Sequence[BaseTool | Json],
        vet: float | None,
    ) -> None:
        self._tools, self._vet = tools, vet
        self._tracker, self._messages, self._plan = tracker, messages, Plan()
        self._request = Request(map(to_chat, messages), instructions, map(to_tool, tools))

    def prepare(self, wait: float | None) -> None:
        self._plan = self._tracker.request(self._request, wait)

    async def aprepare(self, wait: float | None) -> None:
        self._plan = await self._tracker.arequest(self._request, wait)

    @contextmanager
    def attempt(self) -> Iterator[list[Any]]:
        """Gives the messages to send. Swallows a refusal of thinking, so that the loop retries."""
        strip_thinking = self._plan.strip_thinking
        messages = [
            *map(_without_thinking, self._messages[:strip_thinking]),
            *self._messages[strip_thinking:],
        ]
        try:
            yield with_reminders(messages, self._plan.reminders, HumanMessage)
        except Exception as error:
            if not self._tracker.should_resend(self._plan, error):
                raise

    def replied(self, messages: Iterable[object]) -> None:
        """With structured output, a model gives a value in place of its message."""
        self._tracker.reply(to_chat(each) for each in messages if isinstance(each, BaseMessage))

    @property
    def keeps_stream_back(self) -> bool:
        return bool(self._vet) and not self._tracker.muted

    def reply_vet(self, *, can_ask_again: bool = True) -> ReplyVet:
        """A `return_direct` tool's result ends the run, so it cannot carry an objection."""
        run = (tool for tool in self._tools if isinstance(tool, BaseTool))
        holdable = {tool.name for tool in run if not tool.return_direct}
        return ReplyVet(
            self._tracker, self._plan, self._vet, holdable=holdable, can_ask_again=can_ask_again
        )

    def streamed(self, chunks: Sequence[Any]) -> None:
        with self._tracker.guard():
            if chunks and isinstance(chunks[0], BaseMessage):
                self.replied([sum(chunks[1:], chunks[0])])


class CoachedModel(Model):
    """With `vet`, a stream's chunks are kept back until the whole reply has passed."""

    def __init__(
        self, model: Model, tracker: Callable[[], RunTracker], wait: float | None, vet: float | None
    ) -> None:
        self._model, self._tracker, self._wait, self._vet = model, tracker, wait, vet

    def invoke(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Any:
        call = self._call(input)
        call.prepare(self._wait)
        while True:
            with call.attempt() as messages:
                reply = self._model.invoke(messages, config, **kwargs)
                call.replied([reply])
                if not call.reply_vet().run():
                    return reply

    async def ainvoke(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Any:
        call = self._call(input)
        await call.aprepare(self._wait)
        while True:
            with call.attempt() as messages:
                reply = await self._model.ainvoke(messages, config, **kwargs)
                call.replied([reply])
                if not await call.reply_vet().arun():
                    return reply

    def stream(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Iterator[Any]:
        call = self._call(input)
        call.prepare(self._wait)
        while True:
            with call.attempt() as messages:
                chunks, keeps = [], call.keeps_stream_back
                for chunk in self._model.stream(messages, config, **kwargs):
                    chunks.append(chunk)
                    if not keeps:
                        yield chunk
                call.streamed(chunks)
                if not call.reply_vet(can_ask_again=keeps).run():
                    yield from chunks if keeps else ()
                    return

    async def astream(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AsyncIterator[Any]:
        call = self._call(input)
        await call.aprepare(self._wait)
        while True:
            with call.attempt() as messages:
                chunks, keeps = [], call.keeps_stream_back
                async for chunk in self._model.astream(messages, config, **kwargs):
                    chunks.append(chunk)
                    if not keeps:
                        yield chunk
                call.streamed(chunks)
                if not await call.reply_vet(can_ask_again=keeps).arun():
                    for chunk in chunks if keeps else ():
                        yield chunk
                    return

    def _call(self, given: LanguageModelInput) -> ModelCall:
        if isinstance(given, PromptValue):
            given = given.to_messages()
        messages = convert_to_messages([given] if isinstance(given, str) else given)
        tools = getattr(self._model, "kwargs", {}).get("tools", ())
        return ModelCall(self._tracker(), messages, None, tools, self._vet)


def _without_thinking(message: BaseMessage) -> BaseMessage:
    if not isinstance(message, AIMessage) or isinstance(message.content, str):
        return message
    kept = [block for block in message.content if not _is_thinking(block)]
    return message.model_copy(update={"content": kept})


def _is_thinking(block: str | Json) -> bool:
    return isinstance(block, dict) and block.get("type", "").endswith(("thinking", "reasoning"))
