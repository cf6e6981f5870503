"""What masking changes in the recorded runs, and its speed: `python -m loadtest.figures.masking`.

Each distinct place is printed with the text around it, to be read and judged.
"""

import json
import time
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial

from memcoach.trajectories import read_runs
from memcoach.trajectories.run import Run
from memcoach.wire.scrub import scrub
from memcoach.wire.secrets import MASK, Masker
from memcoach.wire.text import as_json, as_text
from tests.rig import data
from tests.rig.environment import isolate

_FILES = (*data.SETS.values(), "long/*/*", "formats/*/*", "cases/*-*.json")
# Repeated, each of these makes one finder start again and again, or read far for nothing.
_AWKWARD = (
    "a", "aB3", "\\", "\\n", "\x1b[", "\x1b]", " ", '"', "key", "key=", "password=", 'password="',
    "password=$", "password: [", "password ", "password is ", "密码", "token:\n", "<password>",
    "password: |\n ", "cookie=a=b;", "mysql ", "mysql -pX1 ", "curl -u ", "-u a ", "://a:", "a:b@",
    "sk-", "eyJ", "eyJaaaaaaaaa.", "bearer ", "echo sudo ", "-----BEGIN PRIVATE" + " KEY-----",
    "PRIVATE KEY " + "A" * 20, " kind: Secret\n data: {\n", "login(",
    'password="a1 ', "api_keys: ['a1b2c3d4', ",
)  # fmt: skip


def places(run: Run) -> Iterator[tuple[str, str, str]]:
    """Each secret with the text before and after it. Texts are taken whole, with no clipping."""
    masker = Masker().remembering()
    texts = [run.task, run.instructions]
    for step in run.steps:
        texts += step.agent, step.observation, step.user
        for call in step.calls:
            arguments = as_json(call.arguments, partial(_noted, texts))
            texts.append(call.result or "")
            fields = json.dumps(masker.mask_fields(arguments), ensure_ascii=False)
            for before in fields.split(MASK)[:-1]:
                yield before[-50:], "(a field)", ""
    for text in map(as_text, texts):
        for start, end in masker.find(text):
            yield text[max(start - 50, 0) : start], text[start:end], text[end : end + 20]


def _noted(texts: list[str], value: object) -> str:
    texts.append(as_text(value))
    return texts[-1]


def seconds(work: Callable[[], object]) -> float:
    """The least CPU time of three."""
    times = []
    for _ in range(3):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return min(times)


def print_places() -> None:
    files = sorted({file for pattern in _FILES for file in data.DATA.glob(pattern)})
    runs = [run for file in files for run in read_runs(file)]
    counts, samples = Counter[str](), dict[str, str]()
    for run in runs:
        for before, secret, after in places(run):
            counts[secret] += 1
            samples.setdefault(secret, f"{before}⟦{secret[:80]}⟧{after}")
    for secret, count in counts.most_common():
        print(f"{count:5} {samples[secret]!r}")
    steps = sum(len(run.steps) for run in runs)
    print(
        f"{counts.total()} places, {len(counts)} distinct, in {steps} steps of {len(files)} files"
    )


def print_speed() -> None:
    masker = Masker()
    steps = [step for run in data.load("mini-swe-agent").values() for step in run.steps]
    texts = [[step.agent, *((c.arguments, c.result) for c in step.calls)] for step in steps]
    scrubbing = seconds(lambda: [scrub(step, masker) for step in steps])
    encoding = seconds(lambda: [json.dumps(text) for text in texts])
    print(
        f"scrub: {scrubbing / len(steps) * 1e6:.0f} µs of CPU a coding step,"
        f" {scrubbing / encoding:.0f} times json.dumps"
    )
    ratios, slowest = {}, 0.0
    for unit in _AWKWARD:
        small, large = (
            seconds(partial(masker.mask, unit * (size // len(unit)))) for size in (20_000, 200_000)
        )
        ratios[unit], slowest = large / small, max(slowest, large)
    worst = max(ratios, key=ratios.__getitem__)
    print(
        f"Ten times the text takes at most {ratios[worst]:.1f} times as long ({worst!r}), of"
        f" {len(ratios)} awkward texts. The slowest takes {slowest / 0.2:.1f} µs a character."
    )


if __name__ == "__main__":
    isolate()
    print_places()
    print_speed()
