"""A review stopped at the call that decides, so that any reply can be tried in its place."""

from contextlib import suppress
from copy import deepcopy

from msgspec import Struct, field

from memcoach.core.chat import Reply, ToolCall
from memcoach.core.log import Record
from memcoach.core.review import Review, ReviewInput


class Situation(Struct, frozen=True):
    """`earlier` holds the replies to the review's model calls before the one that decides."""

    review_input: ReviewInput = field(name="scene")
    earlier: list[Reply]

    def attempt(self, calls: tuple[ToolCall, ...]) -> Record:
        """What the service would record of these calls, had the model replied with them."""
        review_input = self.review_input
        review = Review(
            deepcopy(review_input.state),
            review_input.batch,
            review_input.policy,
            review_input.context,
        )
        conversation = review.consult(review_input.start, review_input.tail)
        record = review.record
        with suppress(StopIteration):
            next(conversation)
            for reply in self.earlier:
                conversation.send(reply)
            # Only the reply on trial is judged, not earlier ones nor the batch's vets.
            record.edits, record.armed, record.refused = [], [], []
            conversation.send(Reply(calls))
        # `review.conclude()` is not called, as the rules would then stand in for a bad reply.
        return record
