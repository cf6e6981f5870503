"""A credentials file, against a real server in operator mode."""

import httpx2
import pytest

import memcoach
from tests.rig.nats_operator import Operator
from tests.rig.servers import Deployment, Nats
from tests.rig.waiting import LONG, until

FAILING = memcoach.Call("bash", {"command": "make"}, "error: stale", failed=True)
OPERATOR = Operator()


@pytest.fixture
def server(lab):
    return lab.launch(Nats(lab.folder, OPERATOR.config)).wait()


@pytest.fixture
def file(tmp_path, monkeypatch):
    (file := tmp_path / "user.creds").write_text(OPERATOR.credentials())
    monkeypatch.setenv("MEMCOACH_NATS_CREDENTIALS", str(file))
    return file


async def test_a_worker_a_gateway_and_the_sdk_all_get_in(lab, server, file):
    deployment = Deployment(lab, MEMCOACH_NATS_URL=server.url)
    deployment.add_workers()
    async with (
        memcoach.connect(server.url, required=True) as coach,
        coach.session("s", "Go.") as session,
        httpx2.AsyncClient(base_url=deployment.add_gateway().url, timeout=LONG) as client,
    ):
        await session.step(calls=[FAILING])
        await session.step(calls=[FAILING])
        assert await session.reminder(wait=LONG)
        sent = await client.post("/v1/sessions/s/steps?wait=30", json={"agent": "Again."})
        assert sent.json()["answered"]


async def test_another_operators_user_is_rejected(server, file):
    file.write_text(Operator().credentials())
    with pytest.raises(memcoach.ConnectError, match="rejected the credentials"):
        async with memcoach.connect(server.url):
            pass


async def test_a_file_saved_on_windows_works(server, file):
    file.write_text(OPERATOR.credentials(), encoding="utf-8-sig", newline="\r\n")
    async with memcoach.connect(server.url, required=True) as coach:
        assert coach._link.up


async def test_a_replaced_file_is_used_at_the_next_connection(lab, server, file):
    async with memcoach.connect(server.url, required=True) as coach:
        server.kill()
        await until(lambda: not coach._link.up)
        successor, config = Operator(), server.folder / "nats.conf"
        config.write_text(config.read_text().replace(OPERATOR.config, successor.config))
        file.write_text(successor.credentials())
        server.restart()
        await until(lambda: coach._link.up)


@pytest.mark.timeout(20)
@pytest.mark.parametrize("part", [slice(0), slice(3), slice(4, None)], ids=["empty", "jwt", "seed"])
async def test_a_file_that_lacks_a_part_is_named(server, file, part):
    file.write_text("\n".join(OPERATOR.credentials().splitlines()[part]))
    with pytest.raises(memcoach.ConfigError, match=r"user\.creds is not a credentials file"):
        async with memcoach.connect(server.url):
            pass
