"""Whether the user's later words lift a ban, or make an exception to it."""

from collections.abc import Sequence

from msgspec.structs import replace

from memcoach.core.calls import names, paths
from memcoach.core.calls.bans.clauses import GIT_VERBS, NEGATIONS, clauses
from memcoach.core.calls.bans.targets import KINDS, command_words, named_paths
from memcoach.core.calls.bans.tokens import Token
from memcoach.core.calls.effects import name_words
from memcoach.core.language.phrases import listed
from memcoach.wire.messages import Ban

_WRITES = frozenset({"change", "delete", "other_write"})
_SUBJECT = listed("users", "subject")
_MOST_ALLOWED = 32


def not_negated(statement: Sequence[Token]) -> list[Token]:
    """The statement up to its first clause that forbids. "No longer off limits" does not."""
    kept: list[Token] = []
    for clause in clauses(statement):
        roles = clause.roles
        is_bare_no = [token.role for token in clause.tokens] == ["no"]
        if roles & NEGATIONS and not is_bare_no and not {"protects", "permits"} <= roles:
            break
        kept += clause.tokens
    return kept


def lifts(said: Sequence[Token], ban: Ban, *, in_reply: bool) -> bool:
    """Whether the words allow or order what is banned. A mere mention of it does neither."""
    if not is_named(said, ban):
        return False
    roles = {token.role for token in said}
    if ban.act == "use":
        ordered = bool(roles & {"use", *GIT_VERBS, *_WRITES})
    elif "read" in roles and not roles & _WRITES:
        return ban.act == "read"
    else:
        ordered = bool(roles & _WRITES)
    # A first word that is not listed is most often a verb, or else of another language.
    is_literal = ban.names not in KINDS.values()
    may_be_order = said[0].role == "word" and not _SUBJECT.make_up(said[0].text) and is_literal
    return ordered or "permits" in roles or (in_reply and may_be_order)


def is_named(said: Sequence[Token], ban: Ban) -> bool:
    if ban.act == "use":
        return _names_command(said, ban.names)
    spelled = {paths.plain(token.text) for token in said if token.role in ("literal", "word")}
    spelled |= {pattern for token in said for pattern in KINDS.get(token.role, ())}
    return any(name in spelled or paths.basename(name) in spelled for name in ban.names)


def may_bear_on(sentence: str, ban: Ban) -> bool:
    """A quick test. If it fails, the sentence makes no exception to the ban."""
    if ban.act == "use":
        return ban.names[0] in sentence
    return paths.may_cover(ban.names, sentence.lower())


def with_exceptions(said: Sequence[Token], ban: Ban) -> Ban:
    """Allows what the words order within the ban: one file of a folder, one form of a call."""
    roles = {token.role for token in said}
    if ban.act == "use":
        typed = [token.text for token in said if token.role == "literal" and "use" in roles]
        asked = [text for text in typed if set(ban.names) < set(text.split())]
    else:
        may_write = roles & _WRITES or ("permits" in roles and "read" not in roles)
        named = named_paths(said) if may_write else []
        asked = [
            path
            for path in named
            if path not in ban.names and any(paths.covers(name, path) for name in ban.names)
        ]
    return allowing(ban, asked)


def allowing(ban: Ban, more: Sequence[str]) -> Ban:
    if not more:
        return ban
    return replace(ban, allowed=tuple(dict.fromkeys((*ban.allowed, *more)))[-_MOST_ALLOWED:])


def _names_command(said: Sequence[Token], banned: Sequence[str]) -> bool:
    words = {word.lower() for token in said for word in command_words([token])}
    if words.issuperset(word.lower() for word in banned):
        return True
    # "You can push now" lifts "Never push to main", but "You can push to staging" does not.
    if banned[0] == "git" and words.issuperset(banned[:2]) and "to" not in words:
        return "-f" not in banned and any(token.role == "permits" for token in said)
    # "Go ahead and delete it" lifts a ban on `delete_bucket`.
    verb = next(iter(name_words(banned[0])), "")
    return verb in words and verb in names.WRITE_VERBS | names.CREATE_VERBS
