import json
import sys
from pathlib import Path

import pytest

pytest.importorskip("trl")

from datasets import load_dataset
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM
from trl import SFTConfig, SFTTrainer
from typer.testing import CliRunner

from memcoach.cli import app
from memcoach.errors import ConfigError
from memcoach.research.training import rows, sft
from memcoach.research.training.template import Template
from tests.research.training import tiny
from tests.research.training.runs import calls, exported, tau_run
from tests.rig.commands import run
from tests.rig.servers import free_port

pytestmark = [pytest.mark.training, pytest.mark.timeout(600)]


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return tiny.save(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    (folder / "brief.txt").write_text("Coach.")
    config = folder / "brief.toml"
    config.write_text(
        "[policies.fleet]\ninterval = 1\nsteps_per_call = 1\nwindow_chars = 200\n"
        "prompts = { fleet = 'brief.txt' }"
    )
    exported(folder, tau_run(1), tau_run(2), config=config)
    return folder / "out"


def train(*arguments, template="compact"):
    chosen = ("--chat-template", template) if template else ()
    result = CliRunner().invoke(
        app, ["train", *map(str, (*arguments, *chosen))], catch_exceptions=False
    )
    assert result.exit_code == 0, result.output


def progress(out, key):
    return [entry[key] for entry in json.loads((out / "progress.json").read_text()) if key in entry]


def weights(out):
    return load_file(out / "model.safetensors")


def test_trl_reads_an_export_as_it_is(base, export, tmp_path):
    template = Template(str(base), "compact")
    file = export / rows.TRAIN
    data = load_dataset("json", data_files=str(file), split="train", cache_dir=tmp_path)
    config = SFTConfig(str(tmp_path), use_cpu=True, bf16=False, max_length=None)
    trainer = SFTTrainer(str(base), config, train_dataset=data, processing_class=template.tokenizer)
    examples = rows.read([file], rows.TRAIN, rows.Example).values()
    for ids, example in zip(trainer.train_dataset["input_ids"], examples, strict=True):
        ours = "".join(template.split(example.messages, example.tools))
        assert template.tokenizer.decode(ids).rstrip() == ours


def test_the_loss_is_on_the_coachs_turn_alone_and_it_parses_back(base, export):
    template = Template(str(base), "compact")
    for line in (export / rows.TRAIN).read_text().splitlines():
        row = json.loads(line)
        found = sft.tokens(template, "", rows.Example(**row))
        learnt = [label for label in found["labels"] if label >= 0]
        prompt = found["input_ids"][: -len(learnt)]
        assert template.tokenizer.decode(prompt).endswith("<|im_start|>assistant\n")
        assert learnt[-1] == template.tokenizer.eos_token_id
        assert calls({"messages": [template.parse(prompt, learnt, row["tools"])]}) == calls(row)


@pytest.mark.parametrize("name", ["qwen2_5", "qwen3_5_think", "qwen3_5_nothink", "llama3_1"])
def test_a_large_models_template_is_understood(base, name):
    file = Path(sys.modules["trl"].__file__).with_name("chat_templates") / f"{name}.jinja"
    assert Template(str(base), str(file)).parses


def test_sft_learns_and_a_resumed_run_ends_as_an_unbroken_one(base, export, tmp_path):
    options = ("sft", export, "--model", base, "--out", tmp_path, "--steps", 12, "--save-every", 6)
    options += ("--accumulate", 1, "--learning-rate", 0.02, "--lora-layers", 1)
    train(*options)
    losses, unbroken, before = progress(tmp_path, "loss"), weights(tmp_path), weights(base)
    assert max(losses[-3:]) < losses[0]
    changed = [name for name in before if not before[name].equal(unbroken[name])]
    assert {name.split(".")[2] for name in changed} == {"1"}
    assert (tmp_path / "progress.png").read_bytes().startswith(b"\x89PNG")
    assert AutoModelForCausalLM.from_pretrained(tmp_path)
    assert Template(str(tmp_path), None).parses

    with pytest.raises(ConfigError, match="Add --resume"):
        train(*options)
    (tmp_path / "checkpoints/checkpoint-12").rename(tmp_path / "lost")
    (tmp_path / "model.safetensors").unlink()
    train(*options, "--resume")
    assert all(weight.allclose(unbroken[name]) for name, weight in weights(tmp_path).items())


def test_grpo_adds_a_users_reward_and_learns_from_it(base, export, tmp_path, monkeypatch):
    (tmp_path / "own.py").write_text(
        "def even(prompts, completions, completion_ids, expected, **_):\n"
        "    assert prompts[0][0]['role'] == 'system' and expected[0] in ('remind', 'silent')\n"
        "    assert completions[0][0]['role'] == 'assistant'\n"
        "    return [sum(n % 2 for n in ids) for ids in completion_ids]\n"
    )
    monkeypatch.chdir(tmp_path)
    out = tmp_path / "out"
    options = ("--steps", 3, "--generations", 4, "--accumulate", 4, "--reply-tokens", 8)
    train("grpo", export, "--model", base, "--out", out, "--reward", "own:even", *options)
    assert progress(out, "rewards/valid_calls/mean") == [-1] * 3
    assert min(progress(out, "rewards/even/mean")) > 0
    assert any(not weight.equal(weights(base)[name]) for name, weight in weights(out).items())


@pytest.mark.parametrize("stage", [("sft",), ("grpo", "--generations", 2, "--reply-tokens", 4)])
def test_two_processes_train_through_accelerate(base, export, tmp_path, stage):
    # On a CPU, `accelerate launch` needs MPI. On GPUs it runs this same launcher.
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    launch += ["--master-addr", "127.0.0.1", "--master-port", str(free_port()), "-m", "memcoach"]
    options = ("--model", base, "--out", tmp_path / "out", "--chat-template", "compact")
    done = run("train", *stage, export, *options, "--steps", 2, "--accumulate", 2, program=launch)
    assert done.stdout.count("Saved the model") == 1
    assert len(list(tmp_path.glob("out/checkpoints/checkpoint-2/rng_state_*"))) == 2


@pytest.mark.parametrize("stage", ["sft", "grpo"])
@pytest.mark.parametrize(
    ("options", "template", "words"),
    [
        ((), None, "drops tools, so the model would never see them"),
        (("--context", 100), "compact", r"longer than the context of 100 tokens.*jsonl: line \d"),
        (("--resume",), "compact", "there is no checkpoint"),
        (("--set", "colour=red"), "compact", "has no field `colour`"),
        (("--set", "optim=guess"), "compact", "TRL refuses"),
        (("--epochs", "nan"), "compact", "numbers above 0"),
        ((), "absent.jinja", "absent.jinja: No such file"),
    ],
)
def test_a_mistake_is_named(base, export, tmp_path, stage, options, template, words):
    with pytest.raises(ConfigError, match=words):
        train(stage, export, "--model", base, "--out", tmp_path, *options, template=template)


def test_a_template_that_shows_tools_and_drops_their_calls_is_refused(base, tmp_path):
    (tmp_path / "half.jinja").write_text("{{ tools }}" + tiny.NO_TOOLS)
    with pytest.raises(ConfigError, match="drops tool calls"):
        Template(str(base), str(tmp_path / "half.jinja"))


def test_a_folder_that_holds_no_model_is_named(export, tmp_path):
    with pytest.raises(ConfigError, match="Cannot load"):
        train("sft", export, "--model", export, "--out", tmp_path)
