"""The options that SFT and GRPO share. The command builds them before PyTorch is imported."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Options:
    model: str
    out: Path
    chat_template: str | None
    context: int | None
    epochs: float
    steps: int | None
    learning_rate: float
    batch_size: int
    accumulate: int
    lora_rank: int
    lora_layers: int | None
    save_every: int
    resume: bool
    seed: int
    # Fields of TRL's own config, which outrank ours.
    overrides: dict[str, Any]
