import json
import re
import subprocess
import tomllib

import kubernetes_validate
import pytest
import yaml

from loadtest.autoscale import Rule
from memcoach.settings import NEED_RESTART, Settings, Tenant, load_settings
from tests.deploy.manifests import PRODUCTION, ROOT, TRIAL, Release, merged, needs
from tests.rig.helm import CHART

pytestmark = needs("helm")

PLACED = {
    "env": [{"name": "OTEL_SERVICE_NAME", "value": "coach"}],
    "podLabels": {"team": "a", "app.kubernetes.io/component": "mistake"},
    "podAnnotations": {"note": "a: b"},
    "nodeSelector": {"pool": "true"},
    "tolerations": [{"key": "spot", "operator": "Exists"}],
}
VALUES = {
    "trial": TRIAL,
    "production": PRODUCTION,
    "workers only": {
        "nats": {"url": "tls://a:4222,tls://b:4222"},
        "redis": {"url": "rediss+cluster://c:6379"},
        "gateway": {"enabled": False},
        "worker": {"autoscaling": {"mode": "none"}},
        "networkPolicy": {"enabled": False},
    },
    "every option": TRIAL
    | {
        "image": {"tag": "1", "pullSecrets": ["pull"]},
        "files": {"mine.txt": "{{ text }}\n"},
        "filesSecret": "tls",
        "worker": PLACED | {"keysSecret": "keys"},
        "gateway": PLACED,
        "proxy": PLACED | {"enabled": True},
        "settings": {"proxy_openai": "http://127.0.0.1:9/v1"},
        "networkPolicy": PRODUCTION["networkPolicy"],
        "monitoring": PRODUCTION["monitoring"] | {"labels": {"release": "prometheus"}},
    },
}
# Kubernetes has no schema for these.
CUSTOM = ("ScaledObject", "ServiceMonitor", "PrometheusRule")


@pytest.fixture(scope="module", params=VALUES)
def release(request):
    return Release(VALUES[request.param])


@pytest.mark.parametrize("name", VALUES)
def test_it_lints(name, tmp_path):
    (file := tmp_path / "values.json").write_text(json.dumps(VALUES[name]))
    subprocess.run(["helm", "lint", "--strict", CHART, "--values", file], check=True)


def test_it_meets_the_schemas_of_kubernetes(release):
    newest = kubernetes_validate.latest_version()
    for resource in release:
        if resource["kind"] not in CUSTOM:
            kubernetes_validate.validate(resource, newest, strict=True)


def test_those_schemas_catch_a_misspelt_field():
    deployment = Release(TRIAL).one("Deployment", "worker")
    deployment["spec"]["replica"] = 1
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(deployment, kubernetes_validate.latest_version(), strict=True)


def test_every_container_is_confined(release):
    for deployment in release.all("Deployment"):
        pod = deployment["spec"]["template"]["spec"]
        (container,) = pod["containers"]
        assert pod["securityContext"]["runAsNonRoot"]
        assert not pod["automountServiceAccountToken"]
        assert container["securityContext"] == {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        }


def test_every_selector_picks_its_own_pods(release):
    for resource in release:
        if selector := resource.get("spec", {}).get("selector"):
            own = {resource["metadata"]["labels"]["app.kubernetes.io/component"]}
            match resource["kind"]:
                case "Service":
                    assert release.selected({"matchLabels": selector}) == own
                case "ServiceMonitor":
                    ours = release.selected({"matchLabels": {}}) - {"nats", "redis"}
                    assert release.selected(selector, "Service") == ours > {"worker"}
                case _:
                    assert release.selected(selector) == own


def test_only_workers_get_the_models_key():
    release = Release(PRODUCTION, worker={"keysSecret": "memcoach-keys"})
    for secret in ("memcoach-model", "memcoach-keys"):
        assert secret in json.dumps(release.pod("worker"))
        assert secret not in json.dumps(release.pod("gateway"))
    assert "memcoach-tokens" not in json.dumps(release.pod("worker"))


def test_the_trials_redis_admits_only_the_services_and_no_peers_admit_nobody():
    release = Release(TRIAL, networkPolicy={"scrapers": []})
    (rule,) = release.one("NetworkPolicy", "redis")["spec"]["ingress"]
    (peer,) = rule["from"]
    assert release.selected(peer["podSelector"]) == {"worker", "gateway"}
    assert "ingress" not in release.one("NetworkPolicy", "worker")["spec"]


@pytest.mark.parametrize("settings", [{}, {"model_deadline": 300.5}, {"slot_wait": 120}])
def test_the_grace_period_outlasts_a_review(settings):
    release = Release(TRIAL, settings=settings)
    review = release.settings["slot_wait"] + release.settings["model_deadline"]
    grace = release.pod("worker")["terminationGracePeriodSeconds"]
    assert review < release.settings["drain"] < grace


def test_the_quota_caps_the_workers():
    rule = Rule.of(Release(PRODUCTION, settings={"model_slots": 300}).one("ScaledObject"))
    assert (rule.fewest, rule.most, rule.threshold) == (2, 6, 210)
    release = Release(PRODUCTION, worker={"autoscaling": {"mode": "hpa"}})
    assert release.one("HorizontalPodAutoscaler")["spec"]["maxReplicas"] == 10
    assert not release.all("ScaledObject")
    assert "replicas" not in release.one("Deployment", "worker")["spec"]


def loaded(release, folder):
    for name, text in release.one("ConfigMap")["data"].items():
        (folder / name).write_text(text)
    return load_settings(folder / "memcoach.toml")


def test_its_defaults_are_the_programs(tmp_path):
    assert loaded(Release(TRIAL), tmp_path) == Settings()


def test_settings_arrive_as_they_were_written(tmp_path):
    (example,) = re.findall(
        r"```toml\n(.*?)```", (ROOT / "docs/running/configuration.md").read_text(), re.S
    )[:1]
    settings = tomllib.loads(example) | {"stream_bytes": 50 * 2**30, "session_budget": 0}
    settings["policies"]["thrifty"]["prompts"] = {"fleet": "mine.txt"}
    prompt = 'Say "{{ .Release }}":\n  yes'
    found = loaded(Release(TRIAL, settings=settings, files={"mine.txt": prompt}), tmp_path)
    assert (found.stream_bytes, found.session_budget) == (50 * 2**30, 0)
    assert found.secret_patterns == tuple(settings["secret_patterns"])
    assert found.prices["openai:local"].input == 0.1
    assert found.policies["thrifty"].prompts["fleet"] == prompt


def test_the_manuals_tenant_arrives_as_it_was_written(tmp_path):
    page = (ROOT / "docs/running/tenants.md").read_text()
    example = re.findall(r"```toml\n(.*?)```", page, re.S)[0]
    (tmp_path / "written.toml").write_text(example)
    found = loaded(Release(TRIAL, settings=tomllib.loads(example)), tmp_path)
    assert found == load_settings(tmp_path / "written.toml")


def test_a_tenants_policy_off_needs_no_quotes():
    tenants = {"a": {"policy": False, "allowed_policies": ["rules", False]}}
    found = Release(TRIAL, settings={"tenants": tenants}).settings["tenants"]["a"]
    assert found == {"policy": "off", "allowed_policies": ["rules", "off"]}


def test_pods_restart_only_for_the_settings_that_they_cannot_reload():
    def pods(**changes):
        release = Release(TRIAL, **changes)
        return [release.one("Deployment", component) for component in ("worker", "gateway")]

    before = pods()
    assert pods(settings={"tenants": {"a": {"tenant_budget": 5}}}, files={"a": "b"}) == before
    for name in set(NEED_RESTART) - {"nats_url", "redis_url"}:
        after = pods(settings={name: 5})
        assert all(old != new for old, new in zip(before, after, strict=True)), name


def test_it_takes_every_setting_but_those_that_hold_secrets():
    schema = json.loads((CHART / "values.schema.json").read_text())
    named = set(schema["properties"]["settings"]["propertyNames"]["enum"])
    secret = {"nats_url", "redis_url", "tokens", "tokens_file"}
    assert named == set(Settings.__struct_fields__) - secret
    of_a_tenant = schema["definitions"]["tenant"]["propertyNames"]["enum"]
    assert set(of_a_tenant) == set(Tenant.__struct_fields__)


def test_long_release_names_fit_and_stay_apart():
    one, other = ({r["metadata"]["name"] for r in Release(TRIAL, "a" * 52 + end)} for end in "bc")
    assert not one & other
    assert max(map(len, one)) <= 63


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"nats": {"existingSecret": ""}}, "exactly one of nats.url"),
        (TRIAL, "exactly one of nats.url"),
        ({"redis": {"existingSecret": "", "url": "redis://:password@host"}}, r"redis.url"),
        ({"gateway": {"existingSecret": ""}}, "Set gateway.existingSecret"),
        ({"proxy": {"enabled": True}}, "needs an upstream"),
        ({"worker": {"replica": 3}}, "replica"),
        ({"worker": {"replicas": 21}}, "maxReplicas is below"),
        ({"worker": {"autoscaling": {"maxModelCalls": 399}}}, "Lower settings.model_slots"),
        ({"worker": {"autoscaling": {"prometheusUrl": ""}}}, "needs worker.autoscaling.prom"),
        ({"settings": {"tenant_budgets": 5}}, "tenant_budgets"),
        ({"settings": {"tenants": {"research": {"modle": "openai:a"}}}}, "modle"),
        ({"settings": {"tenants": {"acme": {"provider_keys": {"openai": "sk-1"}}}}}, "acme"),
    ],
)
def test_a_mistake_is_refused_by_name(changes, complaint):
    with pytest.raises(ValueError, match=complaint):
        Release(merged(PRODUCTION, changes))


def test_it_has_the_packages_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version


def test_the_manuals_values_render():
    page = (ROOT / "docs/running/deployment.md").read_text()
    examples = re.findall(r"```yaml\n(.*?)```", page, re.S)
    assert examples
    for example in examples:
        assert Release(PRODUCTION, **yaml.safe_load(example)) != Release(PRODUCTION)
