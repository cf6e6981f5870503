import pytest

from memcoach.client import outbox
from memcoach.client.outbox import Outbox
from memcoach.wire.messages import End, Start, Step
from memcoach.wire.subjects import Address

FLOOD, QUIET = Address("t", "flood"), Address("t", "quiet")


@pytest.fixture
def box(monkeypatch):
    """It has room for four messages."""
    monkeypatch.setattr(outbox, "TOTAL_BYTES", 4 * outbox._OVERHEAD)
    return Outbox()


def add(box, address, *messages):
    for message in messages:
        box.add(address, message, "", 0)


def held(box, address):
    return [queued.message for queued in box._queues.get(address, ())]


def test_the_session_that_fills_the_outbox_pays(box):
    steps = [Step(seq=number) for number in range(9)]
    add(box, FLOOD, Start(), *steps)
    add(box, QUIET, Start(), Step())
    assert (held(box, QUIET), held(box, FLOOD)) == ([Start(), Step()], [Start(), steps[-1]])
    assert box.dropped == 8


def test_steps_go_before_ends_and_a_start_goes_last(box):
    first, second, third = (Address("t", name) for name in "abc")
    add(box, FLOOD, Step())
    add(box, QUIET, Start(), End())
    add(box, first, Start())
    add(box, second, Start())
    assert (held(box, FLOOD), held(box, QUIET)) == ([], [Start(), End()])
    add(box, third, Start())
    assert [held(box, address) for address in (QUIET, first, second, third)] == [[Start()]] * 4


def test_the_ack_of_a_message_dropped_in_flight_removes_no_other(box):
    add(box, FLOOD, Step(seq=0))
    in_flight = box.first(FLOOD)
    add(box, FLOOD, *(Step(seq=number) for number in range(1, 5)))
    box.acknowledge(FLOOD, in_flight)
    assert [step.seq for step in held(box, FLOOD)] == [1, 2, 3, 4]
