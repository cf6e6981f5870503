"""Lets the model search the whole trajectory, once, before it answers."""

from collections.abc import Generator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from memcoach.core.chat import Block, Reply, Request
from memcoach.core.draft import Draft
from memcoach.core.prompting.transcript import tag, wrap
from memcoach.core.state import Numbered
from memcoach.wire.lookups import Passage
from memcoach.wire.messages import Step
from memcoach.wire.text import one_line

_PASSAGES_A_QUERY = 4


class Answered(NamedTuple):
    reply: Reply
    # What the searches showed, in a form that can vouch for a quote.
    found: Sequence[Numbered] = ()


def ask(
    draft: Draft, request: Request, shown: Sequence[Numbered], through: int
) -> Generator[Request, Reply, Answered]:
    """If the reply searches, it counts for nothing else, and the request is made again with what
    was found. The caller charges the reply that it is given."""
    reply = yield request
    if reply.failure or not reply.found:
        return Answered(reply)
    draft.charge(reply)
    blocks, found = [], []
    for query, passages in reply.found.items():
        news = [p for p in passages if 0 < p.step <= through and not _is_in_view(p, shown)]
        news = news[:_PASSAGES_A_QUERY]
        draft.record.searched.append(one_line(query, 200))
        blocks.append(wrap("found", [*map(_quoted, news)] or ["Nothing more."], query=query))
        found += [Numbered(passage.step, _as_step(passage)) for passage in news]
    # They follow the last cache breakpoint, so the second call reads all the rest from the cache.
    *history, now = request.blocks
    again = replace(request, blocks=(*history, Block("\n".join(blocks)), now))
    return Answered((yield again), found)


def _is_in_view(passage: Passage, shown: Sequence[Numbered]) -> bool:
    for step in (item.step for item in shown if item.number == passage.step):
        of_calls = (text or "" for call in step.calls for text in (call.arguments, call.result))
        if any(passage.text in t for t in (step.agent, step.observation, step.user, *of_calls)):
            return True
    return False


def _quoted(passage: Passage) -> str:
    return tag("passage", passage.text, step=passage.step, source=passage.source, call=passage.call)


def _as_step(passage: Passage) -> Step:
    if passage.source == "tool":
        return Step(observation=passage.text)
    return Step(user=passage.text) if passage.source == "user" else Step(agent=passage.text)
