"""Recall beside Mem0, on the same passages: `python -m loadtest.figures.recall_quality [RUNS]`.

Each question is asked with only the steps before it stored. It needs the `mem0` extra.
"""

import sys
import time
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice

from loadtest.figures.rereads import Question, questions, sample
from memcoach.engine.mem0 import Mem0Store
from memcoach.engine.recall.index import Index
from memcoach.engine.recall.passages import passages_of
from memcoach.wire.lookups import Passage
from memcoach.wire.messages import Step
from memcoach.wire.scrub import scrub
from memcoach.wire.secrets import Masker
from tests.rig.environment import isolate

_TOP, _RUNS = 5, 16


class _Score:
    def __init__(self) -> None:
        self.found: list[bool] = []
        self.seconds = 0.0

    def take(
        self,
        steps: Sequence[Step],
        asked: Sequence[Question],
        add: Callable[[list[Passage]], None],
        search: Callable[[str], list[int]],
    ) -> None:
        """Ingesting includes masking a step and cutting it into passages, for both."""
        stored, masker = 0, Masker()
        for question in asked:
            began = time.process_time()
            for number in range(stored + 1, question.step):
                add(list(passages_of(number, scrub(steps[number - 1], masker)[0])))
            stored, self.seconds = question.step - 1, self.seconds + time.process_time() - began
            self.found.append(question.answer in search(question.words))


def main(runs: int) -> None:
    isolate()
    (mem0 := Mem0Store()).load()
    ours, theirs, count = _Score(), _Score(), 0
    for name, steps in islice(sample(reported=True).items(), runs):
        asked = list(questions(steps))
        count += asked[-1].step - 1 if asked else 0
        ours.take(steps, asked, (index := Index()).add, partial(_by_recall, index))
        theirs.take(steps, asked, partial(mem0.add, name), partial(_by_mem0, mem0, name))
        mem0.forget(name)
    print(f"{runs} runs, {count} steps stored, {len(ours.found)} questions")
    for name, score in ("recall", ours), ("Mem0", theirs):
        hits, cpu = sum(score.found), score.seconds / count * 1e3
        share = hits / len(score.found)
        print(
            f"{name:<7} in the top {_TOP}: {hits} ({share:.0%}); ingest {cpu:.2f} ms of CPU a step"
        )
    pairs = Counter(zip(ours.found, theirs.found, strict=True))
    print(f"only recall: {pairs[True, False]}, only Mem0: {pairs[False, True]}")
    print(f"recall ingests {theirs.seconds / ours.seconds:.0f} times faster")


def _by_recall(index: Index, query: str) -> list[int]:
    return [passage.step for passage in index.search(query, _TOP)]


def _by_mem0(mem0: Mem0Store, session: str, query: str) -> list[int]:
    return [step for step, _ in mem0.search(session, query, _TOP)]


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else _RUNS)
