"""The whole loop on a CPU: export, SFT, GRPO, serve, evaluate, and coach a session over the bus.

The teachers are the rules on the mini-swe-agent runs, and the recorded Opus reviews on the paper's.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from transformers import AutoModelForCausalLM

from memcoach.cli.processes import HOST
from memcoach.research.training.template import COMPACT, Template
from tests.rig.data import DATA, SETS
from tests.rig.environment import isolate, model_variables
from tests.rig.servers import Deployment, Lab, Process, free_port

STAGES = ("untrained", "sft", "grpo")
SHORT_RUN = "paper/hf-model-inference.baseline.atif.json"
SETTINGS = {
    "MEMCOACH_CONFIG": str(Path(__file__).resolve().with_name("short_windows.toml")),
    "MEMCOACH_POLICY": "short",
    # Otherwise glibc hands each large tensor back to the kernel, and faults it in again.
    "MALLOC_MMAP_THRESHOLD_": str(2**30),
    "MALLOC_TRIM_THRESHOLD_": str(2**32),
}


class Server(Process):
    """`transformers serve`, for one folder."""

    def __init__(self, folder: str) -> None:
        self.port = free_port()
        self.url = f"http://{HOST}:{self.port}"
        command = [
            Path(sys.executable).with_name("transformers"), "serve", folder, "--device", "cpu",
            "--host", HOST, "--port", self.port,
        ]  # fmt: skip
        # Decoding gains little from a second thread, so two servers take a core each.
        variables = os.environ | {"OMP_NUM_THREADS": "1"}
        log = Path(f"{folder}.log")
        super().__init__("transformers serve", command, log, self._answers, variables)

    def _answers(self) -> bool:
        with urllib.request.urlopen(f"{self.url}/health", timeout=5):
            return True


def memcoach(*arguments: object) -> str:
    """Runs a command, and gives what it printed if that is JSON."""
    command = [sys.executable, "-m", "memcoach", *map(str, arguments)]
    kept = subprocess.PIPE if "--json" in arguments else None
    return subprocess.run(command, check=True, stdout=kept, text=True).stdout or ""


def export(coding_runs: int) -> list[str]:
    """Returns the held-out files to evaluate on, the paper's first."""
    coding = sorted(DATA.glob(SETS["mini-swe-agent"]))
    # The rules remind about once in a hundred steps. A fifth of the tasks would hold out too few
    # reminders, and all of the silence would teach nothing else.
    memcoach("export", *coding, "--out", "rules", "--test-share", 0.4, "--keep-silent", 0.05)
    paper = sorted(DATA.glob("paper/*.coached.atif.json"))
    teacher = ("--recorded", "--policy", "short")
    memcoach("export", *paper, "--out", "opus", *teacher, "--keep-silent", 0.5)

    # There is time to evaluate only a few runs. Those with the most reminders are chosen, as recall
    # needs some to count.
    lines = memcoach("replay", *_held_out("rules"), "--policy", "rules", "--json").splitlines()
    reminded = Counter(line["file"] for line in map(json.loads, lines) if line["reminder"])
    return _held_out("opus") + [file for file, _ in reminded.most_common(coding_runs)]


def _held_out(folder: str) -> list[str]:
    summary = json.loads(Path(folder, "summary.json").read_text())
    return [session.rpartition("/")[0] for session in summary["test"]["sessions"]]


def save_untrained(model: str) -> None:
    """Saves the base model with the trained ones' template, as its own would hide the tools."""
    AutoModelForCausalLM.from_pretrained(model, dtype="float32").save_pretrained("untrained")
    Template(model, COMPACT).tokenizer.save_pretrained("untrained")


def train(stage: str, model: str, steps: int, *options: object) -> None:
    if Path(stage, "model.safetensors").exists():
        print(f"The model in {stage}/ is from an earlier run.")
        return
    memcoach(
        "train", stage, *options, "--model", model, "--out", stage, "--steps", steps,
        "--lora-layers", 15,
    )  # fmt: skip


def serve(held_out: list[str]) -> str:
    """Evaluates each stage, and returns how the last one coached a session over the bus."""
    with Lab(Path()) as lab, ThreadPoolExecutor(2) as pool:
        servers = {stage: Server(stage) for stage in STAGES}
        for server in servers.values():
            lab.launch(server).wait()
            lab.callback(server.stop)
        models = [f"--model=openai:{stage}@{server.url}/v1" for stage, server in servers.items()]
        compare = ("eval", *held_out, "--out", "eval")
        replays = [pool.submit(memcoach, *compare, model, "--json") for model in models]
        coached = pool.submit(coach_over_the_bus, servers["grpo"], DATA / SHORT_RUN)
        for replay in replays:
            replay.result()
        # The replays are kept, so this only scores them side by side.
        memcoach(*compare, *models, "--reference", "rules")
        return coached.result()


def coach_over_the_bus(server: Server, file: Path) -> str:
    with tempfile.TemporaryDirectory() as folder, Lab(Path(folder)) as lab:
        deployment = Deployment(lab, MEMCOACH_MODEL="openai:grpo", **model_variables(server.url))
        deployment.add_workers()
        printed = memcoach("replay", file, "--url", deployment.url, "--json")
        verdicts = list(map(json.loads, printed.splitlines()))
        os.environ.update(MEMCOACH_REDIS_URL=deployment.settings.redis_url)
        shown = json.loads(memcoach("show", verdicts[0]["session"], "--json"))
    asked = [review for review in shown["reviews"] if review["usage"]]
    if not asked:
        raise SystemExit("The worker never called the model.")
    outcomes = Counter(review["degraded"] or review["decision"] for review in asked)
    return f"{len(verdicts)} verdicts, and {len(asked)} reviews by the model: {dict(outcomes)}"


def print_results(report: dict[str, Any]) -> None:
    print("| Stage | Valid | Precision, rules | Recall, rules | Precision, Opus | Recall, Opus |")
    print("|---" * 6 + "|")
    arms = {arm["model"]: arm for arm in report["arms"]}
    for arm in (arms[f"openai:{stage}"] for stage in STAGES):
        shares = [arm["valid"]]
        shares += [arm[t][m] for t in ("reference", "recorded") for m in ("precision", "recall")]
        cells = (f"{share['count']} of {share['of']}" for share in shares)
        print(f"| {arm['model']} | {' | '.join(cells)} |")


@contextmanager
def timed(name: str, times: list[str]) -> Iterator[None]:
    print(f"\n== {name}", flush=True)
    began = time.monotonic()
    yield
    times.append(f"{name}: {(time.monotonic() - began) / 60:.1f} min")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("training-loop"), help="a new folder")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--sft-steps", type=int, default=200)
    parser.add_argument("--grpo-steps", type=int, default=10)
    parser.add_argument("--coding-runs", type=int, default=1, help="how many to evaluate on")
    parser.add_argument("--resume", action="store_true", help="keep the models that are done")
    options = parser.parse_args()
    if not DATA.is_dir():
        raise SystemExit(f"No recorded runs at {DATA}. See docs/contributing.md.")
    if options.out.exists() and not options.resume:
        raise SystemExit(f"{options.out} exists. Add --resume, or choose another --out.")
    model = str(Path(options.model).resolve()) if Path(options.model).is_dir() else options.model
    options.out.mkdir(parents=True, exist_ok=True)
    os.chdir(options.out)

    times: list[str] = []
    with timed("In all", times):
        # First, as the download may need the shell's proxy.
        save_untrained(model)
        isolate()
        os.environ.update(SETTINGS)
        with timed("Export", times):
            held_out = export(options.coding_runs)
        with timed("SFT", times):
            # This model cannot learn Opus's free text, whose large gradients would drown the one
            # token that decides. Clipping this hard makes every review that is still wrong count
            # the same.
            clipped = ("--set", "max_grad_norm=0.1")
            tuning = ("--learning-rate", 1e-3, "--accumulate", 1)
            train("sft", "untrained", options.sft_steps, "rules", "opus", *tuning, *clipped)
        with timed("GRPO", times):
            tuning = ("--learning-rate", 1e-4, "--accumulate", 4)
            sampling = ("--generations", 4, "--reply-tokens", 200)
            train("grpo", "sft", options.grpo_steps, "rules", *tuning, *sampling)
        with timed("Serve, evaluate and coach", times):
            coached = serve(held_out)

    print("\nHeld out:", ", ".join(Path(file).name for file in held_out))
    print_results(json.loads(Path("eval/report.json").read_text()))
    print(f"Over the bus: {coached}", *times, sep="\n")


if __name__ == "__main__":
    main()
