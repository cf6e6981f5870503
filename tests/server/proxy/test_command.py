"""`memcoach proxy` as a process, alone and in `memcoach up`."""

import re

import httpx2
import pytest

from memcoach.cli.proxy import proxy
from memcoach.errors import ConfigError
from memcoach.server.proxy.service import running
from memcoach.settings import Settings
from tests.deploy.agent import reminders_through
from tests.rig.commands import up
from tests.rig.servers import ModelProxy
from tests.rig.waiting import until
from tests.server.proxy.proxies import BODY, Trickle, streaming, upstream

pytestmark = pytest.mark.anyio

LOCAL = "http://127.0.0.1:9"


@pytest.mark.parametrize(
    ("settings", "host", "cause"),
    [
        ({}, "127.0.0.1", "One is enough"),
        ({"proxy_openai": "127.0.0.1:9"}, "127.0.0.1", "--openai must be http"),
        ({"proxy_anthropic": "http://me:secret@127.0.0.1:9"}, "127.0.0.1", "no login"),
        ({"proxy_anthropic": LOCAL}, "0.0.0.0", "MEMCOACH_TOKENS"),
    ],
)
async def test_it_does_not_start_with(settings, host, cause):
    with pytest.raises(ConfigError, match=cause) as raised:
        async with running(Settings(**settings), host, 0, embedded=True):
            pass
    assert "secret" not in str(raised.value)


def test_flags_that_would_have_no_effect_are_refused():
    with pytest.raises(ConfigError, match="need --embedded"):
        proxy(LOCAL, policy="paper")
    with pytest.raises(ConfigError, match="no bus"):
        proxy(LOCAL, embedded=True, nats_url="nats://127.0.0.1:9")


async def test_it_is_ready_with_no_bus_takes_new_tokens_logs_no_key_and_drains(lab, http, nowhere):
    """One test, so that they share a process."""
    old, new, key = "old-token-0123456789", "new-token-0123456789", "the-providers-key"
    (tokens := lab.folder / "tokens").write_text(f"acme:agent:{old}")
    async with upstream(trickle := Trickle()) as (there, _):
        variables = {"PROXY_ANTHROPIC": there, "NATS_URL": nowhere, "TOKENS_FILE": str(tokens)}
        variables = {f"MEMCOACH_{name}": value for name, value in variables.items()}
        process = lab.launch(ModelProxy(lab.folder, variables | {"MEMCOACH_LOG_LEVEL": "debug"}))
        url = process.wait().url

        async def admits(token):
            headers = {"x-memcoach-token": token}
            return (await http.post(f"{url}/v1/responses", headers=headers)).status_code != 401

        async def refuses():
            try:
                await http.get(f"{url}/healthz", headers={"connection": "close"})
            except httpx2.TransportError:
                return True

        tokens.write_text(f"acme:agent:{new}")
        await until(lambda: admits(new))
        assert not await admits(old)
        too_long = await http.post(url, content=BODY, headers={"x-api-key": key * 4000})
        assert too_long.status_code == 400

        http.headers.update({"x-memcoach-token": new, "x-api-key": key})
        async with streaming(http, url) as chunks:
            assert re.search(r'requests_total\{.*"coach_down".*\} 1', process.get("/metrics"))
            process.process.terminate()
            await until(refuses)
            trickle.go.set()
            assert [chunk async for chunk in chunks] == [b"data: 2\n\n"]
        await until(lambda: process.exited)
    log = process.log.read_text()
    assert (process.process.returncode, key in log, "Traceback" in log) == (0, False, False)


@pytest.mark.slow
def test_up_runs_it_when_given_an_upstream(tmp_path, model):
    with up(tmp_path, "--anthropic", model.url, "--proxy-port", 0) as (process, _):
        port = re.search(r"ANTHROPIC_BASE_URL=\S+:(\d+)", process.stdout.readline())[1]
        assert reminders_through(port, "unneeded", model) == 1
