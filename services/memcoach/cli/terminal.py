"""Printing. Text from a step is never markup, and never an escape sequence."""

import json
import sys
from collections.abc import Mapping

import msgspec
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Table
from rich.text import Text

from memcoach.wire.numbers import money
from memcoach.wire.text import printable

out = Console(highlight=False)
errors = Console(stderr=True, highlight=False)


def plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def spending(dollars: float, *, priced: bool) -> list[str]:
    """What a command's last line says of its cost, if there was any."""
    if dollars:
        return [f"{money(dollars, priced=priced)} spent"]
    return [] if priced else ["cost unknown"]


def row(label: object, text: Text, style: str = "dim") -> None:
    """A line of a timeline, whose text wraps clear of its label."""
    grid = Table.grid(padding=(0, 1))
    grid.add_column(width=9, justify="right", style=style)
    grid.add_column(overflow="fold")
    grid.add_row(plain(str(label)), text)
    out.print(grid)


def progress(console: Console = errors, *, hidden: bool = False) -> Progress:
    """Drawn only on a terminal, and gone once it ends."""
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=hidden or not console.is_terminal,
    )


def print_json(fields: Mapping[str, object]) -> None:
    sys.stdout.write(json.dumps(msgspec.to_builtins(fields)) + "\n")
    sys.stdout.flush()
