"""OpenAI and compatible servers, such as vLLM, llama.cpp and Ollama, through the `openai` SDK."""

import os
import re

import openai

from memcoach.core.chat import Reply, Request
from memcoach.engine.models.base import ModelError, connection_error, status_error
from memcoach.engine.models.openai_chat import ChatRoute
from memcoach.engine.models.openai_responses import ResponsesRoute
from memcoach.errors import ConfigError
from memcoach.settings import Settings

# How the type or the code of an error ends when a quota or a spend limit is used up.
_OUT_OF_QUOTA = (
    "insufficient_quota", "credit_balance_exhausted", "spend_limit_exceeded",
    "usage_limit_exceeded",
)  # fmt: skip
# OpenAI's code for an overflow, and llama.cpp's type.
_OVERFLOW = {"context_length_exceeded", "exceed_context_size_error"}
# transformers and llama.cpp answer a malformed tool call with an HTTP error, which is no outage.
_UNPARSED = re.compile("could not parse region as JSON|Failed to parse input at pos")


def default_api(host: str) -> str:
    """OpenAI's current models take tools only as Responses, which few other servers have."""
    return "responses" if host.endswith(".openai.com") else "chat"


class OpenAICompatible:
    def __init__(self, model: str, settings: Settings, url: str | None, key: str | None) -> None:
        self.name = f"openai:{model}"
        key, url = key or os.environ.get("OPENAI_API_KEY"), url or os.environ.get("OPENAI_BASE_URL")
        if not (key or url):
            raise ConfigError(
                f"The model {self.name} needs OPENAI_BASE_URL for a server of your own,"
                " or OPENAI_API_KEY."
            )
        self._client = openai.AsyncOpenAI(
            # Local servers need no key, but the SDK insists on one.
            api_key=key or "unused",
            base_url=url,
            max_retries=0,
            timeout=settings.model_deadline + 1,
            http_client=openai.DefaultAioHttpClient(),
        )
        api = settings.openai_api or default_api(self._client.base_url.host)
        route = ResponsesRoute if api == "responses" else ChatRoute
        self._route = route(self._client, model, settings)

    async def complete(self, request: Request) -> Reply:
        try:
            return await self._route.complete(request)
        except openai.APIStatusError as error:
            raise _model_error(error) from error
        except openai.APIConnectionError as error:
            raise connection_error(error) from error

    async def aclose(self) -> None:
        await self._client.close()


def _model_error(error: openai.APIStatusError) -> ModelError:
    # Servers built on FastAPI give their reason as `detail`, which the SDK's message leaves out.
    given = error.body.get("detail") if isinstance(error.body, dict) else None
    detail = given if isinstance(given, str) else error.message
    if _UNPARSED.search(detail):
        detail = "The server could not parse the model's tool call."
        return ModelError("model_invalid", detail, maybe_billed=True)
    codes = {str(error.type), str(error.code)}
    if codes & _OVERFLOW or "but the model takes at most" in detail:
        return ModelError("model_context", detail)
    if error.status_code == 400 and "/v1/responses" in detail:
        detail = f"Set MEMCOACH_OPENAI_API=responses. {detail}"
    out_of_quota = any(code.endswith(_OUT_OF_QUOTA) for code in codes)
    return status_error(
        error.status_code, error.response.headers, detail, out_of_quota=out_of_quota
    )
