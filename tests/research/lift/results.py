"""Stored results and a benchmark's trials, made by hand."""

import time

from msgspec.structs import replace

from memcoach.research.lift.harnesses import Trial
from memcoach.research.lift.result import Result
from memcoach.server.store.keys import PREFIXES
from memcoach.wire.codec import encode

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


def store(deployment, tenant, name, rows):
    """Puts results into Redis as a worker would."""
    names, results = f"{PREFIXES[0]}experiments:{tenant}", f"{PREFIXES[0]}results:{tenant}:{name}"
    with deployment.redis.client() as client:
        client.zadd(names, {name: int(time.time() * 1000)})
        client.hset(results, mapping=dict(enumerate(map(encode, rows))))
        for key in (names, results):
            client.expire(key, 3600)


def in_turn(since, *arms):
    """The arms' results as one period: their starts are evenly mixed over 1,000 seconds."""
    return [
        replace(row, started_at=since + 1000 * (place + 0.5) / len(rows))
        for rows in arms
        for place, row in enumerate(rows)
    ]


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
