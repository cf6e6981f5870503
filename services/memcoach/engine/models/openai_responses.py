"""The Responses route. Each request stands alone, so OpenAI is told to store none."""

import re

import openai
from openai.types.responses import Response, ResponseInputParam, ResponseInputTextParam

from memcoach.core.chat import Reply, Request, Usage
from memcoach.engine.models.base import ModelError, json_call, reading
from memcoach.engine.models.usage import read_usage
from memcoach.settings import Settings

# By the reason of an incomplete response, or the code of a failed one.
_FAILURES = {
    "max_output_tokens": "model_truncated",
    "reasoning_deadline_exceeded": "model_truncated",
    "context_length_exceeded": "model_context",
    "content_filter": "model_refused",
    "invalid_prompt": "model_refused",
    "bio_policy": "model_refused",
    "misalignment_policy_violation": "model_refused",
}
_VERSION = re.compile(r"gpt-(\d)(?:\.(\d+))?\b")


class ResponsesRoute:
    def __init__(self, client: openai.AsyncOpenAI, model: str, settings: Settings) -> None:
        self._client, self._model, self._settings = client, model, settings
        # From 5.6 on, a prompt without breakpoints is all written to the cache, at a surcharge,
        # and never read. Earlier models cache by themselves, and refuse breakpoints.
        version = _VERSION.match(model)
        self._breakpoints = bool(version and tuple(map(int, version.groups("0"))) >= (5, 6))

    async def complete(self, request: Request) -> Reply:
        effort, limit = self._settings.effort, self._settings.max_tokens
        response = await self._client.responses.create(
            model=self._model,
            store=False,
            max_output_tokens=limit,
            reasoning={"effort": effort} if effort else openai.omit,
            prompt_cache_options={"mode": "explicit"} if self._breakpoints else openai.omit,
            input=self._input(request),
            tools=[
                {
                    "type": "function",
                    "name": tool.name,
                    "description": tool.description,
                    "parameters": tool.schema,
                    # A strict schema would make every optional argument required.
                    "strict": False,
                }
                for tool in request.tools
            ],
        )
        with reading("a Responses API response"):
            return _reply(response, _usage(response.usage, request, limit))

    def _input(self, request: Request) -> ResponseInputParam:
        """Every part up to the last cached block gets a breakpoint, as OpenAI finds an earlier
        request's prefix only where this request has one too."""
        parts: list[ResponseInputTextParam] = [
            {"type": "input_text", "text": text}
            for text in (request.system, *(block.text for block in request.blocks))
        ]
        cached = [index for index, block in enumerate(request.blocks, 1) if block.cache]
        if self._breakpoints and cached:
            for part in parts[: cached[-1] + 1]:
                part["prompt_cache_breakpoint"] = {"mode": "explicit"}
        return [
            {"role": "developer", "content": [parts[0]]},
            {"role": "user", "content": [*parts[1:]]},
        ]


def _usage(used: object, request: Request, max_tokens: int) -> tuple[Usage, ...]:
    details = getattr(used, "input_tokens_details", None)
    return read_usage(
        request,
        max_tokens,
        input=getattr(used, "input_tokens", None),
        output=getattr(used, "output_tokens", None),
        cache_read=getattr(details, "cached_tokens", None),
        cache_write=getattr(details, "cache_write_tokens", None),
        input_has_cached=True,
    )


def _reply(response: Response, usage: tuple[Usage, ...]) -> Reply:
    if error := response.error:
        detail = f"The response failed with {error.code}: {error.message}"
        if error.code not in _FAILURES:
            raise ModelError("model_error", detail, retry=True, maybe_billed=True)
        return Reply((), usage, _FAILURES[error.code], detail)
    if response.status != "completed":
        reason = str(getattr(response.incomplete_details, "reason", response.status))
        cause = _FAILURES.get(reason, "model_invalid")
        return Reply((), usage, cause, f"The model stopped with {reason}.")
    messages = (item for item in response.output if item.type == "message")
    if any(part.type == "refusal" for message in messages for part in message.content):
        return Reply((), usage, "model_refused", "The model refused.")
    calls = (json_call(i.name, i.arguments) for i in response.output if i.type == "function_call")
    return Reply(tuple(calls), usage)
