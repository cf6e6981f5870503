"""Whether a reply says that the task is done."""

import re

from memcoach.core.calls.actions import Action
from memcoach.core.calls.effects import name_words
from memcoach.core.calls.names import words

_FINISHING = words("complete completed completion done final finish finished submit")
# The other words that the name of a finishing tool may have. `submit_order` is no such tool.
_ABOUT_THE_TASK = words("answer as attempt mark output result solution task work")
_SENTINEL = re.compile(r"[A-Z]+(?:_[A-Z]+)+")
_SAYS_DONE = re.compile(
    r"(?i)^\W*(?:all )?(?:done|finished)[.!:,\n]|\bI(?:'m| am) (?:now )?(?:done|finished)[.!,]"
    r"|\b(?:tasks?|work|job|everything|implementation|migration|fix) (?:is|are|has been|have been)"
    r" (?:now |all |fully |successfully )*(?:complete|done|finished)|(?<!the )\btask complete"
    r"|\b(?:completed|finished) (?:the|this|all(?: the)?) (?:tasks?|work)\b"
    r"|\ball (?:the |\d+ )?(?:tests|checks) (?:are |now )*pass"
)
# Earlier in the same clause, one of these makes it a plan or a doubt.
_NOT_YET = re.compile(r"(?i)\b(?:almost|before|if|make|not|once|sure|until|when)\b[^.,!?\n]*$")
# A question mark that ends a sentence, unlike one in a URL or in code.
_QUESTION = re.compile(r"\?(?![\w.=/\[])|[\uff1f\u061f]")
_REPORTS_WORK = re.compile(r"(?i)^\W*I(?:'ve| have)? (?:fixed|implemented|added|updated)\b")
# A claim, or a question, stands near one end of a reply.
_EDGE_CHARS = 300


def finishes(action: Action) -> bool:
    """Whether the call hands the task in, by a tool for that or by printing an agreed word."""
    if not action.is_shell:
        parts = frozenset(name_words(action.tool))
        return not parts.isdisjoint(_FINISHING) and parts <= _FINISHING | _ABOUT_THE_TASK
    echoes = (command for command in action.commands if command.program == "echo")
    sentinels = (
        word for echo in echoes for word in echo.arguments[:1] if _SENTINEL.fullmatch(word)
    )
    return any(
        not _FINISHING.isdisjoint(parts) and not _ABOUT_THE_TASK.isdisjoint(parts)
        for parts in map(name_words, sentinels)
    )


def claims_done(text: str, *, after_work: bool) -> bool:
    """For a reply with no calls. In any language, one that follows work and asks nothing counts."""
    opening, ending = text[:_EDGE_CHARS] + "\n", text[-_EDGE_CHARS:]
    for edge in (opening, ending):
        if any(not _NOT_YET.search(edge, 0, said.start()) for said in _SAYS_DONE.finditer(edge)):
            return True
    reports = _REPORTS_WORK.match(opening) or not _QUESTION.search(ending)
    return after_work and bool(text.strip() and reports)
