"""Renders the chart with the real Helm."""

import json
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

CHART = Path(__file__).parents[2] / "k8s" / "memcoach"


def render(
    values: Mapping[str, Any] | str, release: str = "memcoach", *flags: str
) -> list[dict[str, Any]]:
    """`values` may be the text of a values file. Raises ValueError with Helm's complaint."""
    text = values if isinstance(values, str) else json.dumps(values)
    command = ["helm", "template", release, str(CHART), "--namespace", "coach", "--values", "-"]
    done = subprocess.run([*command, *flags], input=text, capture_output=True, text=True)
    if done.returncode:
        raise ValueError(done.stderr)
    return list(filter(None, yaml.safe_load_all(done.stdout)))
