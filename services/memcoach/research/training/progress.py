"""How a training run is going: a bar while it runs, and a plot when it ends."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from matplotlib.figure import Figure
from transformers import ProgressCallback

_SFT = {"loss": "Loss on the coach's turns", "mean_token_accuracy": "Token accuracy"}


class Bar(ProgressCallback):  # type: ignore[misc]
    """Shows the one figure that matters beside the bar, in place of forty on a line each step."""

    def on_log(self, *_: object, logs: Mapping[str, float], **__: Any) -> None:
        name = "reward" if "reward" in logs else "loss"
        if self.training_bar is not None and name in logs:
            self.training_bar.set_postfix({name: f"{logs[name]:.3f}"})


def draw(history: Sequence[Mapping[str, float]], path: Path) -> None:
    """A panel for each reward if there are any, and otherwise for the loss and the accuracy."""
    logged = dict.fromkeys(key for entry in history for key in entry)
    parts = {k: k.split("/")[1] for k in logged if k.startswith("rewards/") and k.endswith("/mean")}
    panels = {"reward": "Total reward"} | parts if parts else _SFT
    figure = Figure(figsize=(8, 0.6 + 1.7 * len(panels)), layout="constrained")
    column = figure.subplots(len(panels), sharex=True)
    for axes, (key, title) in zip(column, panels.items(), strict=True):
        steps = [entry["step"] for entry in history if entry.get(key) is not None]
        values = [entry[key] for entry in history if entry.get(key) is not None]
        span = max(len(values) // 10, 3)
        trend = [fmean(values[max(end - span, 0) : end]) for end in range(1, len(values) + 1)]
        axes.plot(steps, values, ".", alpha=0.35, color="tab:blue", label="each step")
        axes.plot(steps, trend, color="tab:blue", label=f"mean of the last {span}")
        axes.set_title(title, loc="left")
        axes.grid(alpha=0.25)
    column[0].legend(frameon=False, ncols=2, loc="lower right", bbox_to_anchor=(1, 0.97))
    column[-1].set_xlabel("Step")
    figure.savefig(path, dpi=120)
