"""Lays out a recap, whoever found its items: the model, the rules, or a client on its own."""

from collections.abc import Sequence

from memcoach.wire.messages import Recap
from memcoach.wire.text import one_line

_MOST_ITEMS, _ITEM_CHARS = 12, 400


def write_recap(
    done: Sequence[str],
    failed: Sequence[str],
    unfinished: Sequence[str],
    degraded: str | None = None,
) -> Recap:
    sections = {
        title: tuple(one_line(item, _ITEM_CHARS) for item in items[:_MOST_ITEMS] if item.strip())
        for title, items in (("Done", done), ("Failed", failed), ("Open", unfinished))
    }
    text = "\n".join(
        "\n- ".join([f"{title}:", *items]) if items else f"{title}: nothing recorded."
        for title, items in sections.items()
    )
    return Recap(text, sections["Done"], sections["Failed"], sections["Open"], degraded)


def tally(steps: int, calls: int) -> str:
    return f"Took {counted(steps, 'step')} and made {counted(calls, 'tool call')}."


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
