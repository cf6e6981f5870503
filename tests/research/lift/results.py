"""Stored results and a benchmark's trials, made by hand."""

from memcoach.research.lift.harnesses import Trial
from memcoach.research.lift.result import Result

NOW = 100_000.0


def results(arm, scores, **fields):
    usual = {
        "experiment": "trial",
        "control": arm == "off",
        "child": False,
        "shadow": False,
        "finished": True,
        "steps": 10,
        "reminders": 0,
        "model_calls": 0,
        "cost": 0.0,
        "started_at": 0.0,
        "updated_at": 0.0,
    }
    return [Result(arm=arm, score=score, **usual | fields) for score in scores]


def successes(count, of):
    return [1.0] * count + [0.0] * (of - count)


def trials(scores, **fields):
    """`scores` maps each task to the scores of its trials."""
    usual = {
        "benchmark": "terminal-bench",
        "domain": "",
        "steps": 10,
        "agent_model": "agent",
        "coached": False,
        "coach_cost": 0.0,
        "reminders": 0,
    }
    return [
        Trial(task=str(task), score=score, **usual | fields)
        for task, each in scores.items()
        for score in each
    ]
