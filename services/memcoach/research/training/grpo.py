"""GRPO on pivot turns: samples several reviews of each, and moves toward those that score best."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from datasets import Dataset
from msgspec.structs import asdict
from trl import GRPOConfig, GRPOTrainer

from memcoach.errors import ConfigError
from memcoach.research.training.job import Job
from memcoach.research.training.options import Options
from memcoach.research.training.rewards import Reward, check_pivots
from memcoach.research.training.rows import Pivot
from memcoach.research.training.template import Template, check_lengths


def train(
    pivots: Mapping[str, Pivot],
    options: Options,
    rewards: Sequence[Reward],
    generations: int,
    reply_tokens: int,
) -> None:
    check_pivots(pivots)
    job = Job(options)
    template = job.template
    if not template.parses:
        raise ConfigError(
            "The rewards need tool calls, and no parser is known for this chat template's. Put a"
            " `response_template` in the model's tokenizer_config.json, or use --chat-template."
        )
    arguments = job.arguments(
        GRPOConfig,
        num_generations=generations,
        max_completion_length=reply_tokens,
        # Rewards are not scaled within a group. If they were, a few characters of brevity would
        # weigh as much as the right decision.
        scale_rewards="none",
    )
    if len(pivots) < (needed := arguments.generation_batch_size // generations):
        raise ConfigError(
            f"One step takes {needed} pivot turns, and there are {len(pivots)}. Lower --batch-size"
            " or --accumulate."
        )
    prompts = {place: template.prompt(row.prompt, row.tools) for place, row in pivots.items()}
    lengths = {place: len(template.encode(text)) + reply_tokens for place, text in prompts.items()}
    check_lengths(lengths, job.context)

    # TRL gets the prompts as text, because it would run any tools that it was told of. It adds the
    # opening token itself, so the one that the template wrote is removed.
    opening = template.tokenizer.decode(template.tokenizer("")["input_ids"][:1])
    rows = [
        {"prompt": prompts[place].removeprefix(opening), "pivot": json.dumps(asdict(pivot))}
        for place, pivot in pivots.items()
    ]
    job.train(
        GRPOTrainer,
        arguments,
        train_dataset=Dataset.from_list(rows),
        reward_funcs=[_on_messages(reward, template, reply_tokens) for reward in rewards],
    )


def _on_messages(reward: Reward, template: Template, reply_tokens: int) -> Reward:
    """Gives a reward what TRL would for a conversational data set: messages, and the columns."""

    def score(
        prompts: list[str],
        completions: list[str],
        completion_ids: list[list[int]],
        pivot: list[str],
        **others: Any,
    ) -> Sequence[float | None]:
        rows = [json.loads(row) for row in pivot]
        columns = {name: [row[name] for row in rows] for name in rows[0]}
        replies = [
            # As in serving, no call of a reply that was cut short is run.
            [template.parse(template.encode(prompt), ids, row["tools"])]
            if len(ids) < reply_tokens
            else [{"role": "assistant", "content": text}]
            for prompt, text, ids, row in zip(
                prompts, completions, completion_ids, rows, strict=True
            )
        ]
        return reward(
            prompts=columns.pop("prompt"),
            completions=replies,
            completion_ids=completion_ids,
            **columns | others,
        )

    score.__name__ = getattr(reward, "__name__", type(reward).__name__)
    return score
