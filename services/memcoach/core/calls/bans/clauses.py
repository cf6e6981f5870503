"""Finds the clauses of a sentence that forbid, and the verb that governs each."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from memcoach.core.calls import names
from memcoach.core.calls.bans.tokens import Token
from memcoach.core.language.phrases import listed

GIT_VERBS = frozenset({"push", "force_push", "commit", "rebase"})
VERBS = frozenset({"use", "change", "delete", "read", "other_write"})
NEGATIONS = frozenset({"forbids", "no", "contrasts", "protects", "as_it_is", "without_change"})
_JOINS = frozenset({"comma", "and", "or"})
_BREAKS = frozenset({"stop", "reason", "but"})
_QUALIFIERS = frozenset({"condition", "exception", "until_reply"})
_SUBJECT, _SCOPE, _ORDER = (listed("users", name) for name in ("subject", "scope", "order"))
_MOST_WORDS_BEFORE_VERB = 3
_BARS_USE = listed("users", "bars_use")


class Clause(NamedTuple):
    """The tokens between two commas or conjunctions, and the role of the one before them."""

    join: str
    tokens: list[Token]

    @property
    def roles(self) -> set[str]:
        return {token.role for token in self.tokens}

    @property
    def verb(self) -> str:
        return next((token.role for token in self.tokens if token.role in VERBS), "")

    @property
    def has_verb(self) -> bool:
        return not self.roles.isdisjoint(VERBS | GIT_VERBS)


class Prohibition(NamedTuple):
    """A negated clause and those that go on with its list, each with the verb that it is under."""

    items: list[tuple[str, list[Token]]]
    exceptions: list[Token]
    until_reply: bool


def statements(tokens: Sequence[Token]) -> Iterator[list[Token]]:
    """The parts of a sentence that stand alone. A condition stays with what it follows."""
    current: list[Token] = []
    for token, after in zip(tokens, [*tokens[1:], Token("stop", "")], strict=False):
        if token.role == "but" and after.role == "literal":
            current.append(Token("exception", token.text))
        elif token.role not in _BREAKS:
            current.append(token)
        elif after.role not in (*_QUALIFIERS, "contrasts") and not _opens_list(current, token):
            yield current
            current = []
    yield current


def clauses(statement: Sequence[Token]) -> list[Clause]:
    found = [Clause("", [])]
    for token in statement:
        if token.role in _JOINS:
            found.append(Clause(token.role, []))
        elif token.role in ("contrasts", "without_change"):
            found.append(Clause("comma", [token]))
        else:
            found[-1].tokens.append(token)
    return [clause for clause in found if clause.tokens]


def prohibitions(statement: Sequence[Token]) -> Iterator[Prohibition]:
    roles = [token.role for token in statement]
    if "condition" in roles or NEGATIONS.isdisjoint(roles):
        return
    end = next((i for i, role in enumerate(roles) if role in _QUALIFIERS and i), len(roles))
    exceptions = list(statement[roles.index("exception") :]) if "exception" in roles else []
    every = clauses([token for token in statement[:end] if token.role != "until_reply"])
    # "No commits yet" describes.
    if (every and _limits_the_rest(every[0])) or {"no", "until_reply"} <= set(roles):
        return
    for index, clause in enumerate(every):
        if (verb := _forbidden_verb(clause, every)) is not None:
            items = _items(verb, clause, every[index + 1 :])
            yield Prohibition(items, exceptions, "until_reply" in roles)


def _opens_list(before: Sequence[Token], stop: Token) -> bool:
    """As in "Do not modify: a.py, b.py"."""
    ends_open = bool(before) and (before[-1].role in VERBS or before[-1].role in NEGATIONS)
    return stop.text in (":", "\uff1a") and ends_open


def _limits_the_rest(clause: Clause) -> bool:
    """As in "In the frontend, never use npm"."""
    first = clause.tokens[0]
    return _SCOPE.make_up(first.text) and not clause.roles <= {"filler", "inside"}


def _forbidden_verb(clause: Clause, every: Sequence[Clause]) -> str | None:
    """What the clause forbids doing, "" if it has no verb, or None if it forbids nothing."""
    roles, first = clause.roles, clause.tokens[0]
    ordered = next(filter(None, (_ordered(other) for other in every if other is not clause)), "")
    if first.role == "contrasts":
        return ordered if ordered and clause.verb in ("", ordered) else None
    if first.role == "without_change":
        return None if _SUBJECT.open(every[0].tokens[0].text) else "change"
    if "protects" in roles or {"as_it_is", "keeps"} <= roles:
        return None if clause.has_verb or roles & {"permits", "forbids"} else _barred(clause)
    said = [token for token in clause.tokens if token.role != "filler"]
    if "no" in roles:
        is_answer = len(said) < 2 or _ORDER.make_up(said[1].text)
        return None if said[0].role != "no" or is_answer else clause.verb
    if "forbids" not in roles:
        return None
    if _is_far_from_its_verb(clause):
        return None
    # In "Use X, never Y", the verb carries over.
    return ordered if len(said) == 2 and said[1].role in ("word", "literal") else clause.verb


def _is_far_from_its_verb(clause: Clause) -> bool:
    """In a sentence that runs on, a verb long after the "don't" may open an order of its own."""
    roles = [token.role for token in clause.tokens]
    rest = roles[roles.index("forbids") :]
    verb_at = next((index for index, role in enumerate(rest) if role in VERBS | GIT_VERBS), 0)
    return rest[:verb_at].count("word") > _MOST_WORDS_BEFORE_VERB


def _barred(clause: Clause) -> str:
    """What "X is off limits" forbids: using a tool or a command, or else changing a file."""
    typed = (token.text.partition(" ") for token in clause.tokens if token.role == "literal")
    is_command = any(rest and program in names.WELL_KNOWN for program, _, rest in typed)
    bars_use = any(_BARS_USE.make_up(t.text) for t in clause.tokens if t.role == "protects")
    return "use" if bars_use and (is_command or "tool" in clause.roles) else "change"


def _ordered(clause: Clause) -> str:
    """The verb of a clause that opens with it, as an order does."""
    first = next((token for token in clause.tokens if token.role != "filler"), None)
    if first and first.text == "fix":
        return "change"
    return first.role if first and first.role in VERBS else ""


def _items(verb: str, negated: Clause, rest: Sequence[Clause]) -> list[tuple[str, list[Token]]]:
    items = [(verb, negated.tokens)]
    for index, clause in enumerate(rest):
        # "Don't edit a.py, edit b.py" is no list, but "Don't edit, move or delete a.py" is.
        before_or = clause.join != "and" and any(later.join == "or" for later in rest[index:])
        if not clause.roles.isdisjoint(NEGATIONS) or (clause.has_verb and not before_or):
            break
        verb = _ordered(clause) or verb
        items.append((verb, clause.tokens))
    # In "Don't read or edit a.py", both verbs take the one object.
    for index in reversed(range(len(items) - 1)):
        verb, tokens = items[index]
        if verb and all(t.role in VERBS | NEGATIONS or t.role == "filler" for t in tokens):
            items[index] = verb, [t for t in items[index + 1][1] if t.role not in VERBS]
    return items
