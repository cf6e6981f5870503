"""Model back ends, and the slots, budgets and retries around every call."""

import os
import re
from pathlib import Path

from memcoach.engine.models.base import Model
from memcoach.errors import ConfigError, missing_extra
from memcoach.settings import Settings, read_text


def split_name(name: str) -> tuple[str, str]:
    provider, _, model = name.partition(":")
    if provider not in ("anthropic", "bedrock", "vertex", "openai") or not model:
        raise ConfigError(
            f"{name!r} is not a model name. Write anthropic:NAME, bedrock:NAME, vertex:NAME or"
            " openai:NAME, such as anthropic:claude-opus-5-5."
        )
    return provider, model


def check_model(settings: Settings) -> tuple[str, str]:
    """The provider and the model's own name, after the checks that need no key."""
    provider, name = split_name(settings.model or "")
    if settings.effort == "none" and provider != "openai":
        raise ConfigError(f"The model {settings.model} has no effort `none`. Its lowest is `low`.")
    return provider, name


def key_place(settings: Settings) -> str | None:
    """Where `provider_keys` says that the model's key is, if it says."""
    return settings.provider_keys.get((settings.model or "").partition(":")[0])


def own_key(settings: Settings) -> str | None:
    """None leaves the provider's SDK to read its usual variable."""
    if not (place := key_place(settings)):
        return None
    kind, _, name = place.partition(":")
    key = (os.environ.get(name, "") if kind == "env" else read_text(Path(name))).strip()
    if not key:
        raise ConfigError(f"The model {settings.model} needs a key, and {place} has none.")
    # An HTTP library would refuse any other at each call, and quote it in its error.
    if not re.fullmatch("[!-~]+", key):
        raise ConfigError(f"{place} must hold a key and nothing else, on one line.")
    return key


def open_model(settings: Settings, url: str | None = None) -> Model | None:
    """The model that the user named, if any. A provider's SDK is imported only here.

    `url` replaces the address that the SDK would read from its variable.
    """
    if not settings.model:
        return None
    provider, name = check_model(settings)
    try:
        if provider == "openai":
            from memcoach.engine.models.openai import OpenAICompatible

            return OpenAICompatible(name, settings, url, own_key(settings))
        from memcoach.engine.models.anthropic import Claude

        return Claude(provider, name, settings, url, own_key(settings))
    except ImportError as error:
        raise missing_extra(provider, f"The model {settings.model}") from error
