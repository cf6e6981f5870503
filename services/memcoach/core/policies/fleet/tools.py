"""The tools of the `fleet` coach. Each call is checked against its evidence before it counts."""

import re
from collections.abc import Sequence

from msgspec import Struct

from memcoach.core.bank import Entry, Kind
from memcoach.core.chat import SEARCH_TOOL, ToolCall
from memcoach.core.draft import Draft, Refusal
from memcoach.core.log import Refused, Withheld
from memcoach.core.policies import restraint
from memcoach.core.policies.fleet import lessons
from memcoach.core.policies.fleet.evidence import Sources, topic_of
from memcoach.core.prompting.tools import Delete, StaySilent, UpdateStatus, run_calls
from memcoach.core.recap import write_recap
from memcoach.wire.messages import Cue, Evidence, Source, Start
from memcoach.wire.text import one_line

_MOST_EVIDENCE = 6
_MOST_LITERALS, _LITERAL_CHARS = 4, 200
# Which sources a new entry may replace. A claim or a guess never displaces a tool's answer.
_REPLACES: dict[Source, tuple[Source, ...]] = {
    "task": ("task", "inference"),
    "tool": ("tool", "inference"),
    "user": ("user", "task", "inference"),
    "inference": ("inference",),
}


class _Save(Struct):
    content: str
    topic: str = ""
    source: Source = "inference"
    step: int = 0
    quote: str = ""


class SaveKnowledge(_Save, tag="memory_save_knowledge"):
    """Saves a requirement or a stable fact, in place of an older one on the same topic."""


class SaveProcedural(_Save, tag="memory_save_procedural"):
    """Saves an attempt and its outcome, a fix or a diagnosis, in place of one on the same topic."""


class Quote(Struct):
    step: int
    quote: str


class Remind(Struct, tag="remind"):
    """Gives the agent a reminder, or objects to the proposed call with the number `call`. Cite
    `entries` by id or topic, or give `quotes`. `on_claim`: whether it takes something that the
    user asserted, and no tool confirmed, for true. A wish or a choice is no claim."""

    text: str
    entries: list[str] = []
    quotes: list[Quote] = []
    call: int = 0
    on_claim: bool | None = None


class ArmCue(Struct, tag="arm_cue"):
    """Holds back, once, each call of `tool` that has every string of `contains` in its
    arguments, and shows `text` instead. Cite evidence as for remind."""

    tool: str
    text: str
    contains: list[str] = []
    entries: list[str] = []
    quotes: list[Quote] = []


class WithdrawCue(Struct, tag="withdraw_cue"):
    """Withdraws a cue that no longer holds."""

    cue_id: str


class FlagTool(Struct, tag="flag_tool"):
    """Marks a tool whose calls are hard to take back, though it is not listed as writing."""

    tool: str


class LookAgain(Struct, tag="look_again"):
    """Asks for an early review: in so many steps, or once the agent has called a tool."""

    in_steps: int = 0
    after_tool: str = ""


class Search(Struct, tag=SEARCH_TOOL):
    """Searches all earlier steps for words, a name, a path or an error. Only for a fact that your
    decision turns on, and that has scrolled away or was cut. Make up to 3 searches and no other
    call: you are then asked again, with the results in <found>, and cannot search again."""

    query: str


class WriteRecap(Struct, tag="write_recap"):
    """Tells the user how the session went. Only for the last review."""

    done: list[str] = []
    failed: list[str] = []
    open: list[str] = []


TOOLS: tuple[type[Struct], ...] = (
    UpdateStatus, SaveKnowledge, SaveProcedural, Delete,
    ArmCue, WithdrawCue, FlagTool, LookAgain, Search, Remind, StaySilent, WriteRecap,
)  # fmt: skip
_AFTER_EDITS = ("arm_cue", "remind", "write_recap")


def tools_of(draft: Draft) -> tuple[type[Struct], ...]:
    """The same in each of a session's calls, as other tools would miss the provider's cache."""
    return TOOLS + lessons.TOOLS if lessons.are_shared(draft) else TOOLS


class Toolbox:
    """Runs the calls of one reply. `ask` is the prompt that the reply answers."""

    def __init__(
        self, draft: Draft, start: Start, sources: Sources, ask: str, first_new: int
    ) -> None:
        self._draft, self._state, self._record = draft, draft.state, draft.record
        self._start, self._sources, self._ask, self._first_new = start, sources, ask, first_new
        self._status_before = draft.state.bank.status
        # In a vet: each reminder, with the number of the call that it is about.
        self.objections: list[tuple[int, str, tuple[Evidence, ...]]] = []

    def run(self, calls: Sequence[ToolCall]) -> bool:
        """Says whether any call was valid. Edits go first, so that the rest can cite them."""
        if self._ask != "fleet_compress":
            self._state.schedule.look_at = self._state.schedule.look_after = None
        ordered = sorted(calls, key=lambda call: call.name in _AFTER_EDITS)
        valid = run_calls(self._draft, ordered, tools_of(self._draft), self._run)
        decided = any(isinstance(call, Remind | StaySilent) for call in valid)
        if valid and self._ask in ("fleet_review", "fleet_vet") and not decided:
            self._record.refused.append(Refused("", "", "no decision was made; taken as silence"))
        return bool(valid)

    def _run(self, call: Struct) -> None:
        match call:
            case UpdateStatus(content):
                self._draft.update_status(content)
            case _Save():
                self._save("knowledge" if isinstance(call, SaveKnowledge) else "procedural", call)
            case Delete(memory_id):
                self._draft.delete(memory_id)
            case ArmCue():
                self._arm(call)
            case WithdrawCue(cue_id):
                self._draft.withdraw(cue_id)
            case FlagTool(tool):
                self._draft.flag(self._known_tool(tool))
            case LookAgain(in_steps, after_tool):
                soon = max(in_steps, 1) if in_steps or not after_tool else None
                self._state.schedule.look_at = soon and self._state.agent_steps + min(soon, 1_000)
                self._state.schedule.look_after = after_tool[:256] or None
            case Search():
                raise Refusal("no search can be made now")
            case Remind():
                self._remind(call)
            case WriteRecap():
                self._recap(call)
            case lessons.SaveLesson() | lessons.ForgetLesson():
                if self._ask != "fleet_end":
                    raise Refusal("the session has not ended")
                lessons.run(self._draft, self._sources, call)

    def _save(self, kind: Kind, call: _Save) -> None:
        memory, topic = self._state.bank, topic_of(call.topic)
        evidence = self._verify(call) or Evidence("inference", self._state.answered)
        same = memory.about(topic) or [e for e in memory.entries if e.content == call.content]
        old = [entry for entry in same if entry.source in _REPLACES[evidence.source]]
        amends = any(entry.requirement for entry in old)
        if amends and evidence.source == "task":
            # The task does not change, so this is a second requirement or the same one again.
            if any(entry.quote == evidence.quote for entry in old):
                raise Refusal("this requirement is saved already")
            old = [entry for entry in old if not entry.requirement]
        elif amends and (evidence.step == 0 or self._ask == "fleet_compress"):
            old, amends = [entry for entry in old if not entry.requirement], False
        entry = Entry(
            "",
            call.content,
            topic,
            evidence.source,
            evidence.step,
            evidence.quote,
            requirement=amends or (evidence.source == "task" and kind == "knowledge"),
        )
        fixed = sum(e.size for e in memory.entries if e.requirement and e not in old)
        if entry.requirement and fixed + entry.size > self._draft.policy.bank_chars * 2 // 3:
            raise Refusal("requirements fill their share of the bank; the task stays in view")
        self._draft.save(kind, entry, old)

    def _verify(self, call: _Save) -> Evidence | None:
        if call.source == "inference":
            return None
        # An entry that is reworded or merged keeps the evidence that was checked when it was new.
        for entry in self._state.bank.entries:
            if (entry.source, entry.step) == (call.source, call.step) and (
                entry.quote and (call.quote == entry.quote or self._ask == "fleet_compress")
            ):
                return Evidence(entry.source, entry.step, entry.quote)
        return self._sources.verify(call.source, call.step, call.quote)

    def _cited(self, call: Remind | ArmCue) -> tuple[Evidence, ...]:
        memory = self._state.bank
        found: list[Evidence | None] = []
        for name in call.entries:
            entry = memory.get(name.strip())
            found += [e.evidence for e in ([entry] if entry else memory.about(topic_of(name)))]
        found += [self._sources.locate(item.step, item.quote) for item in call.quotes[:20]]
        return tuple(dict.fromkeys(filter(None, found)))[:_MOST_EVIDENCE]

    def _worded(self, text: str, evidence: Sequence[Evidence], on_claim: bool | None = None) -> str:
        if not evidence:
            raise Refusal("it cites no entry that exists and no quote that is there")
        caveat, limit = restraint.caveat(evidence, on_claim), self._draft.policy.reminder_chars
        if not (kept := restraint.whole_sentences(text.strip(), limit - len(caveat))):
            raise Refusal(f"it has no whole sentence within {limit} characters")
        return kept + caveat

    def _remind(self, call: Remind) -> None:
        evidence = self._cited(call)
        try:
            if self._ask == "fleet_vet":
                text = self._worded(call.text, evidence, call.on_claim)
                return self.objections.append((call.call, text, evidence))
            if self._ask != "fleet_review" or self._record.reminder:
                raise Refusal("no reminder was asked for, or one was made already")
            text = self._worded(call.text, evidence, call.on_claim)
            if restraint.recently_reminded(
                self._state, evidence, self._draft.policy.cooldown, self._first_new
            ):
                raise Refusal("the agent was lately reminded of the same evidence")
        except Refusal as refusal:
            self._record.withheld.append(Withheld(one_line(call.text, 600), str(refusal)))
        else:
            self._draft.remind(text, evidence, restraint.evidence_keys(evidence))

    def _known_tool(self, name: str) -> str:
        tools = self._start.tools
        if not 0 < len(name) <= 256 or (tools and all(tool.name != name for tool in tools)):
            raise Refusal("the agent has no such tool")
        return name

    def _arm(self, call: ArmCue) -> None:
        tool = self._known_tool(call.tool)
        literals = tuple(filter(None, call.contains))
        if len(literals) > _MOST_LITERALS or any(len(text) > _LITERAL_CHARS for text in literals):
            raise Refusal(f"a cue takes {_MOST_LITERALS} strings of {_LITERAL_CHARS} characters")
        evidence = self._cited(call)
        text = self._worded(call.text, evidence)
        self._draft.arm(Cue("", tool, text, literals, evidence=evidence))

    def _recap(self, call: WriteRecap) -> None:
        if self._ask != "fleet_end":
            raise Refusal("the session has not ended")
        private = [
            " ".join(sentence.casefold().split())
            for status in (self._status_before, self._state.bank.status)
            for sentence in re.split(r"[.!?]\s|[.!?]$|\n", status)
            if len(sentence.strip()) >= 16
        ]
        done, failed, unfinished = (
            [
                item
                for item in items
                if not any(p in " ".join(item.casefold().split()) for p in private)
            ]
            for items in (call.done, call.failed, call.open)
        )
        if not (done or failed or unfinished):
            raise Refusal("the recap is empty, or only quotes the status")
        self._state.recap = write_recap(done, failed, unfinished)
