"""Any server with OpenAI's chat completions route: vLLM, llama.cpp, Ollama, or OpenAI itself."""

import json
import os
import re

import openai
from openai.types.chat import ChatCompletion

from memcoach.core.chat import Reply, Request, ToolCall, Usage
from memcoach.engine.models import chat_format
from memcoach.engine.models.base import ModelError, connection_error, status_error
from memcoach.errors import ConfigError
from memcoach.settings import Settings

_FAILURES = {"length": "model_truncated", "content_filter": "model_refused"}
# transformers and llama.cpp answer a malformed tool call with an HTTP error, which is no outage.
_UNPARSED = re.compile("could not parse region as JSON|Failed to parse input at pos")


class OpenAICompatible:
    def __init__(self, model: str, settings: Settings) -> None:
        self.name = f"openai:{model}"
        self._model, self._settings = model, settings
        key, url = os.environ.get("OPENAI_API_KEY"), os.environ.get("OPENAI_BASE_URL")
        if not (key or url):
            raise ConfigError(
                f"The model {self.name} needs OPENAI_BASE_URL for a server of your own,"
                " or OPENAI_API_KEY."
            )
        self._client = openai.AsyncOpenAI(
            # Local servers need no key, but the SDK insists on one.
            api_key=key or "unused",
            max_retries=0,
            timeout=settings.model_deadline + 1,
            http_client=openai.DefaultAioHttpClient(),
        )

    async def complete(self, request: Request) -> Reply:
        # OpenAI's newer models take only `max_completion_tokens`, and some local servers only
        # `max_tokens`.
        hosted = self._client.base_url.host.endswith((".openai.com", ".azure.com"))
        limit = self._settings.max_tokens
        try:
            completion = await self._client.chat.completions.create(
                model=self._model,
                max_completion_tokens=limit if hosted else openai.omit,
                max_tokens=openai.omit if hosted else limit,
                reasoning_effort=self._settings.effort or openai.omit,
                messages=chat_format.messages(request),
                tools=chat_format.tools(request),
                parallel_tool_calls=True,
            )
        except openai.APIStatusError as error:
            raise _model_error(error) from error
        except openai.APIConnectionError as error:
            raise connection_error(error) from error
        try:
            return _reply(completion)
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            detail = "The answer is not a chat completion."
            raise ModelError("model_invalid", detail, maybe_billed=True) from error

    async def aclose(self) -> None:
        await self._client.close()


def _model_error(error: openai.APIStatusError) -> ModelError:
    # Servers built on FastAPI give their reason as `detail`, which the SDK's message leaves out.
    given = error.body.get("detail") if isinstance(error.body, dict) else None
    detail = given if isinstance(given, str) else error.message
    if _UNPARSED.search(detail):
        detail = "The server could not parse the model's tool call."
        return ModelError("model_invalid", detail, maybe_billed=True)
    if "but the model takes at most" in detail:
        return ModelError("model_context", detail)
    out_of_quota = error.code == "insufficient_quota"
    return status_error(
        error.status_code, error.response.headers, detail, out_of_quota=out_of_quota
    )


def _reply(completion: ChatCompletion) -> Reply:
    choice = completion.choices[0]
    usage: tuple[Usage, ...] = ()
    if used := completion.usage:
        cached = int(getattr(used.prompt_tokens_details, "cached_tokens", 0) or 0)
        usage = (Usage(int(used.prompt_tokens) - cached, int(used.completion_tokens), cached),)
    if cause := "model_refused" if choice.message.refusal else _FAILURES.get(choice.finish_reason):
        return Reply((), usage, cause, f"The model stopped with {choice.finish_reason}.")
    calls = (
        ToolCall(str(call.function.name), _arguments(call.function.arguments))
        for call in choice.message.tool_calls or ()
        if call.type != "custom"
    )
    return Reply(tuple(calls), usage)


def _arguments(text: str) -> object:
    """Arguments that are not JSON stay as they are, for the core to record and refuse."""
    try:
        return json.loads(text or "{}")
    except (ValueError, TypeError, RecursionError):
        return text
