import json

import pytest

from memcoach.core.chat import ToolCall
from memcoach.errors import ConfigError
from memcoach.research.evaluation.recorded import read_reviews, recorded_reviews
from memcoach.trajectories import read_runs
from memcoach.trajectories.run import Run
from memcoach.wire.messages import Step

REVIEWS = [
    {
        "after_agent_steps": 0,
        "reminder": None,
        "operations": [
            {"action": "save_knowledge", "id": "x", "content": "Port 80 is taken."},
            {"action": "context_noop"},
            {"action": "save_procedural", "id": "y", "content": "make failed."},
        ],
    },
    {
        "after_agent_steps": 1,
        "reminder": "Café is closed.",
        "operations": [{"action": "delete", "id": "y"}, {"action": "delete", "id": "unknown"}],
    },
]
RUN = Run(steps=[Step(agent="Hello.")])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_reviews_come_as_tool_calls_with_the_banks_own_ids(tmp_path, encoding):
    text = json.dumps(REVIEWS[::-1], indent=1, ensure_ascii=False)
    (tmp_path / "a.b.reviews.json").write_text(text, encoding, newline="\r\n")
    reviews = recorded_reviews(tmp_path / "a.b.coached.atif.json", [RUN])
    assert [call.name for call in reviews[0].edits] == [
        "memory_save_knowledge",
        "memory_save_procedural",
    ]
    assert reviews[1].edits == (ToolCall("memory_delete", {"memory_id": "p2"}),)
    assert [review.decision for review in reviews.values()] == [
        ToolCall("stay_silent", {}),
        ToolCall("remind", {"text": "Café is closed."}),
    ]
    assert recorded_reviews(tmp_path / "a.b.baseline.atif.json", [RUN]) is None


@pytest.mark.parametrize(
    ("text", "runs", "message"),
    [
        ("", [RUN], "not a list of recorded reviews"),
        ('[{"reminder": null}]', [RUN], "after_agent_steps"),
        (json.dumps(REVIEWS * 2), [RUN], "two reviews follow step 0"),
        (json.dumps(REVIEWS), [Run()], "a review follows step 1"),
        (json.dumps(REVIEWS), [RUN, RUN], "reviews are of one run"),
    ],
)
def test_reviews_that_do_not_fit_are_refused(tmp_path, text, runs, message):
    (tmp_path / "a.reviews.json").write_text(text)
    with pytest.raises(ConfigError, match=message):
        recorded_reviews(tmp_path / "a.json", runs)


def test_the_papers_reviews_are_all_read(data):
    files = sorted(data.glob("paper/*.atif.json"))
    beside = [recorded_reviews(file, read_runs(file)) for file in files]
    assert [found is not None for found in beside] == [False, True] * 5
    reviews = [r for file in data.glob("paper/*.reviews.json") for r in read_reviews(file).values()]
    assert (len(reviews), sum(bool(review.reminder) for review in reviews)) == (80, 52)
