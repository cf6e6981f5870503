"""Codex's `exec` tool, which takes JavaScript that calls the other tools.

The coach knows a command or a patch, but not a script. So a script is read as the calls that it
made, wherever that is certain. It is never run.
"""

import re
from typing import Any

from msgspec.structs import replace

from memcoach.trajectories.results import judged
from memcoach.trajectories.steps import parse_arguments
from memcoach.wire.messages import Call
from memcoach.wire.text import as_text

# A comment, a string, a word or number, or one mark. A string that is never closed runs to the end.
_TOKEN = re.compile(
    r"""//.*|"(?:[^"\\]|\\[\s\S])*+"?|'(?:[^'\\]|\\[\s\S])*+'?|`(?:[^`\\]|\\[\s\S])*+`?"""
    r"|-?\d[\d.]*|[\w$]+|\S"
)
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|([\s\S]))")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t", "\n": ""}
# After one of these, a call that is written once may have been made many times, or never.
_BRANCHES = {"for", "while", "if", "map", "forEach", "function", "?"}
_DEPTH = 16


class _NotLiteral(Exception):
    """The value is only known once the script runs."""


def command_in(event: dict[str, Any]) -> Call | None:
    """The finished command that an event for the screen tells of."""
    item = event.get("item", event)
    if not isinstance(item, dict) or not isinstance(words := item.get("command"), list):
        return None
    if not (words and isinstance(code := item.get("exit_code"), int)):
        return None
    # The command comes last, after the shell and its flags.
    arguments, output = {"cmd": as_text(words[-1])}, as_text(item.get("aggregated_output"))
    return Call("exec_command", arguments, output, failed=code != 0)


def calls(call: Call, commands: list[Call]) -> list[Call]:
    """The calls that a script made. `commands` are those that finished while it ran."""
    if call.tool != "exec" or not isinstance(call.arguments, str):
        return [call]
    tokens = [token for token in _TOKEN.findall(call.arguments) if not token.startswith("//")]
    places = [at for at in range(len(tokens) - 3) if tokens[at : at + 2] == ["tools", "."]]
    script = judged(call)
    if len(places) == 1 and (made := _only_call(script, tokens, places[0])):
        same = (c for c in commands if _command(c) == _command(made))
        ran = next(same, None)
        return [replace(made, failed=ran.failed or made.failed or False) if ran else made]
    only_commands = {tokens[at + 2] for at in places} == {"exec_command"}
    completed = (call.result or "").startswith("Script completed")
    if only_commands and completed and len(commands) >= len(places):
        return [replace(command, id=call.id) for command in commands]
    return [replace(script, failed=True) if any(c.failed for c in commands) else script]


def _command(call: Call) -> Any:
    return call.arguments.get("cmd") if isinstance(call.arguments, dict) else None


def _only_call(script: Call, tokens: list[str], at: int) -> Call | None:
    if tokens[at + 3] != "(" or not _BRANCHES.isdisjoint(tokens[:at]):
        return None
    try:
        arguments, end = _literal(tokens, at + 4, 0)
        if tokens[end] != ")":
            return None
    except (_NotLiteral, IndexError):
        return None
    return replace(script, tool=tokens[at + 2], arguments=arguments)


def _literal(tokens: list[str], at: int, depth: int) -> tuple[Any, int]:
    """The value that starts at a token, and the place of the token after it."""
    token = tokens[at]
    if depth > _DEPTH or (token[0] == "`" and "${" in token):
        raise _NotLiteral
    if token in ("{", "["):
        return _members(tokens, at, depth + 1)
    if token[0] in "\"'`":
        return _string(token), at + 1
    if (value := parse_arguments(token)) is not token:
        return value, at + 1
    return _constant(tokens, token, depth + 1), at + 1


def _members(tokens: list[str], at: int, depth: int) -> tuple[Any, int]:
    is_object = tokens[at] == "{"
    members: dict[str | int, Any] = {}
    at += 1
    while tokens[at] not in ("}", "]"):
        key: str | int = len(members)
        if is_object:
            key = _string(tokens[at]) if tokens[at][0] in "\"'" else tokens[at]
            # `{cmd}` is short for `{cmd: cmd}`.
            at += 2 if tokens[at + 1] == ":" else 0
        members[key], at = _literal(tokens, at, depth)
        if tokens[at] not in (",", "}", "]"):
            raise _NotLiteral
        at += tokens[at] == ","
    return members if is_object else list(members.values()), at + 1


def _constant(tokens: list[str], name: str, depth: int) -> str:
    """The text that a name was declared with, as a patch usually is."""
    at = tokens.index(name)
    if tokens[at - 1 : at + 2] != ["const", name, "="] or tokens[at + 2][0] not in "\"'`":
        raise _NotLiteral
    if tokens[at + 3] not in (";", "const", "await", "text"):
        raise _NotLiteral
    return as_text(_literal(tokens, at + 2, depth)[0])


def _string(token: str) -> str:
    def unescaped(escape: re.Match[str]) -> str:
        return chr(int(escape[1], 16)) if escape[1] else _ESCAPED.get(escape[2], escape[2])

    # JSON's decoder also joins the two halves of an escaped emoji.
    decoded = parse_arguments(token) if token[0] == '"' else token
    return as_text(_ESCAPE.sub(unescaped, token[1:-1]) if decoded is token else decoded)
