"""Supervised fine-tuning on exported reviews, with the loss on the coach's turn alone."""

from collections.abc import Mapping

from datasets import Dataset
from trl import SFTConfig, SFTTrainer

from memcoach.errors import ConfigError
from memcoach.research.training.job import Job
from memcoach.research.training.options import Options
from memcoach.research.training.rows import Example
from memcoach.research.training.template import Template, check_lengths

_NO_LOSS = -100


def train(examples: Mapping[str, Example], options: Options) -> None:
    job = Job(options)
    arguments = job.arguments(SFTConfig, max_length=None)
    rows = {place: tokens(job.template, place, example) for place, example in examples.items()}
    check_lengths({place: len(row["input_ids"]) for place, row in rows.items()}, job.context)
    job.train(SFTTrainer, arguments, train_dataset=Dataset.from_list(list(rows.values())))


def tokens(template: Template, place: str, example: Example) -> dict[str, list[int]]:
    """The two parts are encoded apart, as a server encodes the prompt before any reply exists."""
    if example.messages[-1].get("role") != "assistant":
        raise ConfigError(f"{place}: the last message must be the assistant's.")
    prompt, reply = map(template.encode, template.split(example.messages, example.tools))
    return {"input_ids": prompt + reply, "labels": [_NO_LOSS] * len(prompt) + reply}
