import os
import signal
from itertools import count

import anyio
import pytest

from memcoach import ConfigError
from memcoach.server.gateway.access import Access
from memcoach.server.hosting import reload
from memcoach.settings import Settings, Source
from memcoach.settings.tokens import read_grants
from memcoach.telemetry import metrics
from tests.rig.waiting import until

OLD, NEW = "a:agent:the-old-token-of-a:old", "a:agent:the-new-token-of-a:new"


class Service:
    """Its files are mounted as Kubernetes does it: links into a folder that one link names."""

    def __init__(self, folder):
        self.folder, self.versions, self.outage = folder, count(), False
        self.files = {"settings.toml": "", "tokens": OLD, "prompt.txt": "First."}
        self.write()
        for name in self.files:
            (folder / name).symlink_to(f"..data/{name}")
        self.source = Source(folder / "settings.toml")
        self.settings = self.source.load()
        self.holders, self.applied = ["old"], 0

    def write(self, settings="", **files):
        shared = 'tokens_file = "tokens"\npolicies.fleet.prompts.fleet = "prompt.txt"\n'
        self.files |= {"settings.toml": shared + settings, **files}
        version = self.folder / f"..{next(self.versions)}"
        version.mkdir()
        for name, text in self.files.items():
            (version / name).write_text(text)
        (self.folder / "..new").symlink_to(version)
        (self.folder / "..new").replace(self.folder / "..data")

    async def apply(self, settings):
        if self.outage:
            raise TimeoutError
        self.holders = [grant.name for grant in read_grants(settings).values()]
        self.settings, self.applied = settings, self.applied + 1


@pytest.fixture
async def service(tmp_path, monkeypatch):
    monkeypatch.setattr(reload, "_POLL_SECONDS", 0.01)
    service = Service(tmp_path)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(reload.Reloader(service.source, service.settings).run, service.apply)
        await anyio.wait_all_tasks_blocked()
        yield service
        tasks.cancel_scope.cancel()


def refused():
    return metrics.settings_refused._values[()]


async def test_a_swapped_mount_and_a_prompt_edited_in_place_are_reloaded(service):
    service.write("tenants.a.tenant_budget = 5", tokens=NEW)
    await until(lambda: service.settings.of("a").tenant_budget == 5)
    assert service.holders == ["new"]
    (service.folder / "prompt.txt").write_text("Later.")
    await until(lambda: service.settings.policies["fleet"].prompt("fleet") == "Later.")


async def test_a_hangup_reloads_files_that_look_the_same(service):
    os.kill(os.getpid(), signal.SIGHUP)
    await until(lambda: service.applied == 1)


async def test_a_bad_file_is_refused_until_it_is_mended_and_tokens_still_change(service):
    good = service.settings
    service.write("tenants.a.tenant_budget = 'much'", tokens=NEW)
    await until(lambda: refused() and service.holders == ["new"])
    assert service.settings == good
    service.write("tenants.a.tenant_budget = 5")
    await until(lambda: not refused())
    assert service.settings.of("a").tenant_budget == 5


@pytest.mark.parametrize("name", ["settings.toml", "tokens", "prompt.txt"])
async def test_a_file_that_a_failed_command_left_empty_is_refused(service, name):
    good = service.settings
    (service.folder / name).write_text("")
    await until(refused)
    assert (service.settings, service.holders) == (good, ["old"])


async def test_what_needs_a_restart_keeps_its_value_and_is_counted(service):
    service.write("lease = 1\nslot_wait = 1")
    await until(lambda: metrics.settings_waiting._values[()] == 1)
    assert (service.settings.lease, service.settings.slot_wait) == (Settings().lease, 1)


async def test_settings_that_met_an_outage_are_applied_after_it(service):
    service.outage = True
    service.write("slot_wait = 1")
    await until(refused)
    service.outage = False
    await until(lambda: service.settings.slot_wait == 1)


def test_a_file_is_not_read_while_it_is_being_written(tmp_path):
    file = tmp_path / "settings.toml"
    file.write_text("")
    source = Source(file)
    source.load()
    for text in ("tenant_budget = 5", "tenant_budget = 500"):
        file.write_text(text)
        assert not source.changed()
    assert source.changed()


def test_a_gateway_with_tokens_never_goes_on_without():
    with pytest.raises(ConfigError, match="let anyone in"):
        Access(Settings(tokens=OLD)).use(Settings())
