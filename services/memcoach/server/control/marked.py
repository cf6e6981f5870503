"""Reads a tenant's marks, and the sessions that they are in. `tenant` is the encoded token."""

import asyncio
from collections.abc import AsyncIterator
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from memcoach.core.correction import Marked
from memcoach.core.delivery import is_reminder_id
from memcoach.core.marks import markable
from memcoach.server.control.announcing import in_batches, latest_first
from memcoach.server.steps import Steps
from memcoach.server.store.operator import show_session
from memcoach.server.store.sessions import Store
from memcoach.server.views import Detail
from memcoach.trajectories.marked import MarkedSession
from memcoach.trajectories.run import MarkedAdvice
from memcoach.wire.subjects import Address


class _Marks(Struct):
    """The one field of a stored state that is needed here."""

    marks: dict[str, Marked] = {}


async def marked_sessions(store: Store, tenant: str) -> AsyncIterator[tuple[Address, Detail]]:
    """It reads every session of the tenant, as marks have no index."""
    for batch in in_batches(await latest_first(store, tenant)):
        read = await asyncio.gather(*(store.read(address, "", "state") for address in batch))
        for address, ((state,), _, _) in zip(batch, read, strict=True):
            has_marks = state and msgspec.json.decode(state, type=_Marks).marks
            if has_marks and (detail := await show_session(store, address)):
                yield address, detail


def marks_of(detail: Detail) -> list[MarkedAdvice]:
    """Once the log has forgotten a reminder, its id still gives its step, but its text is gone."""
    logged, found = markable(detail.reviews), []
    first_logged = detail.reviews[0].first if detail.reviews else 0
    for id, marked in detail.state.marks.items():
        is_reminder = is_reminder_id(id)
        if id in logged or (is_reminder and int(id[1:]) < first_logged):
            after, text = logged.get(id) or (int(id[1:]), "")
            kind: Literal["reminder", "objection"] = "reminder" if is_reminder else "objection"
            found.append(MarkedAdvice(kind, after, marked.mark, id, text, marked.author))
    return sorted(found, key=lambda item: item.after)


async def whole_session(address: Address, detail: Detail, steps: Steps) -> MarkedSession | None:
    """None if some of its steps are no longer kept, as no replay could then stand for it."""
    start, state = detail.start, detail.state
    kept = (await steps.page(0, state.answered)).steps if state.answered > 0 else []
    if [item.number for item in kept] != list(range(1, state.answered + 1)):
        return None
    return MarkedSession(
        session=address.session_id,
        marks=marks_of(detail),
        score=state.score,
        task=start.task,
        instructions=start.instructions,
        tools=start.tools,
        steps=[replace(item.step, writer="", seq=0, key=None, shown=()) for item in kept],
    )
