"""What simulated agents send: recorded runs where they are at hand, else runs of the same sizes."""

import random

from memcoach.trajectories.run import Run
from memcoach.wire.messages import Call, Step
from tests.rig import data

# Characters in a step of the recorded coding runs, at every tenth percentile from the 5th.
_STEP_CHARS = (140, 240, 400, 600, 820, 1090, 1410, 1980, 2970, 6210)
_FAILURE_RATE = 0.08
_WORDS = ("value", "return", "self", "index", "result", "config", "parse", "key", "None", "if")


def load(seed: int) -> tuple[str, list[Run]]:
    """Where the runs are from, and the runs. Coding runs are the longest of the three sets."""
    if data.DATA.is_dir():
        return "recorded mini-swe-agent runs", list(data.load("mini-swe-agent").values())
    chance = random.Random(seed)
    task = "Fix the failing test. Do not modify setup.cfg. " + _text(chance, 7_000)
    return "synthetic runs", [
        Run(task, steps=[_step(chance) for _ in range(75)]) for _ in range(50)
    ]


def _step(chance: random.Random) -> Step:
    size = chance.choice(_STEP_CHARS)
    failed = chance.random() < _FAILURE_RATE
    program = "python" if failed else chance.choice(("cat", "grep -n x", "python", "touch"))
    output = _text(chance, size * 2 // 3) + f"\nKeyError: '{chance.choice(_WORDS)}'" * failed
    call = Call("bash", {"command": f"{program} file{chance.randrange(99)}.py"}, output, failed)
    return Step(agent=_text(chance, size // 3), calls=(call,))


def _text(chance: random.Random, size: int) -> str:
    return "\n".join(" ".join(chance.choices(_WORDS, k=8)) for _ in range(size // 45 + 1))[:size]
