"""Finds the commands in a command line, with tree-sitter's grammar of bash.

The simple lines that agents send to PowerShell and cmd.exe fit that grammar too. Whatever does
not parse is a command of unknown effect.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from memcoach.core.calls import names
from memcoach.core.calls.commands import UNKNOWN_COMMAND, Command, command, find_roots

_BASH = Language(tree_sitter_bash.language())
# The parser takes quadratic time on some broken input, so it sees only this much of a script,
# not counting here-documents.
_MOST_CHARS = 4_000
_MOST_COMMANDS = 64
# How deep `bash -c` and the like are followed.
_MOST_NESTED = 2

_COMMANDS = frozenset({"command", "declaration_command", "unset_command"})
_WITHOUT_COMMANDS = frozenset({"word", "raw_string", "number", "string_content", "comment"})
_HEREDOC = re.compile(r"""(?<!<)<<-?[ \t]*(['"]?)\\?([A-Za-z_]\w{0,60})\1""")
# Before a letter or a dot, a backslash is far more often part of a Windows path than an escape.
_ESCAPED = re.compile(r"""\\([ "'$`;&|()<>\\])""")
_PLAIN_WORD = re.compile(r""""[^"`$\\]*+"|'[^']*+'|[^\s'"`$\\<>();&|#]++""")
_PLAIN_WORDS = re.compile(rf"(?:(?:{_PLAIN_WORD.pattern})(?: ++|$))++")
_RUN_OTHERS = names.POSIX_SHELLS | names.WINDOWS_SHELLS | {"eval", "find"}
_FIND_ACTIONS = ("-exec", "-execdir", "-ok", "-okdir")


@lru_cache(maxsize=256)
def parse(script: str, *, windows: bool = False, depth: int = 0) -> tuple[Command, ...]:
    """The commands in the order written, with those that they run in turn."""
    source = without_heredocs(script.replace("\r\n", "\n"), mark=False)
    if windows:
        source = source.replace("\\", "/").replace("`", "")
    is_whole, source = len(source) <= _MOST_CHARS, source[:_MOST_CHARS]
    if argv := _plain_words(source):
        # Two lines in three are one plain command, and `check` has only microseconds.
        outers: Iterable[Command] = [command(argv)]
    else:
        # The grammar's scanner crashes the process on some characters outside ASCII. With one byte
        # a character, its offsets are also those of `source`. Threads must not share a parser.
        root = Parser(_BASH).parse(source.encode("ascii", "replace")).root_node
        outers, is_whole = _commands(root, source), is_whole and not root.has_error
    found: list[Command] = []
    for outer in outers:
        found += _with_inner(outer, depth) if outer.program in _RUN_OTHERS else [outer]
        if len(found) >= _MOST_COMMANDS:
            return (*found[:_MOST_COMMANDS], UNKNOWN_COMMAND)
    return tuple(found) if is_whole else (*found, UNKNOWN_COMMAND)


def without_heredocs(script: str, *, mark: bool = True) -> str:
    """Drops the text of each here-document, and its `<<END` too unless `mark`."""
    if "<<" not in script:
        return script
    kept: list[str] = []
    end = None
    for line in script.split("\n"):
        if end is not None:
            end = None if line.strip() == end else end
        elif opening := _HEREDOC.search(line):
            end = opening[2]
            kept.append(line[: opening.start()] + f"<<{end}" * mark + line[opening.end() :])
        else:
            kept.append(line)
    return "\n".join(kept)


def _commands(root: Node, source: str) -> Iterator[Command]:
    # Each node comes with the files that the statements around it send its output to.
    stack: list[tuple[Node, Sequence[str]]] = [(root, ())]
    while stack:
        node, outputs = stack.pop()
        kind = node.type
        if kind == "command" and (argv := _plain_words(source[node.start_byte : node.end_byte])):
            yield command(argv, outputs)
            continue
        children = node.named_children
        if kind == "redirected_statement":
            outputs = [*outputs, *_outputs(children, source)]
            stack += [(child, ()) for child in reversed(children[1:])]
            stack.append((children[0], outputs))
            if children[0].type == "file_redirect":
                yield command([":"], outputs)
            continue
        if kind in _COMMANDS:
            argv = [_text(child, source) for child in node.children if "redirect" not in child.type]
            yield command(argv, [*outputs, *_outputs(children, source)])
            outputs = ()
        elif kind == "variable_assignment" and node.parent and node.parent.type not in _COMMANDS:
            # A shell that stays open keeps the value.
            yield UNKNOWN_COMMAND._replace(lead=(_text(node, source),))
        # The grammar hangs `> file` on a whole list or pipeline, but it is the last command's.
        for child in reversed(children):
            if child.type not in _WITHOUT_COMMANDS:
                stack.append((child, outputs))
                outputs = ()


def _plain_words(text: str) -> list[str]:
    """The words of a command in which nothing is escaped, expanded or redirected. Else none."""
    if not _PLAIN_WORDS.fullmatch(text):
        return []
    return [word[1:-1] if word[0] in "'\"" else word for word in _PLAIN_WORD.findall(text)]


def _outputs(nodes: Sequence[Node], source: str) -> list[str]:
    return [
        _text(target, source)
        for node in nodes
        if node.type == "file_redirect" and (target := node.child_by_field_name("destination"))
        if any(child.type in (">", ">>", ">|", "&>", "&>>") for child in node.children)
    ]


def _text(node: Node, source: str) -> str:
    """A word as the program gets it, as far as that is known without running anything."""
    kind, text = node.type, source[node.start_byte : node.end_byte]
    if kind == "raw_string":
        return text[1:-1]
    if kind in ("concatenation", "command_name"):
        return "".join(_text(part, source) for part in node.children)
    text = text[1:-1] if kind == "string" else text
    return _ESCAPED.sub(r"\1", text) if "\\" in text else text


def _with_inner(outer: Command, depth: int) -> Sequence[Command]:
    """Adds what `find -exec` runs, and puts what `bash -c` runs in its place."""
    if outer.program == "find":
        return (outer, *_run_by_find(outer.arguments))
    script = _inner_script(outer)
    if script is None or depth == _MOST_NESTED:
        return (outer,)
    inner = parse(script, windows=outer.program in names.WINDOWS_SHELLS, depth=depth + 1)
    redirect = [command([":"], outer.files)] if outer.files else []
    return [*(each._replace(lead=outer.lead + each.lead) for each in inner), *redirect]


def _inner_script(outer: Command) -> str | None:
    if outer.program == "eval":
        return " ".join(outer.arguments)
    if outer.program in names.POSIX_SHELLS:
        runs_text = any(word[:1] == "-" != word[1:2] and "c" in word for word in outer.arguments)
        return outer.operands[0] if runs_text and outer.operands else None
    if outer.program in names.WINDOWS_SHELLS:
        for index, word in enumerate(outer.arguments):
            if word.lower() in ("/c", "-c", "-command"):
                return " ".join(outer.arguments[index + 1 :])
    return None


def _run_by_find(arguments: Sequence[str]) -> Iterator[Command]:
    roots = find_roots(arguments)[:8]
    argv: list[str] | None = None
    for word in (*arguments, ";"):
        if argv is None:
            argv = [] if word in _FIND_ACTIONS else None
        elif word in (";", "+"):
            yield command(argv)
            argv = None
        else:
            argv += roots if word == "{}" else [word]
