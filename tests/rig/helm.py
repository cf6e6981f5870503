"""Renders the chart with the real Helm."""

import json
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

CHART = Path(__file__).parents[2] / "k8s" / "memcoach"


def render(values: Mapping[str, Any], release: str = "memcoach") -> list[dict[str, Any]]:
    """Raises ValueError with Helm's complaint."""
    command = ["helm", "template", release, str(CHART), "--namespace", "coach", "--values", "-"]
    done = subprocess.run(command, input=json.dumps(values), capture_output=True, text=True)
    if done.returncode:
        raise ValueError(done.stderr)
    return list(filter(None, yaml.safe_load_all(done.stdout)))
