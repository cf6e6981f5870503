"""What can be checked of `infra/` with no container engine."""

import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml

from tests.deploy.agent import reminders_through, take_steps
from tests.deploy.kubelet import get
from tests.deploy.manifests import ROOT, needs
from tests.rig.servers import Deployment, Process, free_port

pytestmark = needs("docker-compose", "promtool")

INFRA = ROOT / "infra"
TOKEN = "an-agents-token-for-tests"


def resolve(**variables):
    command = ["docker-compose", "--file", INFRA / "compose.yaml", "config", "--format", "json"]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


@pytest.fixture(scope="module")
def services(model_server):
    upstreams = {f"MEMCOACH_PROXY_{name}": model_server.url for name in ("ANTHROPIC", "OPENAI")}
    done = resolve(MEMCOACH_TOKENS=f"default:agent:{TOKEN}", **upstreams)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["services"]


def test_it_has_no_default_token():
    done = resolve()
    assert done.returncode
    assert "tenant:role:token" in done.stderr


def test_it_publishes_on_loopback_only(services):
    ports = [port for service in services.values() for port in service.get("ports", ())]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}


def test_every_file_and_host_that_it_names_exists(services):
    volumes = [volume for service in services.values() for volume in service.get("volumes", ())]
    files = [Path(volume["source"]) for volume in volumes if volume["type"] == "bind"]
    texts = "".join(file.read_text() for file in (*files, INFRA / "compose.yaml"))
    scrapes = yaml.safe_load((INFRA / "prometheus.yaml").read_text())["scrape_configs"]
    hosts = {
        *re.findall(r"://([a-z]+):", texts),
        *(s["dns_sd_configs"][0]["names"][0] for s in scrapes),
    }
    assert hosts == services.keys() - {"grafana"}


def test_prometheus_takes_its_settings():
    subprocess.run(["promtool", "check", "config", INFRA / "prometheus.yaml"], check=True)


def test_the_image_is_given_every_file_that_it_copies():
    lines = re.findall(r"^COPY (?!--)(.*) \S+$", (INFRA / "Dockerfile").read_text(), re.M)
    admitted = re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.M)
    assert sorted(" ".join(lines).split()) == sorted(admitted)
    assert all((ROOT / name).exists() for name in admitted)


def test_the_image_has_what_nats_credentials_need():
    (extras,) = re.findall(r"'\.\[(.*)\]'", (INFRA / "Dockerfile").read_text())
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    assert any(item.startswith("nkeys") for extra in extras.split(",") for item in listed[extra])


def test_its_commands_and_variables_coach_an_agent(services, lab, model):
    servers = Deployment(lab)
    local = {"nats://nats:4222": servers.nats.url, "redis://redis:6379": servers.redis.url}

    def start(name):
        port, service = free_port(), services[name]
        arguments = [port if word == "8080" else word for word in service["command"]]
        variables = {k: local.get(v, v) for k, v in service["environment"].items() if v}
        del variables["OTEL_EXPORTER_OTLP_ENDPOINT"]
        check = service["healthcheck"]["test"][-1].replace("8080", str(port))
        process = Process(
            name,
            [sys.executable, "-m", "memcoach", *arguments],
            lab.folder / f"{name}.log",
            lambda: get(port, "/readyz") and not subprocess.call([sys.executable, "-c", check]),
            os.environ | variables,
        )
        process.port = port
        return lab.launch(process)

    worker, gateway, proxy = map(start, ("worker", "gateway", "proxy"))
    worker.wait()
    assert take_steps(gateway.wait().port, TOKEN, "compose")["steps"] == 1
    assert reminders_through(proxy.wait().port, TOKEN, model) == 1
