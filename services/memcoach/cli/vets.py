"""A vet on a timeline."""

from collections.abc import Sequence

from memcoach.cli.terminal import plain, row
from memcoach.wire.causes import in_words
from memcoach.wire.messages import Objection
from memcoach.wire.text import one_line


def vet_row(
    calls: Sequence[str],
    objections: Sequence[Objection],
    skipped: str | None,
    seconds: float,
    note: str = "",
    *,
    with_ids: bool = False,
) -> None:
    """`calls` is empty for a claim to be done."""
    outcome = (
        f"skipped ({in_words(skipped)})" if skipped else "objected" if objections else "passed"
    )
    subject = one_line("; ".join(calls), 200) or "the claim to be done"
    row("vet", plain(f"{outcome} in {seconds:.1f} s{note}: {subject}", "dim"))
    # One objection can hold several calls.
    for text, id in {objection.text: objection.id for objection in objections}.items():
        row("objection", plain(text, "magenta") + plain(f" ({id})" * with_ids, "dim"), "magenta")
