"""Each alert fires on its own trouble and on no other, as `promtool` evaluates them."""

import json
import subprocess

import pytest

from tests.deploy.manifests import PRODUCTION, Release, needs

pytestmark = needs("helm", "promtool")

MISSING = "memcoach_missing_total{}"
AGE = "memcoach_backlog_oldest_age_seconds{}"
UNREAD = "memcoach_stream_unread_messages{}"
USED = "memcoach_stream_used_ratio{}"
LEASED = 'memcoach_backlog_sessions{state="leased"}'
DEGRADED = 'memcoach_verdicts_total{decision="silent",degraded="busy"}'
FAILED = 'memcoach_gateway_requests_total{status="503"}'
LEFT = 'memcoach_budget_remaining_dollars{tenant="a"}'
REFUSED = "memcoach_settings_refused{}"
# Each pod's values, a minute apart, in promtool's notation. All are just short of an alert.
HEALTHY = {
    MISSING: "0x30",
    AGE: "29x30",
    UNREAD: "0x27 9x3",
    USED: "0.9x30",
    'memcoach_backlog_sessions{state="due"}': "100x30",
    LEASED: "1900x30",
    'memcoach_verdicts_total{decision="skipped",degraded="none"}': "0+5000x30",
    'memcoach_verdicts_total{decision="silent",degraded="none"}': "0+100x30",
    DEGRADED: "0+10x30",
    'memcoach_gateway_requests_total{status="200"}': "0+100x30",
    FAILED: "0+5x30",
    'memcoach_budget_dollars{tenant="a"}': "50x30",
    LEFT: "10x30",
    'memcoach_budget_dollars{tenant="nothing"}': "0x30",
    'memcoach_budget_remaining_dollars{tenant="nothing"}': "0x30",
    REFUSED: "0x27 1x3",
}
TROUBLES = {
    None: {},
    "MemcoachNoWorkers": {MISSING: "0x10 stale"},
    "MemcoachBacklogStuck": {AGE: "31x30"},
    "MemcoachStepsUnread": {UNREAD: "1x30"},
    "MemcoachStreamFull": {USED: "0.91x30"},
    "MemcoachAtCeiling": {LEASED: "1901x30"},
    "MemcoachDegraded": {DEGRADED: "0+12x30"},
    "MemcoachStepsMissing": {MISSING: "0x20 1x10"},
    "MemcoachBudgetLow": {LEFT: "9.9x30"},
    "MemcoachSettingsRefused": {REFUSED: "1x30"},
    "MemcoachGatewayErrors": {FAILED: "0+6x30"},
}


@pytest.fixture(scope="module")
def rules():
    return Release(PRODUCTION).one("PrometheusRule")["spec"]


def test_every_alert_has_a_case(rules):
    assert {rule["alert"] for rule in rules["groups"][0]["rules"]} == TROUBLES.keys() - {None}


@pytest.mark.parametrize("alert", TROUBLES)
def test_what_fires(alert, rules, tmp_path):
    labels = '{{namespace="coach",job="memcoach-worker",instance="{}",'
    case = {
        "interval": "1m",
        "input_series": [
            {"series": series.replace("{", labels.format(pod)), "values": values}
            for series, values in (HEALTHY | TROUBLES[alert]).items()
            for pod in "ab"
        ],
        "promql_expr_test": [
            {
                "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
                "eval_time": "30m",
                "exp_samples": [{"labels": f'{{alertname="{alert}"}}', "value": 1}] * bool(alert),
            }
        ],
    }
    (tmp_path / "rules").write_text(json.dumps(rules))
    (tmp_path / "cases").write_text(json.dumps({"rule_files": ["rules"], "tests": [case]}))
    subprocess.run(["promtool", "test", "rules", tmp_path / "cases"], check=True)
