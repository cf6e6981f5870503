"""The bans that hold after a start or a step. Clients and reviews share it, so they agree."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from memcoach.core.calls import error_kinds, names
from memcoach.core.calls.actions import short_hash
from memcoach.core.calls.attempts import Attempt
from memcoach.core.calls.bans import leave, matching
from memcoach.core.calls.bans.clauses import NEGATIONS, prohibitions, statements
from memcoach.core.calls.bans.targets import targets
from memcoach.core.calls.bans.tokens import Token, may_hold_literal, tokens
from memcoach.core.calls.effects import Effect
from memcoach.core.language.phrases import Phrases, listed, lists
from memcoach.core.language.sentences import is_question, sentences
from memcoach.wire.messages import Ban, Evidence, Source, Start, Step

_MOST_BANS, _MOST_HELD, _MOST_EXISTING = 32, 16, 32
_SHORT_OUTPUT = 400
_MOST_SENTENCES, _SENTENCE_CHARS = 1_500, 300
_NEGATION = Phrases(phrase for role in NEGATIONS for phrase in lists("bans")[role])
_REPORTS_FAULT = listed("users", "reports_fault")


def after_start(bans: Sequence[Ban], start: Start) -> list[Ban]:
    """The task can lift the instructions' bans, but a child's task cannot lift its parent's."""
    own = _with_new([], start.instructions, "task", 0)
    own = _with_new(_not_lifted(own, start.task, in_reply=False), start.task, "task", 0)
    return merged(own, bans)


def after_step(bans: list[Ban], number: int, step: Step, made: Sequence[Attempt]) -> list[Ban]:
    for attempt in made:
        bans = [_after_attempt(b, attempt) if matching.spares_new_files(b) else b for b in bans]
    if not step.user:
        return bans
    kept = [ban for ban in bans if not ban.until_reply]
    kept = _not_lifted(kept, step.user, in_reply=True, question=step.agent)
    return _with_new(kept, step.user, "user", number)


def from_quotes(quotes: Iterable[Evidence]) -> list[Ban]:
    """The bans in sentences that were kept without the rest of their messages."""
    bans: list[Ban] = []
    for said in quotes:
        bans = _with_new(bans, said.quote, said.source, said.step)
    return [ban for ban in bans if not ban.until_reply]


def after_shown(bans: Iterable[Ban], shown: str) -> list[Ban]:
    """A ban lets pass the calls that it has held once."""
    ban_id, _, call_id = shown.partition(":")
    return [
        replace(ban, held=(*ban.held[1 - _MOST_HELD :], call_id))
        if ban.id == ban_id and call_id not in ban.held
        else ban
        for ban in bans
    ]


def handed_down(bans: Iterable[Ban]) -> list[Ban]:
    """A subagent has seen none of its parent's warnings."""
    return [replace(ban, held=()) for ban in bans]


def merged(older: Iterable[Ban], newer: Iterable[Ban]) -> list[Ban]:
    return list({ban.id: ban for ban in (*older, *newer)}.values())[-_MOST_BANS:]


def _after_attempt(ban: Ban, attempt: Attempt) -> Ban:
    """Learns which of the files were there already, and which are the agent's own."""
    action = attempt.action
    if action.effect is Effect.WRITE:
        return leave.allowing(ban, matching.new_files(ban, action))
    shown = attempt.output if attempt.output and len(attempt.output) < _SHORT_OUTPUT else ""
    if error_kinds.is_missing_file(attempt.error):
        return ban
    seen = matching.named_files(ban, f"{action.body[:_SHORT_OUTPUT]} {attempt.error} {shown}")
    existing = tuple(dict.fromkeys((*ban.existing, *seen)))[-_MOST_EXISTING:]
    return replace(ban, existing=existing) if seen else ban


def _with_new(bans: Sequence[Ban], text: str, source: Source, number: int) -> list[Ban]:
    every = list(_with_headings(text))
    found = [
        Ban(
            "b" + short_hash(repr((target.act, target.names))),
            target.act,
            target.names,
            Evidence(source, number, sentence),
            target.allowed,
            prohibition.until_reply,
        )
        for sentence in every
        if _NEGATION.within(sentence) and not (is_question(sentence) or _is_complaint(sentence))
        for statement in statements(tokens(sentence))
        for prohibition in prohibitions(statement)
        for target in targets(prohibition)
        if not _is_narrowed_contrast(statement, target.names)
    ]
    found = merged([], found)
    literal = filter(may_hold_literal, every)
    for said in _affirmed(s for s in literal if any(leave.may_bear_on(s, ban) for ban in found)):
        found = [leave.with_exceptions(said, ban) for ban in found]
    return merged(bans, found)


def _not_lifted(bans: list[Ban], text: str, *, in_reply: bool, question: str = "") -> list[Ban]:
    """`question` is what the agent said just before, which a bare "yes" may answer."""
    for said in _affirmed(_with_headings(text)) if bans else ():
        roles = {token.role for token in said}
        if in_reply and "retracts" in roles and not any(leave.is_named(said, b) for b in bans):
            return []
        if in_reply and "permits" in roles and "literal" not in roles:
            asked = tokens(question[-_SENTENCE_CHARS:])
            bans = [ban for ban in bans if not leave.is_named(asked, ban)]
            said = [*said, *(token for token in asked if token.role == "literal")]
        bans = [
            leave.with_exceptions(said, ban)
            for ban in bans
            if not leave.lifts(said, ban, in_reply=in_reply)
        ]
    return bans


def _affirmed(said: Iterable[str]) -> Iterator[list[Token]]:
    """What the sentences say, less what they forbid or only ask about."""
    for sentence in said:
        every = tokens(sentence)
        roles = {token.role for token in every}
        if "retracts" in roles:
            # What is taken back is often quoted, "never" and all.
            yield [Token("permits", ""), *every]
        elif "permits" in roles or not is_question(sentence):
            yield from filter(None, map(leave.not_negated, statements(every)))


def _with_headings(text: str) -> Iterator[str]:
    """Each sentence. The items under a heading such as "Never:" get it put before them."""
    heading = ""
    for sentence, is_item in sentences(text)[:_MOST_SENTENCES]:
        if len(sentence) > _SENTENCE_CHARS:
            continue
        if not is_item:
            is_heading = sentence.rstrip("*").endswith(":") and _NEGATION.within(sentence)
            heading = f"{sentence} " if is_heading else ""
        yield heading + sentence if is_item else sentence


def _is_complaint(sentence: str) -> bool:
    """As in "The problem is that a.db is read-only"."""
    said = tokens(sentence)
    only_protects = NEGATIONS & {token.role for token in said} == {"protects"}
    return only_protects and any(_REPORTS_FAULT.within(t.text) for t in said if t.role == "word")


def _is_narrowed_contrast(statement: Sequence[Token], banned: Sequence[str]) -> bool:
    """As in "Use the viewer for reading, not cat". Such a program has too many other uses."""
    roles = [token.role for token in statement]
    if "contrasts" not in roles or banned[0] not in names.READERS:
        return False
    return sum(role != "filler" for role in roles[: roles.index("contrasts")]) > 3
