"""Helm reads YAML 1.1, in which a bare off, on, no, yes, n or y is a boolean."""

import tomllib

import pytest

from memcoach.settings import load_settings
from tests.deploy.manifests import needs
from tests.rig import helm

pytestmark = needs("helm")


def settings_file(values):
    rendered = helm.render("trial: {enabled: true}\n" + values)
    return next(item for item in rendered if item["kind"] == "ConfigMap")["data"]["memcoach.toml"]


def test_a_bare_off_is_the_policy_wherever_one_is_named(tmp_path):
    experiment = "{name: a, control: off, arms: {off: 1, rules: 2}}"
    (file := tmp_path / "memcoach.toml").write_text(
        settings_file(f"""
settings:
  policy: off
  shadow: off
  experiment: {experiment}
  tenants:
    acme: {{shadow: on, experiment: {experiment}}}
  policies:
    quiet: {{base: off}}
    fleet: {{consequential: {{policy: off}}}}
""")
    )
    found = load_settings(file)
    assert (found.policy, found.shadow, found.of("acme").shadow) == ("off", False, True)
    for scope in (found, found.tenants["acme"]):
        assert (scope.experiment.arms, scope.experiment.control) == ({"off": 1, "rules": 2}, "off")
    assert found.policies["quiet"] == found.policies["off"]
    assert found.policies["fleet"].consequential == {"policy": False}


@pytest.mark.parametrize(
    ("values", "place"),
    [
        ("settings: {tenants: {no: {tenant_budget: 5}}}", "settings.tenants"),
        ("settings: {experiment: {name: a, arms: {off: 1, on: 1}}}", "settings.experiment.arms"),
        ("settings: {experiment: {name: yes, arms: {off: 1, rules: 1}}}", "experiment.name"),
        ("settings: {policies: {fleet: {consequential: {y: true}}}}", "fleet.consequential"),
        ("settings: {policy: on}", "settings.policy"),
        ("files: {n: text}", "files"),
    ],
)
def test_any_other_such_name_is_refused_until_it_is_quoted(values, place):
    with pytest.raises(ValueError, match=f"{place} .*Put it in quotes"):
        settings_file(values)


def test_a_quoted_name_stays():
    text = settings_file('settings: {tenants: {"no": {shadow: no}}}')
    assert tomllib.loads(text)["tenants"] == {"no": {"shadow": False}}
