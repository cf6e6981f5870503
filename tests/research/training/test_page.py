"""docs/judging/training.md"""

import inspect
import re
import shlex
from pathlib import Path

import pytest

from memcoach.cli import train
from memcoach.research.training import rewards
from tests.research.training.runs import every_step, save, tau_run
from tests.rig.commands import run

PAGE = (Path(__file__).parents[3] / "docs/judging/training.md").read_text()


def block(language):
    return re.search(rf"```{language}\n(.*?)```", PAGE, re.S)[1]


def test_the_defaults_and_the_rewards_are_those_of_the_code():
    listed = re.findall(r"^\| `--([a-z-]+)` \| ([\d.e-]+) \| ([\d.e-]+) \|", PAGE, re.M)
    assert len(listed) > 5
    for flag, *defaults in listed:
        for command, default in zip((train.sft, train.grpo), defaults, strict=True):
            parameter = inspect.signature(command).parameters[flag.replace("-", "_")]
            assert parameter.default == float(default)
    assert all(f"| `{reward.__name__}` |" in PAGE for reward in rewards.BUILT_IN)


def test_the_example_reward_scores_replies():
    defined = {}
    exec(block("python"), defined)
    texts = ("You must stop.", "It failed before.")
    replies = [[{"tool_calls": [{"name": "remind", "arguments": {"text": t}}]}] for t in texts]
    assert defined["no_orders"](completions=replies, expected=["remind"] * 2) == [-0.5, 0]


@pytest.mark.training
@pytest.mark.timeout(600)
def test_the_first_commands_run(tmp_path):
    pytest.importorskip("trl")
    from tests.research.training import tiny

    save(tmp_path / "runs.json", [tau_run(1), tau_run(2)])
    tiny.save(tmp_path / "tiny")
    text = re.sub(r"HuggingFaceTB/\S+", "tiny", block("sh")).replace("runs/*.json", "runs.json")
    brief = ("", "--steps 1", "--steps 1 --reply-tokens 2")
    for line, more in zip(text.splitlines(), brief, strict=True):
        arguments = shlex.split(f"{line} {more}")[1:]
        run(*arguments, cwd=tmp_path, MEMCOACH_CONFIG=str(every_step(tmp_path)))
    assert (tmp_path / "coach-grpo/model.safetensors").exists()
