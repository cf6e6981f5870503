import re
import sys
from pathlib import Path

import pytest

from memcoach.core.policies.fleet import FLEET
from memcoach.core.policies.paper import PAPER
from memcoach.core.policy import Policy
from memcoach.settings import Settings, load_settings
from memcoach.wire import limits
from tests.rig.commands import run
from tests.rig.waiting import publisher

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")))}
TEXTS = {name: path.read_text() for name, path in PAGES.items()}


def blocks(language, *pages):
    return [
        pytest.param(code, id=f"{name}-{index}")
        for name in pages or PAGES
        for index, code in enumerate(re.findall(rf"```{language}\n(.*?)```", TEXTS[name], re.S))
    ]


# The examples that need a host's library are run with the hosts' tests.
@pytest.mark.parametrize("code", blocks("python", *sorted(PAGES.keys() - {"integrations.md"})))
def test_a_python_example_runs(code):
    run("-c", code, program=[sys.executable])


@pytest.mark.parametrize("text", blocks("toml"))
def test_a_settings_example_loads(text, tmp_path):
    (tmp_path / "memcoach.toml").write_text(text)
    assert load_settings(tmp_path / "memcoach.toml") != Settings()


@pytest.mark.parametrize("text", blocks("json", "protocol.md"))
async def test_the_protocols_example_gets_a_recap(text, shared, tenant):
    async with publisher(shared, tenant) as client:
        for line in text.splitlines():
            await client.send(line.encode())
        assert "stale" in (await client.reply(writers={"a1b2": 3}))["recap"]["text"]


def test_every_limit_is_documented():
    for name in filter(str.isupper, vars(limits)):
        assert re.search(rf"[ |]{getattr(limits, name):,} ", TEXTS["protocol.md"]), name


def test_every_setting_is_documented_and_each_policy_default_is_right():
    text = TEXTS["configuration.md"]
    for name in {*Settings.__struct_fields__, *Policy.__struct_fields__}:
        assert f"`{name}`" in text
    rows = re.findall(
        r"^\| `(\w+)` \| (\d*) ?\| (\d*) ?\| ", text.partition("## Policies")[2], re.M
    )
    assert len(rows) > 10
    for name, *defaults in rows:
        for policy, default in zip((FLEET, PAPER), defaults, strict=True):
            assert default in ("", str(getattr(policy, name)))


def test_every_cause_of_a_model_failure_is_documented():
    source = "".join(path.read_text() for path in ROOT.glob("services/memcoach/engine/models/*.py"))
    for cause in set(re.findall(r'"(model_[a-z]+)"', source)):
        assert f"`{cause}`" in TEXTS["protocol.md"]


@pytest.mark.parametrize("name", PAGES)
def test_links_resolve(name):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", TEXTS[name]):
        file = PAGES[name].parent / target if target else PAGES[name]
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.M)
            slugs = (re.sub(r"[^\w -]", "", heading.lower()) for heading in headings)
            assert anchor in [slug.replace(" ", "-") for slug in slugs]
