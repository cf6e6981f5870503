"""Reviews that ask no model. They work on a copy of the state, so a crash spoils nothing."""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from memcoach.core.intake import Context
from memcoach.core.policy import Policy
from memcoach.core.review import Outcome, Review
from memcoach.core.state import Arrival, State
from memcoach.core.stored import pack, unpack
from memcoach.wire.messages import Start, Step


def review_by_rules(
    state: State, batch: Sequence[Arrival], policy: Policy, context: Context, cause: str
) -> Outcome:
    """`cause` is why the rules stand in."""
    review = Review(unpack(pack(state)), batch, policy, context)
    review.degrade(cause)
    return review.conclude()


def review_around_crashes(
    state: State, batch: Sequence[Arrival], policy: Policy, context: Context
) -> Outcome:
    """Passes over each message that crashes the rules, or its session would never move on."""
    review = partial(review_by_rules, policy=policy, context=context, cause="internal_error")
    try:
        readable, so_far = list(batch), state
        for index, arrival in enumerate(batch):
            try:
                so_far = review(so_far, [arrival]).state
            except Exception:
                readable[index] = _emptied(arrival)
                so_far = review(so_far, [readable[index]]).state
        return review(state, readable)
    except Exception:
        # No one message is at fault.
        return review(state, list(map(_emptied, batch)))


def _emptied(arrival: Arrival) -> Arrival:
    message = arrival.message
    if isinstance(message, Start | Step):
        message = type(message)(writer=message.writer, seq=message.seq)
    return replace(arrival, message=message, vet=None, correction=None)
