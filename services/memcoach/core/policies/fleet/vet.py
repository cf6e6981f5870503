"""A `fleet` vet: one call, or two to search, on a review's prompt with the proposed reply."""

from collections.abc import Generator, Iterator

from memcoach.core.changes import apply_changes
from memcoach.core.chat import Reply, Request
from memcoach.core.draft import Draft
from memcoach.core.policies.fleet import prompt, search
from memcoach.core.policies.fleet.evidence import Sources
from memcoach.core.policies.fleet.notes import Marks, notes
from memcoach.core.policies.fleet.references import referred_to
from memcoach.core.policies.fleet.tools import Toolbox
from memcoach.core.policies.with_model import Material
from memcoach.core.policies.with_vets import Judgement, ProposedReply
from memcoach.core.prompting import backlog, transcript
from memcoach.core.prompting.transcript import tag, wrap
from memcoach.core.state import Turn
from memcoach.core.vet_result import VetResult
from memcoach.wire.messages import Objection, Vet


def consult(
    draft: Draft, material: Material, proposal: ProposedReply
) -> Generator[Request, Reply, Judgement]:
    state, start, steps, vet = draft.state, material.start, material.steps, proposal.vet
    # The agent is waiting, so a backlog that a review would read in several calls takes one.
    portions = backlog.portions(draft, steps, draft.policy.window_chars, prompt.size)
    news = transcript.steps(step for portion in portions for step in portion)
    window = prompt.window_for(draft, len(news), prompt.first_kept(state, steps))
    shown = [step for step in steps if step.number > window.after]
    whole = referred_to((vet.calls[i] for i in vet.asked), steps, proposal.whole_steps, shown)

    parts = [transcript.steps(whole, "whole"), _proposed(vet)]
    if proposal.acts and proposal.claims_done:
        parts.append(draft.policy.prompt("fleet_vet_done"))
    now = prompt.now(
        draft, "fleet_vet" if proposal.acts else "fleet_vet_done", material.hints, parts
    )
    request = prompt.request(draft, "vet", start, window, shown, news, now)
    reply, found = yield from search.ask(draft, request, [*shown, *whole], state.answered)
    sources = Sources(start, [*shown, *whole, *found])
    toolbox = Toolbox(draft, start, sources, "fleet_vet", state.seen + 1)
    if draft.charge(reply) and not toolbox.run(reply.calls):
        draft.degrade("model_invalid", "The model made no valid tool call.")
    return Judgement(list(_objections(vet, toolbox)), len(news))


def apply(draft: Draft, result: VetResult) -> None:
    """Leaves the bank and the prompt as if the vet had been a review."""
    state, record = draft.state, draft.record
    for first, last in result.omitted:
        if last > state.seen:
            record.omitted.append((max(first, state.seen + 1), last))
            state.seen, state.window = last, None
    window, marks = prompt.window_for(draft, result.new_chars), Marks.of(record)
    apply_changes(draft, result.changes)
    record.refused += result.refused
    record.withheld += result.withheld
    state.seen = max(state.seen, result.record.after)
    prompt.extend(window, Turn(state.seen, notes(record, marks)), result.new_chars)


def _proposed(vet: Vet) -> str:
    calls = (
        tag(
            "call",
            transcript.arguments_text(call.arguments),
            n=index + 1,
            tool=call.tool,
            vet="" if index in vet.asked else "no",
        )
        for index, call in enumerate(vet.calls)
    )
    return wrap("proposed", [tag("agent", vet.text) if vet.text else "", *calls])


def _objections(vet: Vet, toolbox: Toolbox) -> Iterator[Objection]:
    """One for each call at most. One that names no call that was asked about holds them all."""
    held: set[int | None] = set()
    for number, text, evidence in toolbox.objections:
        indexes = (number - 1,) if number - 1 in vet.asked else vet.asked or (None,)
        for index in (index for index in indexes if index not in held):
            held.add(index)
            yield Objection(f"v{vet.id}.{index or 0}", text, evidence, index)
