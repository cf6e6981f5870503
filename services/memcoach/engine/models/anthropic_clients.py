"""The Anthropic SDK's client for each platform that serves Claude."""

import os
from typing import Any, NamedTuple

import anthropic
from anthropic import (
    AsyncAnthropic,
    AsyncAnthropicBedrock,
    AsyncAnthropicBedrockMantle,
    AsyncAnthropicVertex,
)

from memcoach.errors import ConfigError
from memcoach.settings import Settings


class Platform(NamedTuple):
    client: (
        AsyncAnthropic | AsyncAnthropicBedrock | AsyncAnthropicBedrockMantle | AsyncAnthropicVertex
    )
    # What the client raises when it cannot get credentials, before it sends a request.
    credential_errors: tuple[type[Exception], ...]


def open_platform(
    provider: str, model: str, settings: Settings, url: str | None, key: str | None
) -> Platform:
    options: dict[str, Any] = {
        "base_url": url,
        "max_retries": 0,
        "timeout": settings.model_deadline + 1,
        "http_client": anthropic.DefaultAioHttpClient(),
    }
    if key:
        options["api_key"] = key
    if provider == "bedrock":
        return _bedrock(model, settings, options)
    if provider == "vertex":
        return _vertex(settings, options)
    client = AsyncAnthropic(**options)
    if not (client.api_key or client.auth_token or client.credentials):
        raise ConfigError(f"The model {settings.model} needs a key. Set ANTHROPIC_API_KEY.")
    return Platform(client, (anthropic.CredentialsError,))


def _bedrock(model: str, settings: Settings, options: dict[str, Any]) -> Platform:
    from botocore.exceptions import BotoCoreError, ClientError

    if "api_key" not in options:
        _require_credentials(settings, "AWS_BEARER_TOKEN_BEDROCK", "AWS_ACCESS_KEY_ID")
    # Bedrock's Messages endpoint takes plain ids. Inference profiles and ARNs need InvokeModel.
    kind = AsyncAnthropicBedrockMantle if model.startswith("anthropic.") else AsyncAnthropicBedrock
    try:
        return Platform(kind(**options), (BotoCoreError, ClientError, RuntimeError))
    except (ValueError, BotoCoreError, anthropic.AnthropicError) as error:
        raise ConfigError(f"The model {settings.model} cannot be used: {error}") from error


def _vertex(settings: Settings, options: dict[str, Any]) -> Platform:
    from google.auth.exceptions import GoogleAuthError

    _require_credentials(settings, "GOOGLE_APPLICATION_CREDENTIALS")
    for variable in ("CLOUD_ML_REGION", "ANTHROPIC_VERTEX_PROJECT_ID"):
        if not os.environ.get(variable):
            raise ConfigError(f"The model {settings.model} needs {variable}.")
    return Platform(AsyncAnthropicVertex(**options), (GoogleAuthError,))


def _require_credentials(settings: Settings, *variables: str) -> None:
    """Given none, a cloud's SDK searches the home folder and asks a metadata address. Inside
    someone's agent that could spend on an account that nobody chose, so it takes a setting."""
    if not (settings.cloud_identity or any(map(os.environ.get, variables))):
        raise ConfigError(
            f"The model {settings.model} needs credentials. Set {' or '.join(variables)}, or"
            " MEMCOACH_CLOUD_IDENTITY=true to use this machine's profile or role."
        )
