"""Reads tool output: strips terminal noise, finds the line that says what went wrong, clips."""

import re
from itertools import groupby

import msgspec

from memcoach.wire.text import clip, cut_mark, one_line

_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[(-/]?[0-~])")
_TAG = re.compile(r"\s*</?[\w-]+>\s*")

# A line is tried against the patterns only if it holds one of these, which is far cheaper.
_HINTS = (
    "error", "err!", "exception", "fail", "fatal", "panic", "not found", "no such", "no module",
    "denied", "refused", "cannot", "can't", "timed out", "not recognized", "fault",
)  # fmt: skip

MISSING_COMMAND = re.compile(
    r"command not found: ([\w.+-]+)|([\w.+-]+): command not found|sh: \d+: ([\w.+-]+): not found"
    r"|'([\w.+-]+)' is not recognized as"
)
MISSING_MODULE = re.compile(
    r"No module named '?([\w.]+)|Cannot find (?:module|package) '([\w@][\w@/.-]*)'"
    r"|there is no package called .([\w.]+)"
)
MISSING_FILE = re.compile(r"(?i)no such file|can't open|cannot find|does not exist|not found")
# Errors that time alone may cure, so that trying again is reasonable.
TRANSIENT = re.compile(
    r"(?i)timed? ?out|connection (?:refused|reset)|(?:n't|not|failed to|unable to) connect"
    r"|temporar|unavailable|try again|rate.?limit|too many requests|not (?:yet|ready)"
    r"|\block(?:ed)?\b|\bbusy\b|pending|in progress|still (?:running|starting)|\b(?:429|50[234])\b"
)

# The most telling kind first. Of a traceback the last line counts, of the others the first.
_EXCEPTION = re.compile(r"(?:E\s+)?(?:\w+\.)*[A-Z]\w*(?:Error|Exception)(?::.*)?$")
_DIAGNOSTIC = re.compile(
    r"(?i)(?:error|fatal|panic|npm err!)(?:\[\w+\])?(?::| in |$)|\S+:\d+(?::\d+)?: (?:fatal )?error"
    r"|(?!debug\d?:)[\w./@-]+: (?:(?:\d+: \w+: )?(?:cannot|can't|failed to)|.*(?:no such file"
    r"|permission denied|connection refused|syntax error))|make(?:\[\d+\])?: \*\*\*"
    r"|segmentation fault"
)
TEST_FAILURE = re.compile(
    r"(?:--- )?FAIL(?:ED|URE)?\b|.*\bFAILED$|.*\b[1-9]\d* (?:tests? )?failed\b"
)
_TOOL_ERROR = re.compile(r"(?i)\W{0,3}(?:error|exception|failed|fatal)\b(?!\W+(?:null|false|none))")

_LINE_CHARS = 400
_MOST_LINES = 60


class _Failure(msgspec.Struct):
    error: str


def denoise(text: str) -> str:
    """What a terminal would leave on screen, with runs of one line folded."""
    if "\x1b" in text:
        text = _ESCAPE.sub("", text)
    shown = (line.rstrip().rpartition("\r")[2] for line in text.split("\n"))
    lines = []
    for line, run in groupby(shown):
        count = sum(1 for _ in run)
        if not line:
            lines.append("")
        else:
            lines += [line] * count if count < 3 else [line, f"[the same line {count} times]"]
    return "\n".join(lines).strip("\n")


def suspect_lines(text: str) -> list[str]:
    """The lines that may report an error, in order. Of very many, the earliest and the latest."""
    if "\x1b" in text:
        text = _ESCAPE.sub("", text)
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
    candidates = (
        (line for line in lines if _says_missing(line) and not _EXCEPTION.match(line)),
        filter(_EXCEPTION.match, reversed(lines)),
        filter(_DIAGNOSTIC.match, lines),
        filter(TEST_FAILURE.match, lines),
    )
    return one_line(next((line for kind in candidates for line in kind), ""), 200)


def opening_error(text: str) -> str:
    """A tool that is no shell reports an error at once; further down, the word is just data."""
    return one_line(text.strip(), 200) if _TOOL_ERROR.match(text[:100].lstrip()) else ""


def error_field(text: str) -> str:
    """The `error` of a result that is a JSON object."""
    try:
        return msgspec.json.decode(text, type=_Failure).error
    except (msgspec.MsgspecError, RecursionError):
        return ""


def last_line(text: str) -> str:
    lines = reversed(denoise(text[-2_000:]).split("\n"))
    return one_line(next((ln for ln in lines if ln.strip() and not _TAG.fullmatch(ln)), ""), 200)


def quoted(error: str) -> str:
    """The error in quotation marks, as the end of a sentence."""
    return f'"{error}"' if error.endswith((".", "!", "?")) else f'"{error}".'


def condense(text: str, limit: int) -> str:
    """Strips noise and keeps the head, the tail and the error lines in between."""
    text = denoise(text)
    if len(text) <= limit:
        return text
    edge = limit * 3 // 8
    middle = text[text.rfind("\n", 0, edge) + 1 : text.find("\n", len(text) - edge)]
    kept, room = [], limit // 4 - 2 * len(cut_mark(len(text)))
    for line in dict.fromkeys(filter(is_error, suspect_lines(middle))):
        room -= len(line[:200]) + 1
        if room < 0:
            break
        kept.append(line[:200])
    if not kept:
        return clip(text, limit)
    cut = cut_mark(len(text) - 2 * edge)
    return f"{text[:edge]}{cut}" + "\n".join(kept) + f"\n[…]\n{text[-edge:]}"


def _says_missing(line: str) -> bool:
    # Indented, it is source code or a quotation.
    return line[:1].strip() != "" and bool(
        ("not " in line and MISSING_COMMAND.search(line)) or MISSING_MODULE.search(line)
    )
