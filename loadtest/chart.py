"""Draws a timeline as panels over one time axis."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure

Panels = Mapping[str, Sequence[str]]

LOAD: Panels = {
    "Step to verdict (ms)": ("p50_ms", "p99_ms"),
    "Unanswered steps": ("unanswered",),
    "Largest worker (MB)": ("worker_mb",),
}


def draw(
    timeline: Sequence[Mapping[str, float]], title: str, file: Path, panels: Panels = LOAD
) -> None:
    figure = Figure(figsize=(8, 2 * len(panels) + 0.6), layout="constrained")
    figure.suptitle(title)
    axes = figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
    for axis, (label, series) in zip(axes, panels.items(), strict=True):
        for name in series:
            axis.plot(
                [p["second"] for p in timeline],
                [p[name] for p in timeline],
                label=name.removesuffix("_ms"),
            )
        axis.set_ylabel(label)
        axis.set_ylim(0, 1.1 * axis.get_ylim()[1])
        axis.grid(alpha=0.3)
        if len(series) > 1:
            axis.legend(loc="upper right")
    axes[-1].set_xlabel("Seconds")
    figure.savefig(file, dpi=110)
