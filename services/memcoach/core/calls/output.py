"""Makes a tool's output fit to quote: strips terminal noise, and clips."""

import re
from itertools import groupby

from memcoach.core.calls.error_lines import ESCAPE, is_error, suspect_lines
from memcoach.wire.text import clip, cut_mark, one_line

_TAG = re.compile(r"\s*</?[\w-]+>\s*")


def denoise(text: str) -> str:
    """What a terminal would leave on screen, with runs of one line folded."""
    if "\x1b" in text:
        text = ESCAPE.sub("", text)
    shown = (line.rstrip().rpartition("\r")[2] for line in text.split("\n"))
    lines = []
    for line, run in groupby(shown):
        count = sum(1 for _ in run)
        if not line:
            lines.append("")
        else:
            lines += [line] * count if count < 3 else [line, f"[the same line {count} times]"]
    return "\n".join(lines).strip("\n")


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
