import pytest

from memcoach import ConfigError
from memcoach.core.policies.fleet import FLEET
from memcoach.core.policies.paper import PAPER
from memcoach.settings import Budget, load_settings


def test_flags_come_before_the_environment_and_that_before_the_file(load, monkeypatch):
    monkeypatch.setenv("MEMCOACH_LEASE", "2")
    monkeypatch.setenv("MEMCOACH_POLICY", "paper")
    settings = load('lease = 1\npolicy = "fleet"\ndrain = 3', policy="rules", model=None)
    assert (settings.policy, settings.lease, settings.drain) == ("rules", 2, 3)


def test_the_default_policy_is_fleet_with_a_model_and_rules_without(load):
    assert [load("").policy_name(None, has_model=has) for has in (True, False)] == [
        "fleet",
        "rules",
    ]


def test_users_define_policies_and_adjust_ours(load, tmp_path):
    (tmp_path / "mine.txt").write_text("\ufeffBe brief.\r\n", encoding="utf-8")
    policies = load(
        "\ufeff[policies.paper]\r\nwindow = 4\r\n"
        '[policies.mine]\r\nbase = "fleet"\r\ninterval = 20\r\n'
        'prompts = { fleet = "mine.txt" }\r\n'
    ).policies
    assert (policies["paper"].window, policies["paper"].interval) == (4, PAPER.interval)
    assert (type(policies["mine"]), policies["mine"].interval) == (type(FLEET), 20)
    assert (policies["mine"].prompts, policies["fleet"]) == ({"fleet": "Be brief."}, FLEET)


def test_a_tenants_budget_overrides_the_shared_one_field_by_field(load):
    settings = load("session_budget = 1\ntenant_budget = 50\n[tenants.acme]\ntenant_budget = 0")
    assert (settings.budget("acme"), settings.budget("other")) == (Budget(1, 0), Budget(1, 50))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("leese = 1", "`leese`"),
        ("lease = -1", "$.lease"),
        ("lease = nan", "$.lease"),
        ("a = \n", "line 1"),
        ("[tenants.acme]\nbudget = 1", "`budget`"),
        (
            "[policies.fleet]\nintervall = 1",
            "[policies.fleet]: Object contains unknown field `intervall`",
        ),
        ("[policies.mine]\ninterval = 1", "`base`"),
        ('[policies.fleet.prompts]\nflet = "x"', "`flet`"),
        ('[policies.fleet.prompts]\nfleet = "gone.txt"', "gone.txt"),
        ("policies = 3", "[policies]"),
    ],
)
def test_a_mistake_in_the_file_is_named(load, text, said):
    with pytest.raises(ConfigError) as raised:
        load(text)
    assert said in str(raised.value)


def test_a_mistake_in_the_environment_names_the_variable(monkeypatch):
    monkeypatch.setenv("MEMCOACH_LEASE", "soon")
    with pytest.raises(ConfigError, match="MEMCOACH_LEASE"):
        load_settings()
