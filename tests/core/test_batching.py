from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from memcoach.core.bank import Bank
from memcoach.core.log import replay
from tests.rig.driver import Driver
from tests.rig.strategies import runs


@given(runs, st.sets(st.integers(1, 40)))
def test_the_same_steps_in_any_batches_leave_the_same_state(steps, cuts):
    whole, split = Driver().each(*steps), Driver()
    for first, last in pairwise([0, *sorted(cut for cut in cuts if cut < len(steps)), len(steps)]):
        split.send(*steps[first:last])
    for name in ("bank", "rule_memory", "waiting", "cues", "failures", "answered"):
        assert getattr(split.state, name) == getattr(whole.state, name)
    assert replay(Bank(), split.records) == split.bank
