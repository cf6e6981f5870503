"""The chat completions route, which every compatible server has."""

import logging
import re

import openai
from openai.types.chat import ChatCompletion

from memcoach.core.chat import Reply, Request, Usage
from memcoach.engine.models import chat_format
from memcoach.engine.models.base import json_call, reading
from memcoach.engine.models.usage import read_usage
from memcoach.settings import Settings

log = logging.getLogger(__name__)

_FAILURES = {"length": "model_truncated", "content_filter": "model_refused"}
# What lies between spaces and ASCII punctuation. Tokenizers give each at least one token.
_WORD = re.compile(r"[^\s!-/:-@\[-`{-~]+")
# Ollama cuts a prompt to its context or to half of it, give or take a few tokens.
_CONTEXT_STEP, _SLACK = 1024, 16


class ChatRoute:
    def __init__(self, client: openai.AsyncOpenAI, model: str, settings: Settings) -> None:
        self._client, self._model, self._settings = client, model, settings
        self._warned = False

    async def complete(self, request: Request) -> Reply:
        # OpenAI's newer models take only `max_completion_tokens`, and some local servers only
        # `max_tokens`.
        hosted = self._client.base_url.host.endswith((".openai.com", ".azure.com"))
        limit = self._settings.max_tokens
        completion = await self._client.chat.completions.create(
            model=self._model,
            max_completion_tokens=limit if hosted else openai.omit,
            max_tokens=openai.omit if hosted else limit,
            reasoning_effort=self._settings.effort or openai.omit,
            messages=chat_format.messages(request),
            tools=chat_format.tools(request),
            parallel_tool_calls=True,
        )
        with reading("a chat completion"):
            reply = _reply(completion, _usage(completion.usage, request, limit))
        return self._unless_cut(request, reply) if reply.usage else reply

    def _unless_cut(self, request: Request, reply: Reply) -> Reply:
        """A server that cuts a prompt silently shows it only by counting too few tokens. So do
        servers that leave cached tokens out, but theirs is rarely the size of a context."""
        (used,) = reply.usage
        tokens = used.input + used.cache_read + used.cache_write
        texts = (request.system, request.prompt, *(tool.description for tool in request.tools))
        words = sum(len(_WORD.findall(text)) for text in texts)
        if tokens >= words:
            return reply
        detail = (
            f"The server read only {tokens:,} tokens of a prompt of {words:,} words. Give the model"
            " a longer context, as with OLLAMA_CONTEXT_LENGTH."
        )
        if tokens > _SLACK and (tokens + _SLACK) % _CONTEXT_STEP <= 2 * _SLACK:
            return Reply((), reply.usage, "model_context", detail)
        if not self._warned:
            self._warned = True
            log.warning("Prompts to %s may be cut. %s", self._model, detail)
        return reply


def _usage(used: object, request: Request, max_tokens: int) -> tuple[Usage, ...]:
    details = getattr(used, "prompt_tokens_details", None)
    return read_usage(
        request,
        max_tokens,
        input=getattr(used, "prompt_tokens", None),
        output=getattr(used, "completion_tokens", None),
        cache_read=getattr(details, "cached_tokens", None),
        # LiteLLM gives Claude's cache writes under Anthropic's name.
        cache_write=getattr(details, "cache_write_tokens", None)
        or getattr(used, "cache_creation_input_tokens", None),
        input_has_cached=True,
    )


def _reply(completion: ChatCompletion, usage: tuple[Usage, ...]) -> Reply:
    choice = completion.choices[0]
    if cause := "model_refused" if choice.message.refusal else _FAILURES.get(choice.finish_reason):
        return Reply((), usage, cause, f"The model stopped with {choice.finish_reason}.")
    calls = (
        json_call(call.function.name, call.function.arguments)
        for call in choice.message.tool_calls or ()
        if call.type != "custom"
    )
    return Reply(tuple(calls), usage)
