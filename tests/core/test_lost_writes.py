"""Reviews of messages that the store had answered once, and then lost."""

import pytest

from memcoach.core.policies.rules import RULES
from memcoach.core.review import Review
from memcoach.core.state import Arrival
from memcoach.core.stored import Packed, unpack
from memcoach.wire.messages import Call, Receipt, Start, Step

FAILING = Step(calls=(Call("bash", {"command": "make"}, "error: stale index", failed=True),))


def reminder_after(*later):
    batch = [Arrival(Start(task="Build it."), 0), Arrival(FAILING, 1), Arrival(FAILING, 2), *later]
    return Review(unpack(Packed()), batch, RULES).conclude().verdict.reminder


def test_a_reminder_that_nobody_saw_is_made_again():
    assert reminder_after(Arrival(Step(agent="Hm."), 3)).id == "r2"


@pytest.mark.parametrize(
    "report", [Arrival(Receipt(shown=("r2",)), 2), Arrival(Step(agent="Hm.", shown=("r2",)), 3)]
)
def test_a_reminder_that_was_shown_is_not_made_again(report):
    assert reminder_after(report) is None
