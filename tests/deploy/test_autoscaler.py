"""The stand-in for the Kubernetes controller, under the chart's default rule."""

import pytest

from loadtest.autoscale import SYNC_SECONDS, Autoscaler, Rule
from tests.deploy.manifests import PRODUCTION, Release, needs

pytestmark = needs("helm")


@pytest.fixture(scope="module")
def counts():
    rule = Rule.of(Release(PRODUCTION).one("ScaledObject"))

    def follow(*backlogs):
        autoscaler = Autoscaler(rule)
        return [autoscaler.decide(n * SYNC_SECONDS, backlog) for n, backlog in enumerate(backlogs)]

    return follow


def test_a_backlog_within_the_tolerance_changes_nothing(counts):
    assert counts(0, 280, 307, 309) == [2, 2, 2, 3]


def test_it_grows_by_the_policy_up_to_the_quota(counts):
    assert counts(9000, 9000, 9000) == [6, 10, 10]


def test_it_shrinks_only_after_five_calm_minutes_and_by_a_quarter_a_minute(counts):
    by_minute = counts(1400, 1400, *[0] * 40)[2::4]
    assert by_minute == [10, 10, 10, 10, 10, 7, 5, 3, 2, 2]
