"""The end of `memcoach eval`: scores what its folder holds, then writes and prints the report."""

from collections.abc import Mapping, Sequence

import msgspec
from rich.table import Table
from rich.text import Text

from memcoach.cli.terminal import errors, out, plain, print_json
from memcoach.core.recap import counted
from memcoach.research.evaluation.cases import Arm, Case
from memcoach.research.evaluation.folder import JSON, PAGE, Folder
from memcoach.research.evaluation.mistakes import unjudged_tools
from memcoach.research.evaluation.page import page
from memcoach.research.evaluation.replays import Replay
from memcoach.research.evaluation.scores import SHARED_DEFINITION, Report, score
from memcoach.research.evaluation.tables import Cell, sections
from memcoach.server.inspector import style

_MOST_TOOLS_NAMED, _LABEL_WIDTH = 8, 16


def report(
    cases: Sequence[Case],
    arms: Mapping[Arm, bool],
    folder: Folder,
    reference: Arm | None,
    within: int,
    *,
    json: bool,
) -> None:
    """Only arms that have replayed every run are compared, so that all stand on the same runs.

    `arms` says of each whether it ran under today's settings.
    """
    replays: dict[Arm, list[Replay]] = {}
    notes = _tool_notes(cases)
    for arm, current in arms.items():
        done = [replay for case in cases if (replay := folder.replay(arm, case))]
        if len(done) < len(cases):
            notes.append(f"Left out: {arm.name}, with {len(done):,} of {len(cases):,} runs done.")
            continue
        replays[arm] = done
        if not current:
            notes.append(
                f"{arm.name} was replayed under other settings, or by another version. Name it"
                " again to compare like with like."
            )
        if outages := sum(replay.met_outage for replay in done):
            notes.append(
                f"{arm.name} met an error or a time-out in {counted(outages, 'run')}. Evaluate it"
                " again to redo those."
            )
    if not replays:
        errors.print("No arm has replayed every run, so no report was written.", soft_wrap=True)
        return
    scored = score(cases, replays, reference if reference in replays else None, within, notes)
    folder.write(JSON, msgspec.json.format(msgspec.json.encode(scored)) + b"\n")
    folder.write(PAGE, page(scored, cases, replays, style()).encode())
    if json:
        print_json(msgspec.structs.asdict(scored))
    else:
        _print(scored)
    errors.print(plain(f"Wrote {PAGE} and {JSON} in {folder.path}."), soft_wrap=True)


def _tool_notes(cases: Sequence[Case]) -> list[str]:
    names = sorted({name for case in cases for name in unjudged_tools(case.run, case.start.tools)})
    listed = ", ".join(names[:_MOST_TOOLS_NAMED]) + (" and more" * (len(names) > _MOST_TOOLS_NAMED))
    note = (
        f"Unexpected writes may be undercounted. Say with --tools which of these write: {listed}."
    )
    return [note] if names else []


def _print(scored: Report) -> None:
    out.print(plain(f"{counted(scored.runs, 'run')}, {counted(scored.steps, 'step')}", "bold"))
    width = min(max((out.width - _LABEL_WIDTH) // len(scored.arms) - 2, 8), 44)
    for index, section in enumerate(sections(scored)):
        table = Table(box=None, pad_edge=False, show_header=index == 0)
        table.add_column(width=_LABEL_WIDTH)
        for arm in scored.arms:
            table.add_column(
                plain(f"{arm.policy}\n{arm.model or ''}".strip()), width=width, overflow="fold"
            )
        for label, cells in section.rows.items():
            table.add_row(plain(label), *(_text(cell, width) for cell in cells))
        out.print("", plain(section.title, "bold underline"), table, sep="\n")
    out.print()
    shared = [SHARED_DEFINITION] if "repeated_failure" in scored.mistakes else []
    for note in (*scored.notes, *shared):
        out.print(plain(note), soft_wrap=True)


def _text(cell: Cell, width: int) -> Text:
    """On one line if it fits, and else with each detail on its own."""
    details = f" ({', '.join(cell.details)})" if cell.details else ""
    if len(cell.text + details) > width:
        details = "".join(f"\n{detail}" for detail in cell.details)
    return plain(cell.text) + plain(details, "dim")
