"""Cues, corrections and marks on a timeline."""

from rich.text import Text

from memcoach.cli.terminal import plain, row
from memcoach.core.calls.cues import ANY_TOOL, is_standing
from memcoach.core.log import Record
from memcoach.wire.messages import Cue


def cue_line(cue: Cue) -> Text:
    tool = "any call" if cue.tool == ANY_TOOL else cue.tool
    holding = f" with {' + '.join(cue.contains)}" if cue.contains else ""
    note = " (standing)" if is_standing(cue) else " (pinned)" * cue.pinned
    return plain(f"before {tool}{holding}: {cue.text}") + plain(note, "dim")


def print_corrections(record: Record) -> None:
    for done in record.corrections:
        if done.action != "mark":
            outcome = f"refused, as {done.refused}" if done.refused else done.item
            words = f"{done.author}: {done.action.replace('_', ' ')} {outcome}"
            row("operator", plain(words.strip()), "cyan")
    for id, marked in record.marks.items():
        words = f"{marked.mark}, says {marked.author or 'the host'}" if marked else "unmarked"
        row("mark", plain(f"{id} is {words}"), "cyan")
