"""What SFT and GRPO share: the model, LoRA, checkpoints, and the folder that a server loads."""

import dataclasses
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, PeftModel
from transformers import AutoConfig, AutoModelForCausalLM, ProgressCallback, set_seed
from transformers.trainer_utils import get_last_checkpoint

from memcoach.errors import ConfigError
from memcoach.research.training.options import Options
from memcoach.research.training.progress import Bar, draw
from memcoach.research.training.template import Template
from memcoach.wire.text import one_line


class Job:
    def __init__(self, options: Options) -> None:
        self.options = options
        self._checkpoints = options.out / "checkpoints"
        self._resume_from = self._last_checkpoint()
        with _loading(options.model):
            config = AutoConfig.from_pretrained(options.model).get_text_config()
            self.template = Template(options.model, options.chat_template)
        limits = (options.context, getattr(config, "max_position_embeddings", None))
        self.context: int = min(filter(None, limits), default=10**9)
        self._layers: int = config.num_hidden_layers
        self._gpu = torch.cuda.is_available()
        self._bf16 = self._gpu and torch.cuda.is_bf16_supported()

    def arguments(self, kind: Any, **own: Any) -> Any:
        """TRL's config. `kind` is its class."""
        options = self.options
        if unknown := options.overrides.keys() - {field.name for field in dataclasses.fields(kind)}:
            raise ConfigError(f"--set: TRL's {kind.__name__} has no field `{min(unknown)}`.")
        shared = {
            "output_dir": str(self._checkpoints),
            "num_train_epochs": options.epochs,
            "max_steps": options.steps or -1,
            "learning_rate": options.learning_rate,
            "warmup_steps": 0.05,
            "per_device_train_batch_size": options.batch_size,
            "gradient_accumulation_steps": options.accumulate,
            "save_steps": options.save_every,
            "save_total_limit": 2,
            "logging_steps": 1,
            "report_to": "none",
            "seed": options.seed,
            "use_cpu": not self._gpu,
            "bf16": self._bf16,
            # This saves memory for a third more computing, which a CPU cannot spare.
            "activation_checkpointing": self._gpu,
            "ddp_find_unused_parameters": False,
        }
        try:
            return kind(**shared | own | options.overrides)
        except (TypeError, ValueError) as error:
            raise ConfigError(f"TRL refuses these options: {error}") from None

    def train(self, kind: Any, arguments: Any, **own: Any) -> None:
        """Runs a trainer of TRL's class `kind`, and saves the result."""
        set_seed(self.options.seed)
        trainer = kind(
            model=self._load(),
            args=arguments,
            processing_class=self.template.tokenizer,
            peft_config=self._lora(),
            **own,
        )
        if trainer.pop_callback(ProgressCallback):
            trainer.add_callback(Bar())
        trainer.train(resume_from_checkpoint=self._resume_from)
        adapter = self.options.out / "adapter"
        trainer.save_model(str(adapter))
        if trainer.is_world_process_zero():
            history = trainer.state.log_history
            (self.options.out / "progress.json").write_text(json.dumps(history, indent=1))
            draw(history, self.options.out / "progress.png")
            # A fresh copy, as the trained one may be sharded across devices.
            tuned = PeftModel.from_pretrained(self._load(), adapter, torch_device="cpu")
            tuned.merge_and_unload().save_pretrained(self.options.out)
            self.template.tokenizer.save_pretrained(self.options.out)
        trainer.accelerator.end_training()

    def _lora(self) -> Any:
        rank, tuned = self.options.lora_rank, self.options.lora_layers or self._layers
        frozen = "|".join(map(str, range(self._layers - tuned)))
        return LoraConfig(
            r=rank,
            lora_alpha=2 * rank,
            target_modules="all-linear",
            exclude_modules=rf".*\.(?:layers|h)\.(?:{frozen})\..*" if frozen else None,
            task_type="CAUSAL_LM",
        )

    def _load(self) -> Any:
        with _loading(self.options.model):
            dtype = torch.bfloat16 if self._bf16 else torch.float32
            return AutoModelForCausalLM.from_pretrained(self.options.model, dtype=dtype)

    def _last_checkpoint(self) -> str | None:
        out = self.options.out
        if out.resolve() == Path(self.options.model).resolve():
            raise ConfigError("--out is the folder of --model, and would overwrite it.")
        try:
            self._checkpoints.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise ConfigError(f"--out: cannot write {out}: {error.strerror}.") from None
        last: str | None = get_last_checkpoint(str(self._checkpoints))
        if self.options.resume and not last:
            raise ConfigError(f"--resume: there is no checkpoint in {self._checkpoints}.")
        if not self.options.resume and (last or (out / "config.json").exists()):
            raise ConfigError(f"{out} holds an earlier run. Add --resume, or choose another --out.")
        return last


@contextmanager
def _loading(model: str) -> Iterator[None]:
    try:
        yield
    except ConfigError:
        raise
    except (OSError, ValueError) as error:
        raise ConfigError(
            f"Cannot load {model} as a Hugging Face model or folder: {one_line(str(error), 300)}"
        ) from None
