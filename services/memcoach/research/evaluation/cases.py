"""What is evaluated: the recorded runs, and the arms that coach them."""

import hashlib
import json
import re
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from memcoach.engine.models import split_name
from memcoach.errors import ConfigError
from memcoach.research.evaluation import recorded
from memcoach.research.evaluation.mistakes import Mistake, mistakes
from memcoach.settings import Settings, coach_name
from memcoach.trajectories import read_runs
from memcoach.trajectories.run import Run
from memcoach.wire.messages import Start, Tool
from memcoach.wire.text import as_text

_AT_URL = re.compile(r"@(?=\w+://)")
_AT_HOST = re.compile(r"(?<!:)@.*(?::\d|/v\d)")
_BASE_URL = re.compile(r"https?://(?:[^/\s]*@)?(?:[\w.-]+|\[[\da-fA-F:]+\])(?::\d{1,5})?(?:/\S*)?")


class Case(NamedTuple):
    """A run, and what it is judged by. `key` is a hash of all that a coach would be shown."""

    file: str
    place: int
    key: str
    start: Start
    run: Run
    mistakes: list[Mistake]
    reviews: dict[int, recorded.RecordedReview] | None


class Arm(Struct, frozen=True):
    """A policy, with a model if it uses one. `key` is a hash of all that shapes its answers."""

    policy: str
    model: str | None
    key: str

    @property
    def name(self) -> str:
        return coach_name(self.policy, self.model)


class Plan(NamedTuple):
    """How to run an arm. The URL is never stored, as it can hold a password."""

    arm: Arm
    settings: Settings
    url: str | None


def read_cases(files: Sequence[Path], tools: tuple[Tool, ...] | None) -> list[Case]:
    # A pattern such as `*.json` also matches the reviews, and two patterns can match one file.
    unique = {file.resolve(): file for file in files if not file.name.endswith(recorded.SUFFIX)}
    cases = []
    for file in unique.values():
        runs = read_runs(file)
        reviews = recorded.recorded_reviews(file, runs)
        for place, run in enumerate(runs):
            start = Start(task=run.task, instructions=run.instructions, tools=tools or run.tools)
            key = digest([start, *run.steps])
            cases.append(Case(as_text(file), place, key, start, run, mistakes(run, tools), reviews))
    if not cases:
        raise ConfigError("The files hold no run. Reviews are found by the run beside them.")
    return cases


def plan_arms(settings: Settings, policies: Sequence[str], models: Sequence[str]) -> list[Plan]:
    """Every policy with every model. A model may be written `NAME@URL`. With none, a policy gets
    the one that it or the settings name."""
    urls: dict[str, str | None] = {}
    for model, url in map(_split_url, models):
        if urls.setdefault(model, url) != url:
            raise ConfigError(f"--model: {model} is at two URLs. Serve them under two names.")
    plans = []
    for policy in dict.fromkeys(policies):
        settings.check_policy(policy, has_model=bool(urls))
        named = settings if urls else settings.under(policy)
        names = list(urls) or [named.model or ""]
        for name in names if settings.policies[policy].uses_model else [""]:
            own = replace(named, policy=policy, model=name or None)
            plans.append(Plan(Arm(policy, own.model, _key(own, policy)), own, urls.get(name)))
    return plans


def is_current(arm: Arm, settings: Settings) -> bool:
    """Whether these settings and this version would give the arm the key that it has."""
    ways = (replace(own, model=arm.model) for own in (settings, settings.under(arm.policy)))
    return arm.policy in settings.policies and arm.key in (_key(own, arm.policy) for own in ways)


def digest(value: object) -> str:
    # Unlike msgspec, `json` accepts half a surrogate pair, which a clipped output can end in.
    return hashlib.sha256(json.dumps(msgspec.to_builtins(value)).encode()).hexdigest()[:20]


def _split_url(text: str) -> tuple[str, str | None]:
    model, *url = _AT_URL.split(text, maxsplit=1)
    # A malformed URL is refused. Read as part of the model's name, it would send the runs to the
    # provider's own API.
    if _AT_HOST.search(model) or (url and not _BASE_URL.fullmatch(url[0])):
        name = model.partition("@")[0]
        raise ConfigError(f"--model: write the URL of {name} as http://HOST:PORT/PATH.")
    split_name(model)
    return model, url[0] if url else None


def _key(settings: Settings, name: str) -> str:
    policy = settings.policies[name]
    texts = list(map(policy.prompt, policy.prompt_names))
    calls = [settings.model, settings.effort, settings.max_tokens] if settings.model else []
    return digest([version("memcoach"), name, policy, texts, calls, settings.secret_patterns])
