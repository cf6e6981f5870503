"""Reads the result files of Harbor and tau2-bench as trials, those that crashed included."""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct, field

from memcoach.errors import ConfigError
from memcoach.research.lift.report import LARGEST_SCORE
from memcoach.settings import coach_name
from memcoach.trajectories.documents import read_documents
from memcoach.trajectories.run import convert

T = TypeVar("T")
Count = Annotated[int, Meta(ge=0, le=10**12)]
Score = Annotated[float, Meta(ge=-LARGEST_SCORE, le=LARGEST_SCORE)]

FILE_BYTES = 2**30

# Harbor has Terminal-Bench 2.0 under an older and a newer name.
_BENCHMARKS = {"terminal-bench/terminal-bench-2": "terminal-bench"}
_DEPTH = 3
_EXPECTED = "Give a Harbor job folder, or tau2-bench's results.json or a folder of them."


class Trial(Struct, frozen=True):
    """One attempt at one task. `score` is None if it crashed or was never graded.

    `steps` counts the agent's replies, `degraded` the reviews that failed or came too late.
    `coach` is the policy and the model, where the trial names them.
    """

    benchmark: str
    domain: str
    task: str
    score: float | None
    steps: int
    agent_model: str
    coached: bool
    coach_cost: float
    reminders: int
    degraded: int = 0
    coach: str = ""
    priced: bool = True


def read_trials(path: Path) -> list[Trial]:
    """The trials in a result file, or in all those under a folder."""
    try:
        trials = list(_in_folder(path, _DEPTH)) if path.is_dir() else _in_file(path, named=True)
    except OSError as error:
        raise ConfigError(f"{error.filename}: {error.strerror}.") from None
    if not trials:
        raise ConfigError(f"{path}: there are no trials here. {_EXPECTED}")
    return trials


def _in_folder(folder: Path, depth: int) -> Iterator[Trial]:
    # The search stops at a trial or a run: the agent wrote what is below, under any name it liked.
    if (folder / "trial.log").exists() and not (folder / "result.json").exists():
        yield _interrupted(folder / "config.json")
    elif (folder / "results.json").exists():
        yield from _in_file(folder / "results.json", named=True)
    else:
        own = folder / "result.json"
        if own.exists() and (trials := _in_file(own)):
            yield from trials
            return
        for path in sorted(folder.glob("[!.]*")):
            if path.is_dir() and depth:
                yield from _in_folder(path, depth - 1)
            elif path.suffix == ".json":
                yield from _in_file(path)


def _in_file(path: Path, *, named: bool = False) -> list[Trial]:
    """A file that the user did not name may be something else, and then has no trials."""
    document = _load(path)
    keys = document if isinstance(document, dict) else {}
    if "info" in keys and "tasks" in keys:
        return _tau2_trials(path, _convert(path, document, _Tau2Results))
    if "task_name" in keys and "config" in keys:
        return [_harbor_trial(path, _convert(path, document, _HarborResult))]
    if named and "n_total_trials" in keys:
        return list(_in_folder(path.parent, 1))
    if named:
        raise ConfigError(f"{path}: this is no result file of a harness. {_EXPECTED}")
    return []


def _load(path: Path) -> Any:
    """Avoids msgspec's decoder, as tau2-bench can write NaN and half a surrogate pair."""
    first, *more = read_documents(path, FILE_BYTES)
    if more:
        raise ConfigError(f"{path}: line {more[0].line}: a result file holds one JSON value.")
    return first.value


def _convert(path: Path, document: Any, kind: type[T]) -> T:
    try:
        return convert(document, kind, strict=True)
    except msgspec.ValidationError as error:
        raise ConfigError(f"{path}: {error}.") from None


class _Report(Struct):
    """What the adapters record: see `integrations/_benchmark.py`."""

    policy: str | None = None
    model: str | None = None
    cost: Annotated[float, Meta(ge=0, le=1e12)] = 0.0
    priced: bool = True
    reminders: list[Any] = []
    degraded: dict[str, Count] = {}


def _coaching(reports: list[_Report]) -> tuple[float, int, int, str, bool]:
    return (
        sum((report.cost for report in reports), 0.0),
        sum(len(report.reminders) for report in reports),
        sum(sum(report.degraded.values()) for report in reports),
        coach_name(reports[-1].policy, reports[-1].model) if reports else "",
        all(report.priced for report in reports),
    )


# Harbor writes a folder for each trial, with a config.json first and a result.json at the end.


class _Agent(Struct):
    name: str | None = None
    import_path: str | None = None
    model_name: str | None = None


class _Task(Struct):
    name: str | None = None
    path: str | None = None
    source: str | None = None


class _HarborConfig(Struct):
    task: _Task
    agent: _Agent = field(default_factory=_Agent)


class _Metadata(Struct):
    n_episodes: Count = 0
    memcoach: _Report | None = None


class _Context(Struct):
    metadata: _Metadata | None = None


class _Phase(Struct):
    agent_result: _Context | None = None


class _Grade(Struct):
    rewards: dict[str, Score] | None = None


class _HarborResult(_Phase, kw_only=True):
    config: _HarborConfig
    agent_info: _Agent = field(default_factory=_Agent)
    verifier_result: _Grade | None = None
    # False when the task was graded after an outage of the agent's model, say.
    reward_valid: bool = True
    step_results: list[_Phase] | None = None


def _interrupted(path: Path) -> Trial:
    return _harbor_trial(path, _HarborResult(config=_convert(path, _load(path), _HarborConfig)))


def _harbor_trial(path: Path, result: _HarborResult) -> Trial:
    task, agent = result.config.task, result.config.agent
    rewards = result.verifier_result.rewards if result.verifier_result else None
    score = None
    if rewards and result.reward_valid:
        if len(rewards) > 1 and "reward" not in rewards:
            raise ConfigError(
                f"{path}: there are several rewards ({', '.join(rewards)}), and none is"
                " called `reward`."
            )
        score = rewards.get("reward", next(iter(rewards.values())))
    contexts = [phase.agent_result for phase in result.step_results or [result]]
    notes = [context.metadata for context in contexts if context and context.metadata]
    source = task.source or "harbor"
    return Trial(
        _BENCHMARKS.get(source, source),
        "",
        PurePosixPath(task.name or task.path or "").name,
        score,
        sum(note.n_episodes for note in notes),
        agent.model_name or "",
        any(
            "memcoach" in (n or "") for n in (agent.name, agent.import_path, result.agent_info.name)
        ),
        *_coaching([note.memcoach for note in notes if note.memcoach]),
    )


# tau2-bench writes one file for a domain, or else keeps each simulation in a folder beside it.


class _RawData(Struct):
    memcoach: _Report | None = None


class _Message(Struct):
    role: str
    raw_data: _RawData | None = None


class _Reward(Struct):
    reward: Score


class _Simulation(Struct):
    task_id: str | int
    reward_info: _Reward | None = None
    messages: list[_Message] | None = None


class _AgentInfo(Struct):
    implementation: str
    llm: str | None = None


class _EnvironmentInfo(Struct):
    domain_name: str


class _Info(Struct):
    agent_info: _AgentInfo
    environment_info: _EnvironmentInfo


class _Tau2Results(Struct):
    info: _Info
    simulations: list[_Simulation] = []


def _tau2_trials(path: Path, results: _Tau2Results) -> list[Trial]:
    apart = sorted(path.parent.glob("simulations/*.json")) if path.name == "results.json" else []
    agent, trials = results.info.agent_info, []
    for run in results.simulations or [_convert(file, _load(file), _Simulation) for file in apart]:
        messages = run.messages or []
        # The harness, not the agent, writes the greeting that opens a conversation.
        replies = [message for message in messages[1:] if message.role == "assistant"]
        reports = [m.raw_data.memcoach for m in replies if m.raw_data and m.raw_data.memcoach]
        trials.append(
            Trial(
                "tau2-bench",
                results.info.environment_info.domain_name,
                str(run.task_id),
                run.reward_info.reward if run.reward_info else None,
                len(replies),
                agent.llm or "",
                "memcoach" in agent.implementation,
                *_coaching(reports[-1:]),
            )
        )
    return trials
