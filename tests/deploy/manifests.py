"""What the chart renders, for the values that tests care about."""

import shutil
import tomllib

import pytest
import yaml

from tests.rig import helm

ROOT = helm.CHART.parents[1]
TRIAL = {"trial": {"enabled": True}}
PRODUCTION = yaml.safe_load((ROOT / "k8s/production.yaml").read_text())


def needs(*programs):
    """Marks for a module of platform tests."""
    missing = ", ".join(program for program in programs if not shutil.which(program))
    reason = f"not on PATH: {missing}; infra/scripts/install-tools.sh installs them"
    return [pytest.mark.platform, pytest.mark.skipif(bool(missing), reason=reason)]


def merged(base, changes):
    both = {name for name in base.keys() & changes if isinstance(changes[name], dict)}
    return base | changes | {name: merged(base[name], changes[name]) for name in both}


class Release(list):
    def __init__(self, base, name="memcoach", **changes):
        super().__init__(helm.render(merged(base, changes), name))

    def all(self, kind):
        return [resource for resource in self if resource["kind"] == kind]

    def one(self, kind, component=""):
        (found,) = [r for r in self.all(kind) if r["metadata"]["name"].endswith(component)]
        return found

    def pod(self, component):
        return self.one("Deployment", component)["spec"]["template"]["spec"]

    @property
    def settings(self):
        return tomllib.loads(self.one("ConfigMap")["data"]["memcoach.toml"])

    def selected(self, selector, kind="Deployment"):
        """The components whose pods, or whose resources of another kind, the selector matches."""
        found = set()
        for resource in self.all(kind):
            labels = resource["spec"].get("template", resource)["metadata"]["labels"]
            if selector["matchLabels"].items() <= labels.items() and all(
                labels[rule["key"]] in rule["values"]
                for rule in selector.get("matchExpressions", ())
            ):
                found.add(labels["app.kubernetes.io/component"])
        return found
