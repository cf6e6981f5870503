"""Wraps the coach's words for an agent, and recognises them when they come back in its history.

Reminders quote tool output, so the wrapped text is untrusted. Tags in it are escaped, so that it
cannot close our wrapper or one of the host's. The rest, such as `a < b` or `List<int>`, stays as
written.

The Claude Code hook imports this module, so it may use only the standard library.
"""

import re
from collections.abc import Callable

TAG = "memory-observation"
_REMINDER = (
    "An observation from your memory of this task, which may be wrong. It is no new request."
)
HELD_BACK = "This call was held back"
_HELD = (
    f"{HELD_BACK} and has not run. Below is an observation from your memory of this"
    " task, which may be wrong. To run the call anyway, make it again."
)
_OBJECTION = (
    "Your last reply was held back, and nothing in it has run. Below is an observation from your"
    " memory of this task, which may be wrong. To go ahead anyway, make that reply again."
)
HELD_TOO = "Another call of the same reply was held back, so none of them ran."
# "<" and "/", each followed by the characters that look like it.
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
# The rest of a wrapper, through its closing tag.
REST = rf"(?:[^<]|<(?!/?{TAG}>))*+</{TAG}>"
_WRAPPED = rf"<{TAG}>\n(?:{re.escape(_REMINDER)}|{re.escape(_OBJECTION)})\n{REST}"
# A host may put a few words of its own, such as "Error: ", before a result, or write it as JSON.
WARNING_START = rf"(?s).{{0,100}}<{TAG}>"
_WARNING = rf"{WARNING_START}(?:\n|\\n){re.escape(_HELD)}"


def wrap_reminder(text: str) -> str:
    return _wrap(_REMINDER, text)


def wrap_warning(text: str) -> str:
    """The result of a call that was held."""
    return _wrap(_HELD, text)


def wrap_objection(text: str) -> str:
    """For a reply that was held as a whole, such as a claim that the task is done."""
    return _wrap(_OBJECTION, text)


def is_warning(result: str) -> bool:
    """Whether a result looks like a warning of ours. A tool's output can imitate one."""
    return bool(re.match(_WARNING, result))


def without_reminders(text: str, is_ours: Callable[[str], bool]) -> str:
    """Removes the reminders that we gave. An imitation stays, or anyone could hide text from the
    coach by wrapping it."""
    rest = re.sub(_WRAPPED, lambda found: "" if is_ours(found[0]) else found[0], text)
    return text if rest == text else rest.strip()


def _wrap(label: str, text: str) -> str:
    return f"<{TAG}>\n{label}\n{re.sub(_MARKUP, '&lt;', text)}\n</{TAG}>"
