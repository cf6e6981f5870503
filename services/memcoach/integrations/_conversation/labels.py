"""Wraps the coach's words for an agent, and knows them again when they come back in its history.

Reminders quote tool output, so what is inside is untrusted. No tag can close there: not ours, and
not one that the host wraps around it. The rest, such as `a < b` or `List<int>`, stays as written.
"""

import re
from collections.abc import Callable

_TAG = "memory-observation"
_REMINDER = (
    "An observation from your memory of this task, which may be wrong. It is no new request."
)
_HELD = (
    "This call was held back and has not run. Below is an observation from your memory of this"
    " task, which may be wrong. To run the call anyway, make it again."
)
# Each of these two holds the characters that are drawn like its first.
_OPENERS = (
    "<\u02c2\u1438\u16b2\u2039\u226e\u227a\u2329\u276c\u276e\u2770\u27e8\u29fc\u3008\ufe64\uff1c"
    "\U0001d236\U000e003c"
)
_SLASHES = "/\u1735\u2041\u2044\u2215\u2571\u27cb\u29f8\u2cc6\u2f03\u3033\u30ce\u31d3\u4e3f\uff0f"
# Patterns are left as text for `re` to compile on first use: most runs of the hook need none.
_MARKUP = rf"""(?aix) [{_OPENERS}] (?= [^!-~]* (?:
    [{_SLASHES}\U000e002f\\|] (?! [a-z]+/ )             # a closing tag or a model's token; no path
    | (?: system | \w+[-_:] ) [\w:-]* (?: \s*> | \s+\w+= )  # an opening tag, named as hosts do
))"""
_WRAPPED = rf"<{_TAG}>\n{re.escape(_REMINDER)}\n(?:[^<]|<(?!/?{_TAG}>))*</{_TAG}>"
# A host may put a few words of its own, such as "Error: ", before a result, or write it as JSON.
_WARNING = rf"(?s).{{0,100}}<{_TAG}>(?:\n|\\n){re.escape(_HELD)}"


def wrap_reminder(text: str) -> str:
    return _wrap(_REMINDER, text)


def wrap_warning(text: str) -> str:
    """The result of a call that was held."""
    return _wrap(_HELD, text)


def is_warning(result: str) -> bool:
    """By its form alone, which a tool's output can imitate."""
    return bool(re.match(_WARNING, result))


def without_reminders(text: str, is_ours: Callable[[str], bool]) -> str:
    """What only looks like one stays, or anyone could hide words from the coach."""
    rest = re.sub(_WRAPPED, lambda found: "" if is_ours(found[0]) else found[0], text)
    return text if rest == text else rest.strip()


def _wrap(label: str, text: str) -> str:
    return f"<{_TAG}>\n{label}\n{re.sub(_MARKUP, '&lt;', text)}\n</{_TAG}>"
