"""`memcoach train sft` and `memcoach train grpo`."""

import json
import math
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from memcoach.cli.terminal import out as terminal
from memcoach.cli.terminal import plain
from memcoach.errors import ConfigError, missing_extra
from memcoach.research.training import rewards, rows
from memcoach.research.training.options import Options

app = Typer(help="Train an open model as the coach.", no_args_is_help=True)


def _positive(value: float) -> float:
    if not 0 < value < math.inf:
        raise ConfigError("--epochs and --learning-rate must be numbers above 0.")
    return value


Data = Annotated[
    list[Path], Argument(metavar="EXPORT...", help="Folders from `memcoach export`, or files.")
]
Model = Annotated[str, Option(help="A Hugging Face model's name, or a folder.")]
Out = Annotated[Path, Option(help="The folder for the trained model, ready to serve.")]
ChatTemplate = Annotated[
    str | None, Option(help="A Jinja file, or `compact`. Default: the model's own.")
]
Context = Annotated[
    int | None, Option(min=1, help="The most tokens in an example. Default: the model's limit.")
]
Epochs = Annotated[float, Option(callback=_positive, help="Passes over the data.")]
Steps = Annotated[int | None, Option(min=1, help="Optimizer steps, in place of --epochs.")]
LearningRate = Annotated[float, Option(callback=_positive, help="The peak learning rate.")]
BatchSize = Annotated[int, Option(min=1, help="Sequences on each device at once.")]
Accumulate = Annotated[int, Option(min=1, help="Batches in each optimizer step.")]
LoraRank = Annotated[int, Option(min=1, help="The rank of LoRA, on every linear layer.")]
LoraLayers = Annotated[
    int | None, Option(min=1, help="Train only the top so many blocks. Default: all of them.")
]
SaveEvery = Annotated[int, Option(min=1, help="Steps between checkpoints.")]
Resume = Annotated[bool, Option("--resume", help="Carry on from the last checkpoint in --out.")]
Seed = Annotated[int, Option(min=0, max=2**32 - 1, help="For LoRA, shuffling and sampling.")]
Overrides = Annotated[
    list[str] | None,
    Option("--set", metavar="FIELD=VALUE", help="Any field of TRL's config. It can be repeated."),
]


@app.command()
def sft(
    data: Data,
    model: Model,
    out: Out,
    chat_template: ChatTemplate = None,
    context: Context = None,
    epochs: Epochs = 2,
    steps: Steps = None,
    learning_rate: LearningRate = 2e-4,
    batch_size: BatchSize = 1,
    accumulate: Accumulate = 8,
    lora_rank: LoraRank = 16,
    lora_layers: LoraLayers = None,
    save_every: SaveEvery = 50,
    resume: Resume = False,
    seed: Seed = 0,
    overrides: Overrides = None,
) -> None:
    """Teach a model to review as the teacher did."""
    options = _options(locals())
    examples = rows.read(data, rows.TRAIN, rows.Example)
    with _train_extra():
        from memcoach.research.training.sft import train
    train(examples, options)
    _say_saved(out)


@app.command()
def grpo(
    data: Data,
    model: Model,
    out: Out,
    reward: Annotated[
        list[str] | None,
        Option(metavar="MODULE:FUNCTION", help="A reward of your own. It can be repeated."),
    ] = None,
    built_in_rewards: Annotated[bool, Option(help="Add the product's own checks.")] = True,
    generations: Annotated[int, Option(min=2, help="Reviews sampled for each turn.")] = 8,
    reply_tokens: Annotated[int, Option(min=1, help="The most tokens in a review.")] = 1024,
    chat_template: ChatTemplate = None,
    context: Context = None,
    epochs: Epochs = 1,
    steps: Steps = None,
    learning_rate: LearningRate = 1e-5,
    batch_size: BatchSize = 1,
    accumulate: Accumulate = 16,
    lora_rank: LoraRank = 16,
    lora_layers: LoraLayers = None,
    save_every: SaveEvery = 10,
    resume: Resume = False,
    seed: Seed = 0,
    overrides: Overrides = None,
) -> None:
    """Teach a model when to speak, on the turns just before mistakes and on quiet ones."""
    options = _options(locals())
    chosen = [*(rewards.BUILT_IN if built_in_rewards else ()), *map(rewards.load, reward or ())]
    if not chosen:
        raise ConfigError("--no-built-in-rewards needs a --reward of your own.")
    pivots = rows.read(data, rows.PIVOTS, rows.Pivot)
    with _train_extra():
        from memcoach.research.training.grpo import train
    train(pivots, options, chosen, generations, reply_tokens)
    _say_saved(out)


def _options(arguments: Mapping[str, Any]) -> Options:
    """From a command's arguments, which have the names of the fields."""
    shared = {field.name: arguments[field.name] for field in fields(Options)}
    shared["overrides"] = dict(map(_override, shared["overrides"] or ()))
    return Options(**shared)


def _override(text: str) -> tuple[str, object]:
    field, equals, value = text.partition("=")
    if not equals:
        raise ConfigError(f"--set {text}: write FIELD=VALUE, such as weight_decay=0.01.")
    with suppress(ValueError):
        return field.strip(), json.loads(value.lower() if value in ("True", "False") else value)
    return field.strip(), value


@contextmanager
def _train_extra() -> Iterator[None]:
    # Unless this is set, TRL reports each run to Hugging Face.
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    try:
        yield
    except ImportError as error:
        raise missing_extra("train", "`memcoach train`") from error


def _say_saved(out: Path) -> None:
    if os.environ.get("RANK", "0") == "0":
        text = f"Saved the model in {out}, with a plot in {out / 'progress.png'}."
        terminal.print(plain(text), soft_wrap=True)
