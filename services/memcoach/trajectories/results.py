"""What a result's own text says of how the call ended, as hosts write it for their models."""

import re

from msgspec.structs import replace

from memcoach.trajectories.steps import RunBuilder, parse_arguments
from memcoach.wire.messages import Call
from memcoach.wire.text import as_text

# Claude Code flags a denial as an error. A failed command's result opens with its exit code, so
# these words at the very start are never a command's own output.
_CLAUDE_DENIAL = re.compile(
    r"Claude requested permissions? to |The user doesn't want to "
    r"|Permission (?:to use |for this )|\[Request interrupted by user|PreToolUse:"
    r"|(?:This|The following) .{0,80}requires? (?:\w+ )?approval"
    r"|.{0,400} was blocked\. For security"
)
_CODEX_DENIAL = re.compile(r"(?:exec command|patch) rejected\b|user rejected MCP tool call")
CLINE_DENIAL = re.compile(
    r"The user denied this operation|Skipping tool (?:due|\[)|Command execution blocked by CLINE_"
    r"|Tool (?:\[\w+\] )?was (?:interrupted and )?not executed|Task was interrupted before this"
    r"|Access to .{0,400} is blocked by the \.clineignore"
)
_GEMINI_DENIAL = re.compile(
    r"\[Operation Cancelled\]|Tool execution (?:for .{0,100})?denied by policy"
    r"|Command was cancelled by user|Command rejected because"
)
# Codex puts a few lines of figures above the output, and OpenHands a line below it.
_CODEX_HEADER = re.compile(r"((?:(?:Exit code|Chunk ID|Wall time)\b.*\n)(?:.*\n){0,4}?)Output:\n?")
_CODEX_HEADER_CODE = re.compile(r"(?:Exit code:|Process exited with code) (-?\d{1,10})")
_OPENHANDS_FOOTER = re.compile(r"\n?\[Command finished with exit code (-?\d{1,10})\]\s*\Z")
# The status of one of Codex's scripts. One that completed may still have run a command that failed.
_CODEX_SCRIPT = re.compile(r"Script (completed|failed)\nWall time.*\nOutput:\n*")
_CODEX_SCRIPT_ERROR = re.compile(r"^Script error:\n", re.M)
CLINE_HEADER = re.compile(r"\[(\w+)(?: (?:for|to|in) .*?)?\] Result:[ \n]?", re.S)
CLINE_EXIT = re.compile(
    r"Command (?:failed with|executed successfully \(|executed in terminal.{0,600}?\n?)"
    r" ?[Ee]xit code:? (-?\d{1,10})\)?\.?(?:\nOutput:\n?)?"
)
_CLINE_ERROR = re.compile(
    r"The tool execution failed with the following error:\n<error>\n(.*?)(?:\n</error>|\Z)", re.S
)
# Gemini CLI labels a command's output, and puts a few labelled lines below it.
_GEMINI_WRAPPER = re.compile(r"<untrusted_context>\n(.*)\n</untrusted_context>", re.S)
_GEMINI_OUTPUT = re.compile(r"(?:Command: .*?\nDirectory: [^\n]*\n)?(?:Output|Stdout): ", re.S)
_GEMINI_FOOTER = re.compile(
    r"(?:\nError: \(none\))?(?:\nExit Code: (-?\d{1,10}|\(none\)))?(?:\nSignal: (.*))?"
    r"(?:\nBackground PIDs: .*)?\nProcess Group PGID: .*\Z"
)


def judged(call: Call) -> Call:
    """The call, marked as failed, succeeded or never run where its result says so."""
    text = call.result
    if text is None or call.failed is False or call.held:
        return call
    if _is_denial(text, call.failed):
        return _denied(call)
    if call.failed:
        return call
    readers = (_codex_script, _codex_command, _openhands, _cline, _gemini_cli, _json_fields)
    return next((found for reader in readers if (found := reader(call, text))), call)


def deny(builder: RunBuilder, call_id: str | None) -> None:
    """For a format that marks a denial outside the result's text."""
    if builder.run.steps:
        calls = builder.run.steps[-1].calls
        builder.amend(calls=tuple(_denied(call) if call.id == call_id else call for call in calls))


def _denied(call: Call) -> Call:
    """A call that was not permitted never ran, so it did not fail."""
    return replace(call, failed=None, held=True)


def _is_denial(text: str, flagged: bool | None) -> bool:
    if flagged and (_CLAUDE_DENIAL.match(text) or _GEMINI_DENIAL.match(text)):
        return True
    return bool(_CODEX_DENIAL.match(text) or CLINE_DENIAL.match(text))


def _codex_script(call: Call, text: str) -> Call | None:
    if not (status := _CODEX_SCRIPT.match(text)):
        return None
    output = text[status.end() :]
    if status[1] == "failed":
        return judged(replace(call, result=_CODEX_SCRIPT_ERROR.sub("", output), failed=True))
    # A script prints what it likes: a command's output alone, or a line of JSON for each command.
    printed = [_json_fields(call, line) for line in output.split("\n") if '"exit_code"' in line]
    if commands := [each for each in printed if each and each.failed is not None]:
        whole = len(commands) == output.strip().count("\n") + 1
        output = "\n".join(each.result or "" for each in commands) if whole else output
        return replace(call, result=output, failed=any(each.failed for each in commands))
    return _codex_command(call, output) or replace(call, result=output)


def _codex_command(call: Call, text: str) -> Call | None:
    header = _CODEX_HEADER.match(text)
    code = header and _CODEX_HEADER_CODE.search(header[1])
    return _exited(call, text[header.end() :], int(code[1])) if header and code else None


def _openhands(call: Call, text: str) -> Call | None:
    footer = _OPENHANDS_FOOTER.search(text, max(len(text) - 80, 0))
    # OpenHands gives -1 for a command that is still running.
    if not footer or footer[1] == "-1":
        return None
    return _exited(call, text[: footer.start()], int(footer[1]))


def _cline(call: Call, text: str) -> Call | None:
    if header := CLINE_HEADER.match(text):
        call = replace(call, result=(text := text[header.end() :]))
    if CLINE_DENIAL.match(text):
        return _denied(call)
    if error := _CLINE_ERROR.match(text):
        return replace(call, result=error[1], failed=True)
    if code := CLINE_EXIT.match(text):
        return _exited(call, text[code.end() :], int(code[1]))
    return call if header else None


def _gemini_cli(call: Call, text: str) -> Call | None:
    if wrapped := _GEMINI_WRAPPER.fullmatch(text):
        call = replace(call, result=(text := wrapped[1]))
    footer = _GEMINI_FOOTER.search(text, max(len(text) - 300, 0))
    if not (footer and (label := _GEMINI_OUTPUT.match(text))):
        return call if wrapped else None
    output = text[label.end() : footer.start()].removesuffix("(empty)")
    # Later releases leave out an exit code of 0, and a signal if there was none.
    failed = footer[1] not in (None, "0", "(none)") or footer[2] not in (None, "(none)")
    return replace(call, result=output, failed=failed)


def _json_fields(call: Call, text: str) -> Call | None:
    fields = parse_arguments(text) if text.startswith("{") else None
    if not isinstance(fields, dict):
        return None
    metadata = fields.get("metadata")
    figures = fields | metadata if isinstance(metadata, dict) else fields
    code = figures.get("exit_code", figures.get("exitCode"))
    if isinstance(code, int) and ("output" in fields or "stdout" in fields):
        streams = (as_text(fields.get(name)) for name in ("output", "stdout", "stderr", "error"))
        return _exited(call, "\n".join(filter(None, streams)), code)
    error = fields.get("error")
    if fields.get("success") is False or (error and isinstance(error, str | dict)):
        return replace(call, failed=True)
    return None


def _exited(call: Call, output: str, code: int) -> Call:
    return replace(call, result=output, failed=code != 0)
