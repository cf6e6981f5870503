"""A model's chat template: how rows become tokens, and how a reply becomes tool calls again."""

import re
from collections.abc import Mapping
from contextlib import suppress
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2
from transformers import AutoTokenizer
from trl.chat_template_utils import add_response_schema, parse_response

from memcoach.core.chat import Reply, ToolCall
from memcoach.errors import ConfigError
from memcoach.research.training.rows import Message, assistant, calls_of
from memcoach.settings import read_text

COMPACT = "compact"

_ADVICE = f"Give --chat-template a Jinja file that has tools, or `{COMPACT}` for the built-in one."
_PROBE = [{"role": "system", "content": "Coach."}, {"role": "user", "content": "Review."}]
_PROBE_CALL = ToolCall("probe_tool", {"probe_text": "Probe value."})
_PROBE_TOOLS = [
    {
        "type": "function",
        "function": {
            "name": _PROBE_CALL.name,
            "description": "A probe.",
            "parameters": {"type": "object", "properties": {"probe_text": {"type": "string"}}},
        },
    }
]


class Template:
    """`tokenizer` carries the template and its parser, so a saved model is served with both."""

    def __init__(self, model: str, chosen: str | None) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(model)
        self._name = f"The chat template {chosen}" if chosen else f"The chat template of {model}"
        if chosen == COMPACT:
            text = resources.files(__package__).joinpath("compact.jinja").read_text("utf-8")
            self.tokenizer.chat_template = text
        elif chosen:
            self.tokenizer.chat_template = read_text(Path(chosen))
        if not self.tokenizer.chat_template:
            raise ConfigError(f"{model} has no chat template. {_ADVICE}")

        prompt, reply = self.split([*_PROBE, assistant(Reply((_PROBE_CALL,)))], _PROBE_TOOLS)
        for part, text in (("tools", prompt), ("tool calls", reply)):
            if _PROBE_CALL.name not in text:
                raise ConfigError(
                    f"{self._name} drops {part}, so the model would never see them. {_ADVICE}"
                )
        self.parses = self._find_parser(self.encode(prompt), self.encode(reply))

    def prompt(self, messages: list[Message], tools: list[Any]) -> str:
        return self._render(messages, tools, add_generation_prompt=True)

    def split(self, messages: list[Message], tools: list[Any]) -> tuple[str, str]:
        """The prompt as a server renders it, and the last message as the model must write it."""
        prompt, whole = self.prompt(messages[:-1], tools), self._render(messages, tools)
        if not whole.startswith(prompt):
            raise ConfigError(
                f"{self._name} writes a prompt in one way for serving and in another before a"
                f" reply, so training would not match serving. {_ADVICE}"
            )
        return prompt, whole.removeprefix(prompt).rstrip("\n")

    def encode(self, text: str) -> list[int]:
        return list(self.tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"])

    def parse(self, prompt: list[int], reply: list[int], tools: list[Any]) -> Message:
        """A reply that is malformed has no calls."""
        return dict(parse_response(self.tokenizer, reply, prompt, tools))

    def _render(self, messages: list[Message], tools: list[Any], **options: bool) -> str:
        try:
            return str(
                self.tokenizer.apply_chat_template(messages, tools=tools, tokenize=False, **options)
            )
        except (jinja2.TemplateError, TypeError, ValueError) as error:
            raise ConfigError(f"{self._name} failed: {error}.") from None

    def _find_parser(self, prompt: list[int], reply: list[int]) -> bool:
        """Sets the first parser that reads a probe's call: the model's own, TRL's, or Hermes's."""
        tokenizer = self.tokenizer
        candidates = [own := tokenizer.response_template]
        with suppress(ValueError):
            candidates.append(add_response_schema(tokenizer).response_template)
        for candidate in filter(None, [*candidates, _hermes(tokenizer.eos_token or "")]):
            tokenizer.response_template = candidate
            if calls_of(self.parse(prompt, reply, _PROBE_TOOLS)) == (_PROBE_CALL,):
                return True
        tokenizer.response_template = own
        return False


def check_lengths(lengths: Mapping[str, int], context: int) -> None:
    """Cutting an example would cut the coach's reply, which is all that it teaches."""
    if over := [place for place, length in lengths.items() if length > context]:
        longest = max(over, key=lengths.__getitem__)
        raise ConfigError(
            f"{len(over)} of {len(lengths)} examples are longer than the context of {context:,}"
            f" tokens. The longest, {longest}, takes {lengths[longest]:,} with its reply. Export"
            " under a policy with a smaller task_chars, window_chars and clip_chars, or train"
            " with a longer context."
        )


def _hermes(end: str) -> dict[str, Any]:
    return {
        "defaults": {"role": "assistant"},
        "start_anchor": "<|im_start|>assistant\n",
        "fields": {
            "tool_calls": {
                "open_pattern": r"\s*<tool_call>",
                "close": "</tool_call>",
                "repeats": True,
                "content": "json",
                "transform": {"type": "function", "function": "{content}"},
            },
            "content": {"close_pattern": re.escape(end), "content": "text"},
        },
    }
