"""Model back ends, and the slots, budgets and retries around every call."""

from memcoach.engine.models.base import Model
from memcoach.errors import ConfigError, missing_extra
from memcoach.settings import Settings


def split_name(name: str) -> tuple[str, str]:
    provider, _, model = name.partition(":")
    if provider not in ("anthropic", "bedrock", "vertex", "openai") or not model:
        raise ConfigError(
            f"{name!r} is not a model name. Write anthropic:NAME, bedrock:NAME, vertex:NAME or"
            " openai:NAME, such as anthropic:claude-opus-5-5."
        )
    return provider, model


def open_model(settings: Settings, url: str | None = None) -> Model | None:
    """The model that the user named, if any. A provider's SDK is imported only here.

    `url` replaces the address that the SDK would read from its variable.
    """
    if not settings.model:
        return None
    provider, name = split_name(settings.model)
    try:
        if provider == "openai":
            from memcoach.engine.models.openai import OpenAICompatible

            return OpenAICompatible(name, settings, url)
        from memcoach.engine.models.anthropic import Claude

        return Claude(provider, name, settings, url)
    except ImportError as error:
        raise missing_extra(provider, f"The model {settings.model}") from error
