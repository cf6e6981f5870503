"""What a forbidding clause names: the words of a command or a tool, or patterns of paths."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from memcoach.core.calls import names, paths
from memcoach.core.calls.bans.clauses import GIT_VERBS, NEGATIONS, VERBS, Prohibition
from memcoach.core.calls.bans.tokens import Token
from memcoach.core.language.phrases import listed

KINDS = {
    "tests": names.TEST_FILES,
    "lockfiles": names.LOCKFILES,
    "migrations": names.MIGRATIONS,
    "snapshots": names.SNAPSHOTS,
}
_NEUTRAL = NEGATIONS | {"filler", "inside", "keeps", "tool"}
_ABOUT_FILES = frozenset({"files", "folder", "existing"})
_MOST_WORDS = 6
_SUBJECT = listed("users", "subject")


class Target(NamedTuple):
    act: str
    names: tuple[str, ...]
    allowed: tuple[str, ...] = ()


def targets(prohibition: Prohibition) -> Iterator[Target]:
    allowed = tuple(named_paths(prohibition.exceptions))
    if not prohibition.exceptions:
        yield from (Target("use", words) for words in _commands(prohibition))
    elif not allowed:
        return
    # In "Don't edit a.py or b.py in parallel", the end narrows the whole list.
    last = prohibition.items[-1][1]
    if last and last[0].role == "literal" and not _patterns(last):
        return
    for verb, tokens in prohibition.items:
        if verb in ("change", "delete", "read") and (patterns := _patterns(tokens)):
            only_existing = verb == "change" and any(t.role == "existing" for t in tokens)
            yield Target("edit" if only_existing else verb, patterns, allowed)


def named_paths(tokens: Sequence[Token]) -> list[str]:
    return [paths.plain(token.text) for token in tokens if token.role == "literal"]


def command_words(tokens: Sequence[Token]) -> list[str]:
    """The tokens as the words of a command line, where "push" stands for `git push`."""
    found: list[str] = []
    for token in tokens:
        if token.role in GIT_VERBS:
            found += [] if found else ["git"]
            found += ["push", "-f"] if token.role == "force_push" else [token.role]
        elif token.role == "literal":
            # Leaves out placeholders, as in `git push <remote> ...`.
            found += [word for word in token.text.split() if word[0] != "<" and word != "..."]
        else:
            found.append(token.text)
    return found


def _commands(prohibition: Prohibition) -> list[tuple[str, ...]]:
    found: list[tuple[str, ...]] = []
    for index, (verb, tokens) in enumerate(prohibition.items):
        said = _without_verb(tokens) if verb == "use" else [t for t in tokens if _is_said(t)]
        words = tuple(command_words(said))
        is_plain = all(token.role in ("word", "literal", *GIT_VERBS) for token in said)
        if index and verb in ("use", "") and not (is_plain and _is_one_name(said)):
            # In "Don't use cat or head to read files", the end narrows the whole list.
            return [] if _opens_with_name(tokens) else found
        if not 0 < len(words) <= _MOST_WORDS:
            continue
        if found and len(found[-1]) > 1 and _is_lone_operand(said):
            # "Never push to main or master"
            found.append((*found[-1][:-1], *words))
        elif (is_plain and _is_command(verb, said)) or _describes_tool(words, tokens):
            found.append(words)
    return found


def _opens_with_name(tokens: Sequence[Token]) -> bool:
    """An item of a list does, and a remark such as "it is slow" does not."""
    return tokens[0].role in ("word", "literal") and not _SUBJECT.make_up(tokens[0].text)


def _is_said(token: Token) -> bool:
    return token.role not in _NEUTRAL


def _without_verb(tokens: Sequence[Token]) -> list[Token]:
    """What is used. A listed word is a name in "run kubectl delete" and "use the Write tool"."""
    said: list[Token] = []
    verb_seen = False
    padded = [Token("", ""), *tokens, Token("", "")]
    for before, token, after in zip(padded, tokens, padded[2:], strict=False):
        is_subcommand = verb_seen and before.text in names.WELL_KNOWN and token.role in VERBS
        if is_subcommand or (verb_seen and after.role == "tool" and _is_said(token)):
            said.append(Token("word", token.text))
        elif token.role == "use":
            verb_seen = True
        elif _is_said(token):
            said.append(token)
    return said


def _is_one_name(said: Sequence[Token]) -> bool:
    return len(said) == 1 or (len(said) == 2 and _is_command("", said))


def _is_lone_operand(said: Sequence[Token]) -> bool:
    return len(said) == 1 and said[0].role == "word" and said[0].text not in names.WELL_KNOWN


def _is_command(verb: str, said: Sequence[Token]) -> bool:
    """With no verb of use, "Don't make changes" must not ban `make`."""
    first = said[0]
    if verb:
        return verb == "use"
    if first.role == "literal":
        is_tool = "_" in first.text and first.text.isidentifier()
        is_typed = " " in first.text or first.text[0] == "-"
        return is_tool or is_typed or first.text in names.WELL_KNOWN
    return first.role in GIT_VERBS or first.text in names.WELL_KNOWN


def _describes_tool(words: Sequence[str], tokens: Sequence[Token]) -> bool:
    """As "Never send emails" does `send_email`. "Don't send the email" may mean only that one."""
    if words[0] not in names.WRITE_VERBS | names.CREATE_VERBS or len(words) > 2:
        return False
    if len(words) == 1:
        return any(token == Token("word", words[0]) for token in tokens)
    is_general = words[1].endswith("s") or any(token.text == "any" for token in tokens)
    return is_general and Token("word", words[1]) in tokens


def _patterns(tokens: Sequence[Token]) -> tuple[str, ...]:
    """Empty unless the clause is about whole files, unlike "Don't change the port in app.py"."""
    found: list[tuple[str, ...]] = []
    said = [token for token in tokens if token.role not in ("filler", "tool")]
    padded = [Token("", ""), *said, Token("", "")]
    for before, token, after in zip(padded, said, padded[2:], strict=False):
        if named := _named(before, token, after):
            found.append(named)
        elif token.role not in _NEUTRAL | _ABOUT_FILES | VERBS:
            return ()
    if len(found) == 2:
        return _kind_in_folder(*found)
    return found[0] if len(found) == 1 else ()


def _named(before: Token, token: Token, after: Token) -> tuple[str, ...]:
    text = token.text
    if token.role == "literal":
        is_extension = text[0] == "." and text[1:].isalnum() and after.role == "files"
        is_path = text[0] != "-" and bool(paths.parts(paths.plain(text)))
        return (paths.plain("*" * is_extension + text),) if is_path else ()
    if token.role in KINDS:
        return KINDS[token.role]
    if text in names.FILE_TYPES and after.role == "files":
        return names.FILE_TYPES[text]
    is_placed = "folder" in (before.role, after.role) or (
        before.role == "inside" and not after.role
    )
    could_be_name = token.role in ("word", "files") and text.isascii()
    if is_placed and could_be_name and text not in (*names.UNNAMED_FOLDERS, "file", "files"):
        return (text,)
    return (text, f"{text}.md") if text in names.WELL_KNOWN_PATHS else ()


def _kind_in_folder(kind: tuple[str, ...], folder: tuple[str, ...]) -> tuple[str, ...]:
    """As in "the YAML files in deploy/" and "the tests in tests/unit"."""
    if any(paths.covers(pattern, folder[0]) for pattern in kind):
        return folder
    is_kind = len(kind) > 1 or "*" in kind[0]
    return tuple(f"{folder[0]}/**/{pattern}" for pattern in kind) if is_kind else ()
