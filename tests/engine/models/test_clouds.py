"""Claude on Bedrock and Vertex, with dummy credentials that only the loopback server takes."""

import json
import os
import socket
import sys
from pathlib import Path

import pytest
import trustme

from memcoach import ConfigError
from memcoach.core.chat import ToolCall
from memcoach.engine.models import open_model
from memcoach.settings import Settings
from memcoach.telemetry.tracing import gen_ai
from tests.rig.calls import REMIND, REQUEST, calling
from tests.rig.environment import DUMMY_KEY
from tests.rig.model_server import Answer, ModelServer, in_order

BEDROCK, VERTEX = "bedrock:anthropic.claude-opus-5-5", "vertex:claude-opus-5-5"
PROFILE = "bedrock:global.anthropic.claude-opus-5-5"
each_cloud = pytest.mark.parametrize("name", [BEDROCK, PROFILE, VERTEX])


@pytest.fixture(autouse=True)
def regions(model, monkeypatch):
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    monkeypatch.setenv("CLOUD_ML_REGION", "global")
    monkeypatch.setenv("ANTHROPIC_VERTEX_PROJECT_ID", "dummy")


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    """Stops a new version of a cloud's SDK from reaching anywhere else."""
    look_up, elsewhere = socket.getaddrinfo, []

    def guarded(host, *more, **options):
        if host != "127.0.0.1":
            elsewhere.append(host)
            raise socket.gaierror
        return look_up(host, *more, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    yield
    assert elsewhere == []


@pytest.fixture
def service_account(model):
    key = trustme.CA(key_type=trustme.KeyType.RSA).private_key_pem
    return json.dumps(
        {
            "type": "service_account",
            "project_id": "dummy",
            "client_email": "coach@dummy.invalid",
            "private_key": key.bytes().decode(),
            "token_uri": f"{model.url}/token",
        }
    )


@pytest.fixture
def credentials(monkeypatch, tmp_path, service_account):
    (tmp_path / "account.json").write_text(service_account)
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "account.json"))
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", DUMMY_KEY)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy")


@pytest.mark.parametrize(
    ("name", "authorization", "provider"),
    [
        (BEDROCK, "/us-east-1/bedrock-mantle/aws4_request", "aws.bedrock"),
        (PROFILE, "/us-east-1/bedrock/aws4_request", "aws.bedrock"),
        (VERTEX, "Bearer", "gcp.vertex_ai"),
    ],
)
async def test_a_call_is_answered_cached_and_priced(
    model, credentials, name, authorization, provider
):
    model.script = lambda _: REMIND
    async with calling(name, effort="low", session_budget=5) as call:
        first, second = await call(), await call()
    assert first.calls == (ToolCall("remind", {"text": "Hello."}),)
    assert first.usage[0].cost > second.usage[0].cost > 0
    asked = model.requests[0]
    assert asked.body["model"] == name.partition(":")[2]
    assert authorization in asked.headers["Authorization"]
    assert gen_ai(name)["gen_ai.provider.name"] == provider


@pytest.mark.parametrize("name", [BEDROCK, PROFILE])
async def test_bedrock_takes_an_api_key(monkeypatch, name):
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", DUMMY_KEY)
    async with calling(name) as call:
        assert (await call()).failure is None


@each_cloud
async def test_throttling_is_retried(model, credentials, name):
    model.script = in_order(Answer(status=429, raw='{"message": "Too many requests"}'), REMIND)
    async with calling(name) as call:
        assert (await call()).failure is None


@each_cloud
async def test_a_url_that_is_given_outranks_the_variables(model, credentials, name):
    with ModelServer() as other:
        url = other.url + {BEDROCK: "/anthropic", PROFILE: "", VERTEX: "/v1"}[name]
        opened = open_model(Settings(model=name), url)
        await opened.complete(REQUEST)
        await opened.aclose()
    assert (len(other.requests), model.requests) == (1, [])


@each_cloud
def test_credentials_are_not_searched_for_unless_the_user_asks(name):
    with pytest.raises(ConfigError, match="MEMCOACH_CLOUD_IDENTITY=true"):
        open_model(Settings(model=name))


async def test_a_user_who_asks_gets_the_machines_own_identity(
    monkeypatch, tmp_path, service_account
):
    (tmp_path / "application_default_credentials.json").write_text(service_account)
    monkeypatch.setenv("CLOUDSDK_CONFIG", str(tmp_path))
    async with calling(VERTEX, cloud_identity=True) as call:
        assert (await call()).failure is None


@each_cloud
async def test_credentials_that_fail_are_an_error_that_costs_nothing(monkeypatch, tmp_path, name):
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "absent.json"))
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", DUMMY_KEY)
    # The SDK keeps one AWS session for each region, with the credentials that it found.
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    async with calling(name, cloud_identity=True, session_budget=5) as call:
        reply = await call()
    assert (reply.failure, reply.usage[0].cost) == ("model_error", 0)
    assert "credentials" in reply.detail


@pytest.mark.parametrize(
    ("name", "variable"),
    [(PROFILE, "AWS_REGION"), (VERTEX, "CLOUD_ML_REGION"), (VERTEX, "ANTHROPIC_VERTEX_PROJECT_ID")],
)
def test_a_missing_variable_is_named_at_the_start(monkeypatch, credentials, name, variable):
    monkeypatch.delenv(variable)
    with pytest.raises(ConfigError, match=variable):
        open_model(Settings(model=name))


@pytest.mark.parametrize(
    ("name", "module"), [(BEDROCK, "botocore.exceptions"), (VERTEX, "google.auth.exceptions")]
)
def test_a_missing_extra_is_named_at_the_start(monkeypatch, credentials, name, module):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ConfigError, match=f"the '{name.partition(':')[0]}' extra"):
        open_model(Settings(model=name))


def test_tests_can_find_no_real_credentials():
    assert os.environ["AWS_EC2_METADATA_DISABLED"] == os.environ["NO_GCE_CHECK"] == "true"
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "CLOUDSDK_CONFIG"):
        assert not Path(os.environ[name]).exists()
