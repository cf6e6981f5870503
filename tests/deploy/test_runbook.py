"""The commands of the runbook, and of the pages on finding and erasing, as they are written."""

import os
import re
import shutil
import signal
import sys
from pathlib import Path

import httpx2
import pytest

from tests.rig.commands import run
from tests.rig.fleet import send, shell, start
from tests.rig.servers import Deployment, free_port
from tests.rig.waiting import answered, forget, stored, until

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not all(map(shutil.which, ("curl", "openssl", "redis-cli"))),
        reason="curl, openssl or redis-cli is not on PATH",
    ),
]
FAILS = shell("make", "error: stale index", failed=True)
OLD = "the-token-to-rotate-out"


def blocks(page, heading=""):
    text = (Path(__file__).parents[2] / "docs/running" / page).read_text()
    section = text.partition(f"## {heading}\n")[2].partition("\n## ")[0] if heading else text
    return re.findall(r"```sh\n(.*?)```", section, re.S)


@pytest.fixture
def servers(lab):
    (settings := lab.folder / "memcoach.toml").write_text("lease = 1\n")
    servers = Deployment(lab, MEMCOACH_CONFIG=str(settings))

    def sh(script, **more):
        more["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        more |= {"NATS_DIR": str(servers.nats.folder), "REDIS_DIR": str(servers.redis.folder)}
        return run("-ec", script, program=["sh"], cwd=lab.folder, **servers.variables | more).stdout

    servers.sh = sh
    return servers


async def test_a_restore_brings_back_both_backups_and_not_what_was_erased_since(servers):
    copy_redis, copy_nats = blocks("runbook.md", "Back up")
    save_audit, restore, erase_again = blocks("runbook.md", "Restore")
    (worker,) = servers.add_workers()
    await send(servers, "default", {"s": [start(), FAILS], "gone": [start(labels={"user": "u7"})]})
    with servers.redis.client() as client:
        client.set("only in Redis", "before")
        servers.sh(copy_redis)
        client.set("only in Redis", "after")
    await send(servers, "default", {"s": [FAILS]}, writer="between")
    servers.nats.stop()
    servers.sh(copy_nats)
    servers.nats.restart()
    await send(servers, "default", {"later": [start()]})
    await forget(servers, "gone")

    servers.sh(save_audit)
    for process in (worker, servers.nats, servers.redis):
        process.stop()
    servers.sh(restore)
    for process in (servers.redis, servers.nats, worker):
        process.restart()
    assert servers.redis.client().get("only in Redis") == "before"
    await send(servers, "default", {"s": [FAILS]}, writer="restored")
    assert (await answered(servers, "s", 3)).ingested == 3
    assert await stored(servers, "later") is None
    assert "Erased 1 session." in servers.sh(erase_again)
    assert await stored(servers, "gone") is None


async def test_an_upgrade_replaces_a_worker_and_sessions_go_on(servers, lab):
    (upgrade,), (old,) = blocks("runbook.md", "Upgrade"), servers.add_workers()
    await send(servers, "default", {"s": [start(), FAILS]})
    noting = 'trap "echo \\$! > new.pid" EXIT\n'
    try:
        servers.sh(noting + upgrade, PORT=str(free_port()), OLD_PID=str(old.pid))
        assert old.process.wait(60) == 0
        await send(servers, "default", {"s": [FAILS]}, writer="upgraded")
        assert (await stored(servers, "s")).state.reminders == 1
    finally:
        if new := (lab.folder / "new.pid").read_text().strip():
            os.kill(int(new), signal.SIGKILL)


async def test_a_token_is_rotated_with_no_moment_in_which_neither_works(servers, lab):
    add, delete = blocks("runbook.md", "Rotate a token")
    (tokens := lab.folder / "tokens.txt").write_text(f"default:agent:{OLD}")
    servers.variables["MEMCOACH_TOKENS_FILE"] = str(tokens)
    gateway = servers.add_gateway()

    def works(token):
        headers = {"Authorization": f"Bearer {token}"}
        return httpx2.get(f"{gateway.url}/v1/me", headers=headers).is_success

    new = servers.sh(f'{add}echo " $NEW"', GATEWAY=gateway.url).split()[-1]
    assert (works(OLD), works(new)) == (True, True)
    servers.sh(delete, OLD=OLD)
    await until(lambda: not works(OLD))
    assert works(new)


async def test_the_examples_of_finding_and_erasing(servers):
    servers.add_workers()
    stuck = [start(labels={"team": "billing", "user": "u7"}), *[FAILS] * 3]
    await send(servers, "default", {"Billing-Refund-4711": stuck, "run-42": [start()]})
    found = servers.sh(blocks("sessions.md")[0])
    assert (found.count("Billing-Refund-4711: The same error"), "step 3" in found) == (2, True)
    erased = servers.sh(f"echo y | {{\n{blocks('erasure.md')[0]}}}")
    assert re.search("Erased run-42.*has 1 session.*Erased 1 session", erased, re.S)
