"""Masks keys, tokens, passwords and private keys in text."""

import re
from collections.abc import Iterable

from memcoach.errors import ConfigError

MASK = "[masked]"

_SECRET_NAME = (
    r"(?:pass(?:word|wd|phrase)|secret(?:[_-]?key)?|(?:api|access|private|account)[_-]?key|token)"
)
# Not a variable, a placeholder or our own mask.
_VALUE = r"(?![$<{%*]|\[masked\])"

# Each pattern runs only on text that holds one of its cheap, lower-case hints. A pattern masks
# its group `secret` if it has one, and otherwise all that it matches.
_BUILT_IN: tuple[tuple[tuple[str, ...], str], ...] = (
    (
        ("private key",),
        r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
        r"(?:(?:[^-]|-(?!----))*+-----END [A-Z ]{0,40}-----|(?:[A-Za-z0-9+/=\s]|\\n)*+)",
    ),
    (("://",), rf"://[^\s/:@]{{0,200}}:{_VALUE}(?P<secret>[^\s/\"']{{1,300}})@"),
    (("sk-",), r"\bsk-(?=[\w-]{0,200}[A-Z0-9])[\w-]{20,}"),
    (("_live_", "k_test_"), r"\b[sr]k_(?:live|test)_\w{16,}"),
    (("akia", "asia"), r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b"),
    (("ghp_", "gho_", "ghu_", "ghs_", "ghr_"), r"\bgh[pousr]_\w{30,}"),
    (("github_pat_", "glpat-"), r"\b(?:github_pat_|glpat-)[\w-]{20,}"),
    (("xox",), r"\bxox[abeprs]-[\w-]{10,}"),
    (("aiza",), r"\bAIza[\w-]{35}"),
    (("hf_", "npm_"), r"\b(?:hf|npm)_[A-Za-z0-9]{30,}"),
    (("eyj",), r"(?<![\w-])eyJ[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]*"),
    (("bearer ",), r"(?i)\bbearer (?P<secret>(?=[a-z._~+/-]{0,200}\d)[\w.~+/=-]{12,})"),
    (
        ("authorization",),
        rf"(?i)authorization\\?[\"']?: ?\\?[\"']?(?:basic|bearer|token) {_VALUE}"
        r"(?P<secret>[\w.~+/=-]{6,})",
    ),
    (
        ("--password", "--api-key", "--token"),
        rf"--(?:password|api-key|token)[= ](?!-){_VALUE}(?P<secret>[^\s\"'\\;&]{{4,}})",
    ),
)
_HINTED = [(hint, re.compile(pattern)) for hints, pattern in _BUILT_IN for hint in hints]
# A value given to a name that says "secret". Words such as "key" are everywhere in code, so these
# run only where one of the gates, which search as fast as a literal, finds an assignment.
_GATES = [
    re.compile(rf"{name}\\?[\"']? ?[:=]")
    for name in ("pass(?:word|wd|phrase)", "secret", "key(?<=[iste_-]key)", "token")
]
_ASSIGNED = [
    re.compile(pattern)
    for pattern in (
        # Quoted, and one word: `password: "see the wiki"` stays.
        rf"(?i){_SECRET_NAME}\\?[\"']? ?[:=] ?\\?[\"']{_VALUE}"
        r"(?P<secret>[^\s\"'\\]{6,})\\?[\"']",
        # Unquoted, code looks the same (`token = next_token()`), so these two ask for more: an
        # environment variable, or else a value with a digit and no call or index after it.
        rf"{_SECRET_NAME.upper()}={_VALUE}(?P<secret>[^\s\"'\\;&]{{4,}})",
        rf"(?i){_SECRET_NAME} ?[:=] ?{_VALUE}"
        r"(?P<secret>(?=[a-z_+/!@#-]{0,200}\d)[\w+/=!@#$%^*~.-]{7,}+)(?![(\[])",
    )
]
# No built-in pattern matches anything shorter.
_SHORTEST = 6
_SECRET_KEY = re.compile(rf"(?i)(?:{_SECRET_NAME}|authorization)$")
# Cursors that APIs call tokens are no secrets, and the coach needs to tell them apart.
_CURSOR_KEY = re.compile(r"(?i)page|next|continuation|cursor")


class Masker:
    """The built-in patterns, and the user's own."""

    def __init__(self, patterns: Iterable[str] = ()) -> None:
        self._own = [_compile(pattern) for pattern in patterns]

    def mask(self, text: str) -> str:
        if len(text) >= _SHORTEST:
            lowered = text.lower()
            for pattern in [pattern for hint, pattern in _HINTED if hint in lowered]:
                text = pattern.sub(_masked, text)
            if (":" in text or "=" in text) and _assigns_secret(lowered):
                text = "\n".join(map(_mask_assignments, text.split("\n")))
        for pattern in self._own:
            text = pattern.sub(_masked, text)
        return text

    def mask_fields(self, value: object) -> object:
        """Masks the JSON values whose field name gives them away."""
        if isinstance(value, list):
            return [self.mask_fields(item) for item in value]
        if isinstance(value, dict):
            return {
                key: MASK if item and _names_secret(key, item) else self.mask_fields(item)
                for key, item in value.items()
            }
        return value


def _assigns_secret(lowered: str) -> bool:
    return any(gate.search(lowered) for gate in _GATES)


def _mask_assignments(line: str) -> str:
    if _assigns_secret(line.lower()):
        for pattern in _ASSIGNED:
            line = pattern.sub(_masked, line)
    return line


def _names_secret(key: str, value: object) -> bool:
    return isinstance(value, str) and bool(_SECRET_KEY.search(key)) and not _CURSOR_KEY.search(key)


def _masked(match: re.Match[str]) -> str:
    start, end = match.span("secret" if match.groupdict().get("secret") else 0)
    if start == end:
        return ""
    return match.string[match.start() : start] + MASK + match.string[end : match.end()]


def _compile(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise ConfigError(
            f"The secret pattern {pattern!r} is not a regular expression: {error}."
        ) from None
