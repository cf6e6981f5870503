"""The published method (Wu et al., arXiv 2607.08716): one call edits the bank, a second decides.

Its ablations are the same review with a part taken out or swapped, as the policy says.
"""

from collections.abc import Sequence

from msgspec import Struct

from memcoach.core.bank import Entry
from memcoach.core.chat import Block, Conversation, Purpose, Request
from memcoach.core.draft import Draft, Refusal
from memcoach.core.policies.paper import ablations, ranking
from memcoach.core.policies.restraint import whole_sentences
from memcoach.core.policy import Policy
from memcoach.core.prompting import backlog, transcript
from memcoach.core.prompting.tools import Delete, StaySilent, UpdateStatus, run_calls, specs
from memcoach.core.state import Numbered
from memcoach.wire.messages import Start

# Past this many entries, the prompt shows only the best matches of each kind.
_SHOW_ALL, _SHOW_OF_EACH = 50, 20


class SaveKnowledge(Struct, tag="memory_save_knowledge"):
    """Saves a stable fact: a requirement, a rule of the domain, a path, a verified value."""

    content: str


class SaveProcedural(Struct, tag="memory_save_procedural"):
    """Saves an attempt and its outcome, a fix, a diagnosis, or a hypothesis ruled out."""

    content: str


class Remind(Struct, tag="remind"):
    """Ends the review with a reminder, which the agent reads before its next reply."""

    text: str


EDITS: tuple[type[Struct], ...] = (UpdateStatus, SaveKnowledge, SaveProcedural, Delete)
DECISIONS: tuple[type[Struct], ...] = (Remind, StaySilent)


def consult(draft: Draft, start: Start, steps: Sequence[Numbered]) -> Conversation:
    state, policy, size = draft.state, draft.policy, draft.policy.window
    window: Sequence[Numbered] = ()
    for portion in backlog.portions(draft, steps, size, lambda _: 1):
        through = portion[-1].number if portion else state.answered
        window = [step for step in steps if step.number <= through][-size:]
        if policy.keeps_bank:
            reply = yield _request(draft, "edit", EDITS, start, window)
            if not draft.charge(reply):
                return
            run_calls(draft, reply.calls, EDITS, lambda call: _edit(draft, call))
        state.seen = through

    if policy.reminds in ("whole_bank", "best_matches"):
        ablations.recite(draft, transcript.steps(window[-1:]) or start.task)
        return
    tools = (Remind,) if policy.reminds == "always" else DECISIONS
    reply = yield _request(draft, "decide", tools, start, window)
    if draft.charge(reply) and not run_calls(
        draft, reply.calls, tools, lambda call: _decide(draft, call)
    ):
        names = " or ".join(spec.name for spec in specs(tools))
        draft.degrade("model_invalid", f"The model made no valid call of {names}.")


def _request(
    draft: Draft,
    purpose: Purpose,
    tools: tuple[type[Struct], ...],
    start: Start,
    window: Sequence[Numbered],
) -> Request:
    bank = draft.state.bank
    recent = transcript.steps(window)
    entries = list(bank.entries)
    if len(entries) > _SHOW_ALL:
        query = recent or start.task
        entries = [
            entry
            for kind in (bank.knowledge, bank.procedural)
            for entry in ranking.top(kind, query, _SHOW_OF_EACH)
        ]
    crowded = purpose == "edit" and bank.size > draft.policy.bank_chars
    parts = (
        transcript.setting(start),
        transcript.task(start),
        transcript.bank(bank, entries) if draft.policy.keeps_bank else "",
        recent or transcript.tag("now", "The agent has not taken a step yet."),
        transcript.tag("now", "The bank is nearly full. Delete or merge entries.")
        if crowded
        else "",
    )
    system = _system(purpose, draft.policy)
    return Request(purpose, system, tuple(Block(part) for part in parts if part), specs(tools))


def _system(purpose: Purpose, policy: Policy) -> str:
    if purpose == "edit":
        return policy.system_prompt("paper_edit")
    if not policy.keeps_bank:
        return policy.system_prompt("paper_advise")
    return policy.system_prompt("paper_always" if policy.reminds == "always" else "paper_decide")


def _edit(draft: Draft, call: Struct) -> None:
    match call:
        case UpdateStatus(content):
            draft.update_status(content)
        case SaveKnowledge(content):
            draft.save("knowledge", Entry("", content, step=draft.state.answered))
        case SaveProcedural(content):
            draft.save("procedural", Entry("", content, step=draft.state.answered))
        case Delete(memory_id):
            draft.delete(memory_id)


def _decide(draft: Draft, call: Struct) -> None:
    if not isinstance(call, Remind):
        return
    if draft.record.reminder:
        raise Refusal("a review makes one reminder at most")
    if not (text := whole_sentences(call.text, draft.policy.reminder_chars)).strip():
        raise Refusal(f"it has no whole sentence within {draft.policy.reminder_chars} characters")
    draft.remind(text)
