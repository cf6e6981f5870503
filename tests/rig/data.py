"""The public recorded runs, which are kept beside the checkout and not in it."""

from pathlib import Path

from memcoach.trajectories import read_runs, read_tools
from memcoach.trajectories.run import Run
from memcoach.wire.messages import Start

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"
SETS = {
    "paper": "paper/*.atif.json",
    "tau-airline": "tau-airline/runs.json",
    "mini-swe-agent": "long/mini-swe-agent/*.json",
}


def load(name: str) -> dict[str, Run]:
    """A set's runs, by file and index."""
    files = sorted(DATA.glob(SETS[name]))
    if not files:
        raise SystemExit(f"No recorded runs at {DATA / SETS[name]}. See docs/contributing.md.")
    return {
        f"{file.name.partition('.json')[0]}/{index}": run
        for file in files
        for index, run in enumerate(read_runs(file))
    }


def start_of(run: Run, policy: str, *, airline_tools: bool = False) -> Start:
    tools = read_tools(DATA / "tau-airline/tools.json") if airline_tools else run.tools
    return Start(task=run.task, instructions=run.instructions, tools=tools, policy=policy)
