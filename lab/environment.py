"""Keeps whatever the lab starts away from the keys and endpoints of the shell that started it."""

import os

DUMMY_KEY = "dummy-key-for-loopback"

_CLEARED = ("ANTHROPIC_", "OPENAI_", "CLAUDE_", "MEMCOACH_", "OTEL_")
# The discard port. A model call that was not aimed at a lab server goes nowhere.
_NOWHERE = "http://127.0.0.1:9"


def isolate() -> None:
    for name in list(os.environ):
        if name.startswith(_CLEARED) or name.lower().endswith("_proxy"):
            del os.environ[name]
    os.environ.update(model_variables(_NOWHERE), DO_NOT_TRACK="1", HF_HUB_DISABLE_TELEMETRY="1")


def model_variables(url: str) -> dict[str, str]:
    return {
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": DUMMY_KEY,
        "OPENAI_BASE_URL": f"{url}/v1",
        "OPENAI_API_KEY": DUMMY_KEY,
    }
