"""The services, started as the chart starts them, and scraped by a real Prometheus."""

import json
import re

import pytest

from loadtest.autoscale import Rule
from tests.deploy.agent import reminders_through, send, take_steps
from tests.deploy.kubelet import Kubelet, get
from tests.deploy.manifests import PRODUCTION, ROOT, TRIAL, Release, needs
from tests.rig.model_server import Answer
from tests.rig.prometheus import Prometheus
from tests.rig.servers import Deployment
from tests.rig.waiting import until

pytestmark = needs("helm", "prometheus")

TOKEN = "an-agents-token-for-tests"


def test_the_trial_coaches_with_its_own_servers_and_tokens(lab, model):
    release = Release(TRIAL, proxy={"enabled": True}, settings={"proxy_anthropic": model.url})
    kubelet = Kubelet(lab, release, secrets={})
    pods = {name: kubelet.run(name) for name in ("nats", "redis", "worker", "gateway", "proxy")}
    for pod in pods.values():
        pod.wait()
    (token,) = re.findall(r"default:agent:(\w+)", kubelet.secrets["memcoach-tokens"]["tokens"])

    assert take_steps(pods["gateway"].port, token, "trial")["steps"] == 1
    assert reminders_through(pods["proxy"].port, token, model) == 1

    # An outage must not get the pods restarted.
    pods["redis"].kill()
    for name in ("worker", "gateway", "proxy"):
        (container,) = release.pod(name)["containers"]
        for probe in ("startupProbe", "livenessProbe"):
            assert get(pods[name].port, container[probe]["httpGet"]["path"])
        assert pods[name].stop() == 0
    assert list(kubelet.root.iterdir()) == []


def dashboard_queries():
    dashboard = json.loads((ROOT / "infra/grafana/dashboard.json").read_text())
    filled = {"$namespace": ".*", "$job": ".*", "$__rate_interval": "1m", "$__range": "1m"}
    return [
        re.sub(r"\$\w+", lambda variable: filled[variable[0]], target["expr"])
        for panel in dashboard["panels"]
        for target in panel["targets"]
    ]


async def test_prometheus_has_every_series_that_the_chart_and_the_dashboard_name(lab, model):
    servers = Deployment(lab)
    # This NATS is no cluster, and there is no collector.
    release = Release(PRODUCTION, settings={"stream_replicas": 1}, monitoring={"otlpEndpoint": ""})
    secrets = {
        "memcoach-nats": {"url": servers.nats.url},
        "memcoach-redis": {"url": servers.redis.url},
        "memcoach-model": model.variables,
        "memcoach-tokens": {"tokens": f"acme:agent:{TOKEN}\n"},
    }
    kubelet = Kubelet(lab, release, secrets)
    pods = {name: kubelet.run(name) for name in ("worker", "gateway")}
    prometheus = lab.launch(Prometheus(lab.folder, interval=0.5))
    prometheus.scrape(
        {release.one("Service", name)["metadata"]["name"]: [pods[name].port] for name in pods}
    )
    for process in (*pods.values(), prometheus):
        process.wait()

    assert take_steps(pods["gateway"].port, TOKEN, "healthy", 4)["steps"] == 4
    assert model.requests
    for wait, skipped in ((30, None), (0, "timeout")):
        path = f"/healthy/vet?wait={wait}"
        vetted = send(pods["gateway"].port, TOKEN, path, tool="delete_user", arguments=wait)
        assert vetted["skipped"] == skipped
    model.script = lambda _: Answer(status=401)
    take_steps(pods["gateway"].port, TOKEN, "degraded", 4)
    assert get(pods["worker"].port, "/readyz")

    (group,) = release.one("PrometheusRule")["spec"]["groups"]
    scaling = Rule.of(release.one("ScaledObject")).query
    queries = [scaling, *dashboard_queries()]
    text = " ".join([*queries, *(rule["expr"] for rule in group["rules"])])
    # No request has failed and no review has reminded, so the same labels are asked for otherwise.
    text = text.replace('status=~"5.."', 'status=~"2.."').replace('="remind"', '="silent"')
    selectors = re.findall(r"\w+\{.*?\}", text)
    assert len(selectors) == len(re.findall(r"\b(?:memcoach|gen_ai)_\w+", text))
    empty = {*queries, *selectors}

    def all_answered():
        empty.difference_update([query for query in empty if prometheus.query(query)])
        return not empty

    try:
        await until(all_answered)
    except TimeoutError:
        pytest.fail(f"No data for {empty}")
    assert len(prometheus.query(scaling)) == 1
    assert not prometheus.query(scaling.replace('"coach"', '"elsewhere"'))
