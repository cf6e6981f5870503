"""Keeps whatever the lab starts away from the keys and endpoints of the shell that started it."""

import atexit
import os
import shutil
import tempfile

DUMMY_KEY = "dummy-key-for-loopback"

_CLEARED = (
    "ANTHROPIC_", "OPENAI_", "CLAUDE_", "MEMCOACH_", "OTEL_", "LANGCHAIN_", "LANGGRAPH_",
    "LANGSMITH_", "LITELLM_", "LOGFIRE_", "MSWEA_", "PYDANTIC_AI_",
    "AWS_", "BOTO_", "GOOGLE_", "GCE_", "GCLOUD_", "CLOUDSDK_", "CLOUD_ML_",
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
# The clouds' SDKs would otherwise ask a metadata address, and read files in the home folder.
_NO_METADATA = {"AWS_EC2_METADATA_DISABLED": "true", "NO_GCE_CHECK": "true"}
_CREDENTIAL_PATHS = (
    "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG", "CLOUDSDK_CONFIG",
)  # fmt: skip
# The discard port. A model call that was not aimed at a lab server goes nowhere.
_NOWHERE = "http://127.0.0.1:9"


def isolate() -> None:
    for name in list(os.environ):
        if name.startswith(_CLEARED) or name.lower().endswith("_proxy"):
            del os.environ[name]
    empty = tempfile.mkdtemp(prefix="memcoach-")
    atexit.register(shutil.rmtree, empty, ignore_errors=True)
    os.environ.update(model_variables(_NOWHERE) | _QUIET, MSWEA_GLOBAL_CONFIG_DIR=empty)
    os.environ.update(_NO_METADATA | {name: f"{empty}/{name}" for name in _CREDENTIAL_PATHS})


def model_variables(url: str) -> dict[str, str]:
    return {
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_BASE": url,
        "ANTHROPIC_API_KEY": DUMMY_KEY,
        "ANTHROPIC_BEDROCK_BASE_URL": url,
        "ANTHROPIC_BEDROCK_MANTLE_BASE_URL": f"{url}/anthropic",
        "ANTHROPIC_VERTEX_BASE_URL": f"{url}/v1",
        "OPENAI_BASE_URL": f"{url}/v1",
        "OPENAI_API_BASE": f"{url}/v1",
        "OPENAI_API_KEY": DUMMY_KEY,
    }
