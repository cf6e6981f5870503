"""Claude, through the `anthropic` SDK. Retries are left to the caller, who owns the deadline."""

import anthropic
from anthropic.types import Message, TextBlockParam

from memcoach.core.chat import Reply, Request, ToolCall, Usage
from memcoach.engine.models.base import ModelError, connection_error, status_error
from memcoach.errors import ConfigError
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
    def __init__(self, model: str, settings: Settings) -> None:
        self.name = f"anthropic:{model}"
        self._model, self._settings = model, settings
        self._client = anthropic.AsyncAnthropic(
            max_retries=0,
            timeout=settings.model_deadline + 1,
            http_client=anthropic.DefaultAioHttpClient(),
        )
        if not (self._client.api_key or self._client.auth_token or self._client.credentials):
            raise ConfigError(f"The model {self.name} needs a key. Set ANTHROPIC_API_KEY.")

    async def complete(self, request: Request) -> Reply:
        cached = any(block.cache for block in request.blocks)
        effort = self._settings.effort
        try:
            message = await self._client.messages.create(
                model=self._model,
                max_tokens=self._settings.max_tokens,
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
                output_config={"effort": effort} if effort else anthropic.omit,
            )
        except anthropic.APIStatusError as error:
            headers = error.response.headers
            out_of_quota = error.status_code == 429 and "retry-after" not in headers
            raise status_error(
                error.status_code, headers, error.message, out_of_quota=out_of_quota
            ) from error
        except anthropic.APIConnectionError as error:
            raise connection_error(error) from error
        try:
            return _reply(message)
        except (AttributeError, TypeError, ValueError) as error:
            detail = "The answer is not a Messages API response."
            raise ModelError("model_invalid", detail, maybe_billed=True) from error

    async def aclose(self) -> None:
        await self._client.close()


def _text(text: str, cache: bool) -> TextBlockParam:
    block: TextBlockParam = {"type": "text", "text": text}
    if cache:
        block["cache_control"] = {"type": "ephemeral"}
    return block


def _reply(message: Message) -> Reply:
    used = message.usage
    usage = Usage(
        int(used.input_tokens),
        int(used.output_tokens),
        int(used.cache_read_input_tokens or 0),
        int(used.cache_creation_input_tokens or 0),
    )
    if message.stop_reason not in _COMPLETE:
        cause = _FAILURES.get(str(message.stop_reason), "model_invalid")
        return Reply((), (usage,), cause, f"The model stopped with {message.stop_reason}.")
    calls = (ToolCall(str(b.name), b.input) for b in message.content if b.type == "tool_use")
    return Reply(tuple(calls), (usage,))
