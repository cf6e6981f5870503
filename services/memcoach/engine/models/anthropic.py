"""Claude, through the `anthropic` SDK. Retries are left to the caller, who owns the deadline."""

import anthropic
from anthropic.types import Message, TextBlockParam

from memcoach.core.chat import Reply, Request, ToolCall, Usage
from memcoach.engine.models.anthropic_clients import open_platform
from memcoach.engine.models.base import ModelError, connection_error, reading, status_error
from memcoach.engine.models.usage import read_usage
from memcoach.settings import Settings

# After any of these stop reasons a tool call may be cut short or unchecked, so none is run.
_FAILURES = {
    "max_tokens": "model_truncated",
    "refusal": "model_refused",
    "model_context_window_exceeded": "model_context",
    "schema_enforcement_failed": "model_invalid",
    # Only server-side tools should pause a turn, and we offer none. The caller tries again.
    "pause_turn": "model_paused",
}
_COMPLETE = ("end_turn", "tool_use", "stop_sequence")


class Claude:
    def __init__(
        self, provider: str, model: str, settings: Settings, url: str | None, key: str | None
    ) -> None:
        self.name = f"{provider}:{model}"
        assert settings.effort != "none", "`check_model` refuses it"
        self._model, self._effort, self._max_tokens = model, settings.effort, settings.max_tokens
        self._client, self._credential_errors = open_platform(provider, model, settings, url, key)

    async def complete(self, request: Request) -> Reply:
        cached = any(block.cache for block in request.blocks)
        try:
            message = await self._client.messages.create(
                model=self._model,
                max_tokens=self._max_tokens,
                system=[_text(request.system, cached)],
                tools=[
                    {
                        "name": tool.name,
                        "description": tool.description,
                        "input_schema": tool.schema,
                    }
                    for tool in request.tools
                ],
                messages=[
                    {"role": "user", "content": [_text(b.text, b.cache) for b in request.blocks]}
                ],
                output_config={"effort": self._effort} if self._effort else anthropic.omit,
            )
        except anthropic.APIStatusError as error:
            capped = (error.error_code or "").endswith("spend_limit_reached")
            raise status_error(
                error.status_code, error.response.headers, error.message, out_of_quota=capped
            ) from error
        except anthropic.APIConnectionError as error:
            raise connection_error(error) from error
        except self._credential_errors as error:
            raise ModelError("model_error", f"No usable credentials: {error}") from error
        with reading("a Messages API response"):
            return _reply(message, _usage(message.usage, request, self._max_tokens))

    async def aclose(self) -> None:
        await self._client.close()


def _text(text: str, cache: bool) -> TextBlockParam:
    block: TextBlockParam = {"type": "text", "text": text}
    if cache:
        block["cache_control"] = {"type": "ephemeral"}
    return block


def _usage(used: object, request: Request, max_tokens: int) -> tuple[Usage, ...]:
    return read_usage(
        request,
        max_tokens,
        input=getattr(used, "input_tokens", None),
        output=getattr(used, "output_tokens", None),
        cache_read=getattr(used, "cache_read_input_tokens", None),
        cache_write=getattr(used, "cache_creation_input_tokens", None),
        input_has_cached=False,
    )


def _reply(message: Message, usage: tuple[Usage, ...]) -> Reply:
    if message.stop_reason not in _COMPLETE:
        cause = _FAILURES.get(str(message.stop_reason), "model_invalid")
        return Reply((), usage, cause, f"The model stopped with {message.stop_reason}.")
    calls = (ToolCall(str(b.name), b.input) for b in message.content if b.type == "tool_use")
    return Reply(tuple(calls), usage)
