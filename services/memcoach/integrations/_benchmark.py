"""What the benchmark adapters share: their options, a coach for one trial, and its report."""

import secrets
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from importlib import metadata
from typing import Any

from memcoach.client.coach import connect
from memcoach.client.session import Session
from memcoach.client.sync import connect_sync
from memcoach.client.values import Call, CallWarning, ToolLike, wire_call
from memcoach.errors import ConfigError
from memcoach.integrations._conversation.options import check_vet
from memcoach.settings import load_settings
from memcoach.wire.labels import wrap_reminder
from memcoach.wire.session_labels import checked_labels, checked_scope
from memcoach.wire.subjects import DEFAULT_TENANT

# The versions are exact because the adapters use private parts of both harnesses.
VERSIONS = {"harbor": "0.26.0", "tau2": "1.0.1"}
_SOURCES = {
    "harbor": f"pip install harbor=={VERSIONS['harbor']}",
    "tau2": "install it from sierra-research/tau2-bench, as `tau2` on PyPI is another package",
}

# Long enough for both model calls of a `paper` review to reach their default deadline.
WAIT = 150.0


def require(harness: str) -> None:
    try:
        found = metadata.version(harness)
    except metadata.PackageNotFoundError:
        found = "none"
    if found != VERSIONS[harness]:
        raise ConfigError(
            f"This adapter needs {harness} {VERSIONS[harness]}, and this environment has {found}."
            f" With Python 3.12, {_SOURCES[harness]}. See docs/judging/benchmarks.md."
        )


@dataclass(frozen=True)
class Options:
    model: str | None = None
    policy: str | None = None
    url: str | None = None
    tenant: str = DEFAULT_TENANT
    wait: float = WAIT
    vet: float | None = None
    scope: str | None = None
    labels: Mapping[str, object] | None = None

    def checked(self) -> "Options":
        """Fills in the defaults, and raises now for a mistake that would spoil every trial."""
        if not self.wait > 0:
            raise ConfigError(f"The wait for a verdict must be over 0 seconds, not {self.wait}.")
        check_vet(self.vet)
        checked_scope(self.scope)
        checked_labels(self.labels)
        options = self.with_defaults()
        with connect_sync(self.url, tenant=self.tenant, model=self.model, required=True) as coach:
            coach._coach._link.check_policy(options.policy)
        return options

    def with_defaults(self) -> "Options":
        if self.url is not None:
            return self
        settings = load_settings(model=self.model, policy=self.policy)
        # The paper's method does not vet.
        with_model = "fleet" if self.vet else "paper"
        policy = settings.policy or (with_model if settings.model else "rules")
        return replace(self, model=settings.model, policy=policy)


class Coaching:
    """One trial's session. It is told what the agent saw, and never a task's tests or answers."""

    def __init__(self, session: Session, options: Options) -> None:
        self.session, self._options = session, options
        self._asked = self._reviews = self._vets = self._objections = 0
        self._waited = 0.0
        self._degraded: Counter[str] = Counter()
        self._reminders: list[dict[str, object]] = []
        self._warnings: list[dict[str, object]] = []

    async def reminder(self) -> str | None:
        """Call before each reply. Waits for the verdict, and gives its reminder wrapped."""
        self._asked += 1
        started = time.monotonic()
        try:
            reminder = await self.session.reminder(self._options.wait)
        finally:
            # The wait counts even if the task's time limit cancels it, as the coach used that time.
            self._waited += time.monotonic() - started
            self._count_review()
        if reminder is None:
            return None
        self._reminders.append({"reply": self._asked, "text": reminder.text})
        return wrap_reminder(reminder.text)

    async def warnings(self, text: str | None, calls: Sequence[Call]) -> dict[int | None, str]:
        """Why to hold a reply back, by the index of the call at fault, or None for its text."""
        if self._options.vet:
            found = {warning.call: warning.text for warning in await self._vet(text, calls)}
        else:
            checked = (self.session.check(call.tool, call.arguments) for call in calls)
            found = {index: warning.text for index, warning in enumerate(checked) if warning}
        self._warnings += [{"reply": self._asked, "text": text} for text in found.values()]
        return found

    def report(self) -> dict[str, Any]:
        """What the coach did, for the harness's results. `research/lift/harnesses.py` reads it."""
        verdict = self.session.verdict
        return {
            "session": self.session.id,
            "model": self._options.model,
            "policy": self._options.policy,
            "cost": verdict.cost if verdict else 0.0,
            "priced": verdict.priced if verdict else True,
            "waited": round(self._waited, 3),
            "reviews": self._reviews,
            "vets": self._vets,
            "objections": self._objections,
            "degraded": dict(self._degraded),
            "reminders": list(self._reminders),
            "warnings": list(self._warnings),
        }

    async def _vet(self, text: str | None, calls: Sequence[Call]) -> list[CallWarning]:
        """`Session.vet_reply` in its two parts, to count the replies that went to the model."""
        proposal = self.session._handle.propose(text, map(wire_call, calls))
        if proposal.vet is None:
            return proposal.warnings
        self._vets += 1
        started = time.monotonic()
        try:
            warnings = await self.session._vet(proposal, self._options.vet)
        finally:
            waited = time.monotonic() - started
            self._waited += waited
        if waited >= (self._options.vet or 0):
            self._degraded["late_vet"] += 1
        self._objections += len(warnings) - len(proposal.warnings)
        return warnings

    def _count_review(self) -> None:
        verdict = self.session.verdict
        if verdict is None or not self.session._handle.answered:
            cause: str | None = "late"
        elif verdict.muted or verdict.decision != "skipped":
            # A muted verdict counts as degraded. Otherwise shadow mode or a holdout would make an
            # uncoached trial look coached.
            cause = verdict.muted or verdict.degraded
        else:
            return
        self._reviews += 1
        if cause:
            self._degraded[cause] += 1


@asynccontextmanager
async def coach_trial(
    options: Options, name: str, task: str, instructions: str, tools: Iterable[ToolLike]
) -> AsyncIterator[Coaching]:
    options = options.with_defaults()
    # Harnesses try a task again under the same name, and no attempt may learn from another.
    session_id = f"{name}-{secrets.token_hex(6)}"
    async with (
        connect(options.url, tenant=options.tenant, model=options.model) as coach,
        coach.session(
            session_id,
            task,
            instructions=instructions,
            tools=tools,
            policy=options.policy,
            scope=options.scope,
            labels=options.labels,
        ) as session,
    ):
        try:
            yield Coaching(session, options)
        finally:
            # An embedded session ends with its coach, and nobody would read its recap.
            if options.url is not None:
                await session.finish(wait=0)
