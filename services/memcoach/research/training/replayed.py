"""Episodes from recorded runs. The embedded coach reviews each, with its real prompts."""

from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from memcoach.client.coach import open_coach
from memcoach.client.feed import feed, patience
from memcoach.core.bank import Bank, Delete, Edit, Entry, Kind, Save, UpdateStatus, apply
from memcoach.core.chat import ToolCall
from memcoach.core.policies.with_vets import VettingPolicy
from memcoach.core.review import Outcome
from memcoach.engine.models.base import Model
from memcoach.errors import ConfigError
from memcoach.research.evaluation.mistakes import mistakes
from memcoach.research.evaluation.recorded import SUFFIX, RecordedReview, recorded_reviews
from memcoach.research.training.episodes import Episode, Turn, task_name, turns_of
from memcoach.research.training.stand_in_teacher import StandInTeacher, Target
from memcoach.settings import Settings
from memcoach.trajectories import read_runs
from memcoach.trajectories.run import Run
from memcoach.wire.messages import Reminder, Start, Tool
from memcoach.wire.secrets import Masker
from memcoach.wire.subjects import DEFAULT_TENANT


class Source(NamedTuple):
    session: str
    start: Start
    run: Run
    reviews: dict[int, RecordedReview] | None

    @property
    def task(self) -> str:
        return self.run.task_id or task_name(self.run.task)


def read_sources(
    files: Sequence[Path], policy: str, tools: tuple[Tool, ...], *, recorded: bool
) -> list[Source]:
    sources = []
    for file in files:
        runs = read_runs(file)
        reviews = recorded_reviews(file, runs) if recorded else None
        if recorded and reviews is None:
            raise ConfigError(
                f"{file}: --recorded needs its reviews in NAME{SUFFIX}, beside NAME.json,"
                " NAME.atif.json or NAME.coached.atif.json."
            )
        for place, run in enumerate(runs):
            start = Start(
                task=run.task,
                instructions=run.instructions,
                tools=tools or run.tools,
                policy=policy,
            )
            sources.append(Source(f"{file}/{place}", start, run, reviews))
    return sources


async def episodes(
    sources: Sequence[Source], settings: Settings, max_cost: float | None
) -> AsyncIterator[Episode]:
    """The teacher is the recorded reviews, or else the model in the settings, or else the rules."""
    spent = 0.0
    for source in sources:
        run = source.run
        if source.reviews is None and settings.model:
            left = None if max_cost is None else max(max_cost - spent, 0)
            turns = await _review(replace(source.start, budget=left), run, settings)
            spent += sum(used.cost for turn in turns for used in turn.record.usage)
        else:
            turns = await _teach(source, settings)
        found = {mistake.step for mistake in mistakes(run, source.start.tools)}
        yield Episode(source.session, source.task, run.score, turns, found)


async def _teach(source: Source, settings: Settings) -> list[Turn]:
    # This teacher has no word on a proposed call. A vet would teach a model to pass everything,
    # and take the place of a review that the teacher does have, so these sessions have none.
    policies = {
        name: replace(policy, most_vets=0) if isinstance(policy, VettingPolicy) else policy
        for name, policy in settings.policies.items()
    }
    # Nothing is spent, so no budget applies.
    free = Settings(policies=policies, secret_patterns=settings.secret_patterns)
    if source.reviews is None:
        targets = await _rules_targets(source, free)
    else:
        targets = _recorded_targets(source.reviews, Masker(settings.secret_patterns))
    teacher = StandInTeacher(targets, settings.policies[str(source.start.policy)])
    turns = await _review(source.start, source.run, free, teacher, teacher.note)
    return [
        turn
        for turn in turns
        if (target := targets.get(turn.record.through))
        and (target.recap or "end" not in turn.record.triggers)
    ]


async def _rules_targets(source: Source, settings: Settings) -> dict[int, Target]:
    targets: dict[int, Target] = {}

    def note(outcome: Outcome) -> None:
        state = outcome.state
        if outcome.record and (outcome.start or outcome.steps):
            targets[state.answered] = Target(state.bank, outcome.record.reminder)
        if state.recap:
            targets[state.answered] = targets[state.answered]._replace(recap=state.recap)

    await _review(replace(source.start, policy="rules"), source.run, settings, None, note)
    return targets


def _recorded_targets(reviews: Mapping[int, RecordedReview], masker: Masker) -> dict[int, Target]:
    """The recorded reviews as targets, masked because saved text returns in later prompts."""
    bank, targets = Bank(), {}
    for step, review in sorted(reviews.items()):
        for call in review.edits:
            bank = apply(bank, _edit(call, bank, step, masker))
        text = masker.mask(review.reminder or "")
        targets[step] = Target(bank, Reminder("", text, step, 0) if text else None)
    return targets


def _edit(call: ToolCall, bank: Bank, step: int, masker: Masker) -> Edit:
    if call.name == "memory_delete":
        return Delete(call.arguments["memory_id"])
    content = masker.mask(call.arguments["content"])
    if call.name == "memory_update_status":
        return UpdateStatus(content)
    kind: Kind = "knowledge" if call.name == "memory_save_knowledge" else "procedural"
    return Save(kind, Entry(bank.next_id(kind), content, step=step))


async def _review(
    start: Start,
    run: Run,
    settings: Settings,
    model: Model | None = None,
    note: Callable[[Outcome], None] = lambda _: None,
) -> list[Turn]:
    turns: list[Turn] = []

    def observe(address: object, batch: object, outcome: Outcome) -> None:
        note(outcome)
        turns.extend(
            turns_of(outcome.record, outcome.exchanges, outcome.review_input, outcome.vets)
        )

    async with open_coach(
        settings, DEFAULT_TENANT, remote=False, model=model, observer=observe
    ) as coach:
        await feed(coach, "export", start, run.steps, run.score, patience(settings), lambda _: None)
    return turns
