"""Finds the sentences that require or forbid something, and notices a write that one forbids."""

import re
from collections.abc import Iterable

from memcoach.core.calls.attempts import Attempt
from memcoach.core.calls.shell import Effect
from memcoach.core.rule_memory import Advice, RuleMemory
from memcoach.wire.messages import Evidence, Start

_MOST, _MOST_CHARS, _SENTENCE_CHARS = 24, 2_400, 300

_CODE = re.compile(r"^[ \t]*```.*?(?:^[ \t]*```|\Z)", re.S | re.M)
_BULLET = re.compile(r"\s*(?:[-*•]|\d+[.)])\s+")
# A line that was wrapped in mid-sentence goes on in lower case.
_BREAK = re.compile(r"(?<!e\.g\.)(?<!i\.e\.)(?<=[.!?])[ \t]+(?=\D)|\n(?![ \t]*[a-z])")
_FORBIDS = re.compile(
    r"(?i)(?<!\bi )(?<!\bwe )(?<!\bthey )\b(?:never|do not|don['’]t)\b"  # noqa: RUF001
    r"|\b(?:must|should|may|shall) ?n[o']t\b|\bnot allowed\b|\bforbidden\b"
    r"|\bwithout (?:chang|modify|edit|touch|us)ing\b"
    r"|^avoid\b|^leave\b.*\b(?:alone|unchanged|untouched)"
)
_REQUIRES = re.compile(
    r"(?i)\b(?:must|required to|make sure|ensure|at most|at least|no more than)\b"
)
_PREFERS = re.compile(
    r"(?i)\b(?:should|needs? to|ha(?:ve|s) to|always|can only|cannot)\b|^(?:only|keep|use)\b"
)
_LIST_HEADING = re.compile(r"(?i)\b(?:requirements?|constraints?|must|should)\b.*:\W*$")
_LEAVE_ALONE = re.compile(
    r"(?i)\b(?:never|not|n['’]t|without)\s+(?:\w+,?\s+){0,2}?"  # noqa: RUF001
    r"(?:modif|edit|chang|touch|delet|remov|overwrit|alter)\w*(?P<what>.*?)"
    r"(?:;|\b(?:but|except|instead|only|outside|other than|unless|apart from|besides)\b|$)"
)
_PATH = re.compile(r"(?<![\w/.])[\w./-]*(?:\w\w\.[a-z]{2,5}\b|\w/(?![\w.]))|(?<![\w.])/[\w./-]+\w")


def read_task(memory: RuleMemory, start: Start) -> list[Evidence]:
    """The task's own requirements come before the instructions', and firm ones before mild."""
    found = [
        (origin + firmness, Evidence("task", 0, sentence))
        for origin, text in ((0, start.task), (1, start.instructions))
        for firmness, sentence in _sentences(text)
    ]
    # Some room stays free for what the user asks later.
    ranked = [item for _, item in sorted(found, key=lambda pair: pair[0])]
    return _keep(memory, ranked, share=0.8)


def read_user(memory: RuleMemory, number: int, text: str) -> list[Evidence]:
    firm = [Evidence("user", number, s) for firmness, s in _sentences(text) if firmness < 2]
    return _keep(memory, firm, share=1)


def inherit(memory: RuleMemory, texts: Iterable[str]) -> list[Evidence]:
    """Takes on a parent's requirements, and leaves room for the child's own."""
    return _keep(memory, [Evidence("task", 0, text) for text in texts], share=0.6)


def broken(memory: RuleMemory, number: int, attempt: Attempt) -> Advice | None:
    if attempt.action.effect is not Effect.WRITE or not attempt.changed:
        return None
    for path, index in memory.protected.items():
        for file in attempt.action.files:
            if f"/{path.strip('/')}/" in f"/{file}/":
                rule = memory.requirements[index]
                who = f"At step {rule.step} the user said" if rule.step else "The task says"
                text = f'Step {number} changed `{file[:100]}`. {who}: "{rule.quote}"'
                return Advice(f"protected {path}", text, (rule,), urgent=True)
    return None


def _keep(memory: RuleMemory, candidates: list[Evidence], share: float) -> list[Evidence]:
    kept = memory.requirements
    before, used = len(kept), sum(len(item.quote) for item in kept)
    for item in candidates:
        fits = len(kept) < _MOST * share and used + len(item.quote) <= _MOST_CHARS * share
        if fits and all(item.quote != old.quote for old in kept):
            clause = _LEAVE_ALONE.search(item.quote)
            for path in _PATH.findall(clause["what"]) if clause else ():
                memory.protected[path.removeprefix("./")] = len(kept)
            kept.append(item)
            used += len(item.quote)
    return kept[before:]


def _sentences(text: str) -> list[tuple[int, str]]:
    """Each sentence that binds the agent, with 0 for the firmest kind."""
    found = []
    under_heading = False
    for piece in _BREAK.split(_CODE.sub("\n", text.replace("\r\n", "\n"))):
        bullet = _BULLET.match(piece)
        sentence = " ".join(piece[bullet.end() if bullet else 0 :].split())
        if not sentence or len(sentence) > _SENTENCE_CHARS:
            continue
        is_item = bool(bullet) and under_heading
        if not bullet:
            under_heading = bool(_LIST_HEADING.search(sentence))
        if len(sentence) < 12 or sentence.rstrip("*").endswith((":", "?")):
            continue
        if _FORBIDS.search(sentence):
            found.append((0, sentence))
        elif is_item or _REQUIRES.search(sentence):
            found.append((1, sentence))
        elif _PREFERS.search(sentence):
            found.append((2, sentence))
    return found
