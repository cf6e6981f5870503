"""Finds the line of a tool's output that says what went wrong."""

import re

import msgspec

from memcoach.core.calls import error_kinds
from memcoach.core.language.phrases import listed
from memcoach.wire.text import one_line

ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[(-/]?[0-~])")

# A line is tried against the patterns only if it holds one of these, which is far cheaper.
_HINTS = (
    "error", "err!", "exception", "fail", "fatal", "panic", "not found", "no such", "no module",
    "denied", "refused", "cannot", "can't", "timed out", "not recognized", "fault",
)  # fmt: skip

_EXCEPTION = re.compile(r"(?:E\s+)?(?:\w+\.)*[A-Z]\w*(?:Error|Exception)(?::.*)?$")
_DIAGNOSTIC = re.compile(
    r"""
      (?:(?:type|parse|syntax)\ )? (?:error|fatal|panic|npm\ err!) (?:\[\w+\])? (?::|\ in\ |$)
    | \S+ (?::\d+(?::\d+)?|\(\d+,\d+\)) (?::|\ -) \ (?:fatal\ )? error      # a compiler's
    | (?!debug\d?:) [\w./@-]+ :\                                            # a program's own
      (?: (?:\d+:\ \w+:\ )? (?:cannot|can't|failed\ to)
        | .* (?:no\ such\ file|permission\ denied|connection\ refused|syntax\ error) )
    | make (?:\[\d+\])? :\ \*\*\*
    | segmentation\ fault
    """,
    re.I | re.X,
)
TEST_FAILURE = re.compile(
    r"""
      (?:---\ )? FAIL(?:ED|URE)? \b
    | .* \bFAILED$
    | .* \b[1-9]\d* \ (?:tests?\ )? (?:failed|failing|failures?) \b
    """,
    re.X,
)
# PowerShell's "At line:1 char:12", in any language.
_POSITION = re.compile(r"\d \S+: ?\d+$")

_OPENS_WITH_ERROR = re.compile(
    r"(?i)[^\w#]{0,3}(?:error|exception|failed|fatal)\b(?!\W+(?:null|false|none)|\": ?(?:\"\"|0))"
)
_END_OF_LABEL = re.compile(r"[:\]!\uff1a\uff01\u3011]| - | \d")
_ERROR_LABEL, _REFUSAL = listed("results", "error"), listed("results", "refusal")

_LINE_CHARS = 400
_MOST_LINES = 60


class _Outcome(msgspec.Struct):
    """The fields by which a JSON result usually reports a failure."""

    error: object = None
    status: object = None
    success: object = None
    ok: object = None


def suspect_lines(text: str) -> list[str]:
    """The lines that may report an error, in order. Of very many, the earliest and the latest."""
    if "\x1b" in text:
        text = ESCAPE.sub("", text)
    lowered = text.lower()
    hints = [hint for hint in _HINTS if hint in lowered]
    if not hints:
        return []
    pairs = zip(text.split("\n"), lowered.split("\n"), strict=True)
    lines = [
        line[:_LINE_CHARS].rstrip() for line, low in pairs if any(map(low.__contains__, hints))
    ]
    if len(lines) > _MOST_LINES:
        del lines[_MOST_LINES // 3 : -2 * _MOST_LINES // 3]
    return lines


def is_error(line: str) -> bool:
    return bool(
        _EXCEPTION.match(line)
        or _DIAGNOSTIC.match(line)
        or TEST_FAILURE.match(line)
        or _says_missing(line)
    )


def error_line(text: str) -> str:
    """The line that best says what went wrong, or "" if none looks like an error."""
    lines = suspect_lines(text)
    # The most telling kind comes first. Of a traceback the last line counts, else the first.
    candidates = (
        (line for line in lines if _says_missing(line) and not _EXCEPTION.match(line)),
        filter(_EXCEPTION.match, reversed(lines)),
        (line for line in lines if _DIAGNOSTIC.match(line) and not error_kinds.sums_up(line)),
        filter(TEST_FAILURE.match, lines),
        filter(_DIAGNOSTIC.match, lines),
    )
    return one_line(next((line for kind in candidates for line in kind), ""), 200)


def powershell_error(text: str) -> str:
    """The message in PowerShell's report, which also quotes and underlines the command."""
    report, category, _ = text.partition("+ CategoryInfo")
    if not category and "Line |" not in text:
        return ""
    lines = [line.strip() for line in report[-2_000:].split("\n") if line.strip()]
    if not category:
        return one_line(next((ln[1:] for ln in reversed(lines) if ln[0] == "|"), ""), 200)
    said = [line for line in lines if line[0] != "+" and not _POSITION.search(line)][-4:]
    # A command's own error reads "Name : message", and may be wrapped.
    return one_line(next((line for line in said if " : " in line), "".join(said[-1:])), 200)


def opening_error(text: str) -> str:
    """A tool that is no shell reports an error at once. Further down, the word is only data."""
    text = text.strip()
    reports = _reports_failure(text) if text[:1] == "{" else _says_failure(text)
    return one_line(text, 200) if reports or _OPENS_WITH_ERROR.match(text[:100]) else ""


def error_field(text: str) -> str:
    """The `error` of a result that is a JSON object, if it is text."""
    error = _outcome(text).error
    return error if isinstance(error, str) else ""


def _says_failure(text: str) -> bool:
    label, *rest = _END_OF_LABEL.split(text[:40], maxsplit=1)
    if rest and _ERROR_LABEL.open(label) and _ERROR_LABEL.make_up(label):
        return True
    return len(text) <= 160 and "\n" not in text and text[:1] != "[" and _REFUSAL.within(text)


def _reports_failure(text: str) -> bool:
    outcome = _outcome(text) if len(text) < 2_000 else _Outcome()
    return outcome.success is False or outcome.ok is False or outcome.status == "error"


def _outcome(text: str) -> _Outcome:
    try:
        return msgspec.json.decode(text, type=_Outcome)
    except (msgspec.MsgspecError, RecursionError):
        return _Outcome()


def _says_missing(line: str) -> bool:
    # An indented line is source code or a quotation.
    return line[:1].strip() != "" and bool(
        ("not " in line and error_kinds.MISSING_COMMAND.search(line))
        or error_kinds.missing_module(line)
    )
