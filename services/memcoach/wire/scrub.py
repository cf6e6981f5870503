"""Makes a message fit to send and to store: valid text, no secrets, within every limit."""

from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from memcoach.wire import limits
from memcoach.wire.messages import Call, Sent, Start, Step, Tool, Vet
from memcoach.wire.secrets import Masker
from memcoach.wire.text import as_json, as_text, clip, cut_mark

M = TypeVar("M", bound=Sent)

# Masking reads this far past a cut, so that it sees the whole of a secret that the cut splits.
_MARGIN = 4_096
# Room for the writer, counter and key that the sender adds afterwards.
_ENVELOPE_BYTES = 1_024


class _NoMasker(Masker):
    def mask(self, text: str) -> str:
        return text

    def mask_fields(self, value: Any) -> Any:
        return value


_NO_MASKER = _NoMasker()


def scrub(message: M, masker: Masker | None) -> tuple[M, int]:
    """Returns the clean message and its size. Its texts and arguments may be any values."""
    masker = masker.remembering() if masker else _NO_MASKER
    # The part of each text's usual limit that it may use, halved until the message fits.
    share = 1.0
    while True:
        known = masker.remembered
        clean = _Scrubber(masker, share).message(message)
        if masker.remembered != known:
            # A secret found late in the message may also stand earlier in it, with no name.
            clean = _Scrubber(masker, share).message(message)
        size = len(msgspec.json.encode(clean))
        if size <= limits.MESSAGE_BYTES - _ENVELOPE_BYTES or share < 1e-3:
            return clean, size
        share /= 2


def snapshot(step: Step) -> Step:
    """A copy that the agent cannot change any more, for `scrub` to finish later."""

    def frozen_text(value: object) -> str:
        return value if isinstance(value, str) else as_text(value)

    calls = tuple(
        replace(
            call,
            arguments=as_json(call.arguments, frozen_text),
            result=None if call.result is None else frozen_text(call.result),
        )
        for call in step.calls
    )
    return replace(
        step,
        agent=frozen_text(step.agent),
        calls=calls,
        observation=frozen_text(step.observation),
        user=frozen_text(step.user),
    )


def scrub_vet(vet: Vet, masker: Masker) -> Vet:
    step, _ = scrub(Step(agent=vet.text, calls=vet.calls), masker)
    return replace(vet, text=step.agent, calls=step.calls)


class _Scrubber:
    def __init__(self, masker: Masker, share: float) -> None:
        self._masker = masker
        self._share = share

    def message(self, message: M) -> M:
        if isinstance(message, Start):
            return replace(
                message,
                task=self.text(message.task, limits.TASK_CHARS),
                instructions=self.text(message.instructions, limits.TASK_CHARS),
                tools=tuple(self.tool(tool) for tool in message.tools[: limits.TOOLS]),
            )
        if isinstance(message, Step):
            extra = len(message.calls) - limits.CALLS
            note = f"\n[… {extra} more calls cut …]" if extra > 0 else ""
            return replace(
                message,
                agent=self.text(message.agent),
                calls=tuple(self.call(call) for call in message.calls[: limits.CALLS]),
                observation=self.text(as_text(message.observation) + note),
                user=self.text(message.user),
            )
        return message

    def tool(self, tool: Tool) -> Tool:
        description = self.text(tool.description, limits.DESCRIPTION_CHARS)
        return Tool(
            name(tool.name),
            description,
            _optional_bool(tool.writes),
            _optional_bool(tool.consequential),
        )

    def call(self, call: Call) -> Call:
        return Call(
            name(call.tool),
            self.arguments(call.arguments),
            None if call.result is None else self.text(call.result),
            _optional_bool(call.failed),
            None if call.id is None else name(call.id),
            bool(call.held),
        )

    def arguments(self, arguments: object) -> Any:
        plain = self._masker.mask_fields(as_json(arguments, self.text))
        encoded = msgspec.json.encode(plain)
        if len(encoded) > 4 * limits.TEXT_CHARS * self._share:
            return self.text(encoded)
        return plain

    def text(self, value: object, limit: int = limits.TEXT_CHARS) -> str:
        if value is None or (type(value) is str and not value):
            return ""
        limit = max(int(limit * self._share), 50)
        text = value if isinstance(value, str) else as_text(value)
        if len(text) <= limit + 2 * _MARGIN:
            return clip(self._masker.mask(as_text(text)), limit)
        half = (limit - len(cut_mark(len(text)))) // 2
        # The margins go even if masks have shortened the text: their far ends may split a secret.
        head = self._masker.mask(as_text(text[: half + _MARGIN]))[:-_MARGIN][:half]
        tail = self._masker.mask(as_text(text[-half - _MARGIN :]))[_MARGIN:][-half:]
        return head + cut_mark(len(text) - 2 * half) + tail


def name(value: object) -> str:
    return as_text(value)[: limits.NAME_CHARS] or "unnamed"


def _optional_bool(value: object) -> bool | None:
    return None if value is None else bool(value)
