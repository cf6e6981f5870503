import pytest

from memcoach.core.trouble import trouble_of
from memcoach.wire.messages import Step
from tests.rig.driver import Driver, bad, idle, sh

MAKE, LOOK = bad("make", "error: stale index"), sh("cat a.py", "import os")
TEST, REJECTED = bad("pytest", "FAILED test_a.py::test_b"), Step(agent="ls", failed=True)
MISSING = bad("python x.py", "bash: python: command not found")


def debugging(rounds):
    return [step for n in range(rounds) for step in (sh(f"echo {n} >> a.py"), TEST)]


@pytest.mark.parametrize("policy", ["rules", "fleet", "off"])
@pytest.mark.parametrize(
    ("steps", "kind"),
    [
        ([MAKE] * 2, None),
        ([MAKE] * 3, "failing"),
        ([MAKE] * 30, "failing"),
        ([*[MAKE] * 3, *idle(3)], "failing"),
        ([*[MAKE] * 3, *idle(4)], None),
        ([*[MAKE] * 3, sh("make", "Built.")], None),
        ([*[MISSING] * 3, sh("python3 x.py", "Done.")], None),
        (debugging(4), None),
        (debugging(5), "failing"),
        ([REJECTED] * 3, "failing"),
        ([*[REJECTED] * 3, LOOK], None),
        ([LOOK] * 2, None),
        ([LOOK] * 30, "looping"),
        ([*[LOOK] * 3, *idle(1)], None),
        ([*[LOOK] * 3, Step(user="Go on.")], None),
        ([sh("sleep 5; kubectl get pods", "Pending")] * 6, None),
    ],
)
def test_trouble_lasts_until_the_agent_moves_on(policy, steps, kind):
    driver = Driver(policy).each(*steps)
    trouble = trouble_of(driver.state)
    assert (trouble and trouble.kind) == kind
    driver.finish()
    assert trouble_of(driver.state) is None
