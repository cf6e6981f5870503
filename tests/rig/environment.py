"""Keeps whatever the lab starts away from the keys and endpoints of the shell that started it."""

import atexit
import os
import shutil
import tempfile

DUMMY_KEY = "dummy-key-for-loopback"

_CLEARED = (
    "ANTHROPIC_", "OPENAI_", "CLAUDE_", "MEMCOACH_", "OTEL_", "LANGCHAIN_", "LANGGRAPH_",
    "LANGSMITH_", "LITELLM_", "LOGFIRE_", "MSWEA_", "PYDANTIC_AI_",
)  # fmt: skip
# No telemetry, no price list fetched, and no keys loaded from a `.env` file.
_QUIET = {
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "LANGSMITH_TRACING": "false",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_MODE": "PRODUCTION",
    "MSWEA_CONFIGURED": "true",
    "MSWEA_COST_TRACKING": "ignore_errors",
    "MSWEA_SILENT_STARTUP": "1",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "PYDANTIC_AI_NO_BANNER": "1",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
}
# The discard port. A model call that was not aimed at a lab server goes nowhere.
_NOWHERE = "http://127.0.0.1:9"


def isolate() -> None:
    for name in list(os.environ):
        if name.startswith(_CLEARED) or name.lower().endswith("_proxy"):
            del os.environ[name]
    empty = tempfile.mkdtemp(prefix="memcoach-")
    atexit.register(shutil.rmtree, empty, ignore_errors=True)
    os.environ.update(model_variables(_NOWHERE) | _QUIET, MSWEA_GLOBAL_CONFIG_DIR=empty)


def model_variables(url: str) -> dict[str, str]:
    return {
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_BASE": url,
        "ANTHROPIC_API_KEY": DUMMY_KEY,
        "OPENAI_BASE_URL": f"{url}/v1",
        "OPENAI_API_BASE": f"{url}/v1",
        "OPENAI_API_KEY": DUMMY_KEY,
    }
