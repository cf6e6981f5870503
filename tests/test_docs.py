import re
import sys
from pathlib import Path

import pytest

from memcoach.core.policies.fleet import FLEET
from memcoach.core.policies.paper import PAPER
from memcoach.settings import Settings, load_settings
from memcoach.wire import limits
from tests.rig.commands import run
from tests.rig.references import dead_in_page, dead_in_source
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
    for name in {*Settings.__struct_fields__, *FLEET.__struct_fields__}:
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


def test_no_page_hides_another_of_the_same_name_and_the_readme_lists_each():
    pages = [page.relative_to(ROOT) for page in ROOT.glob("docs/**/*.md")]
    assert len(PAGES) == len(pages) + 1
    assert [page for page in pages if f"]({page})" not in TEXTS["README.md"]] == []


@pytest.mark.parametrize("name", PAGES)
def test_a_pages_links_paths_and_modules_exist(name):
    assert dead_in_page(ROOT, PAGES[name]) == []


def test_the_pages_that_the_source_names_exist():
    assert dead_in_source(ROOT) == []


@pytest.fixture
def project(tmp_path):
    files = {
        "docs/using/other.md": "# Twice\n# Twice\n## The `--flag`, too\n```sh\n# Fenced\n```\n",
        "docs/images/a b.png": "",
        "services/memcoach/core/bank.py": "",
        "loadtest/load.py": "",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text)
    return tmp_path


@pytest.mark.parametrize(
    ("text", "alive", "dead"),
    [
        ("[a]({})", "other.md", "gone.md"),
        ("[a]({})", "../../loadtest", "../../../"),
        ("[a]({})", "/loadtest/load.py", "/etc"),
        ('[a\nb]({} "title")', "other.md#the---flag-too", "other.md#gone"),
        ("[a]({})", "other.md#twice-1", "other.md#twice-2"),
        ("[a]({})", "other.md#twice", "other.md#fenced"),
        ("# Here\n[a]({})", "#here", "#twice"),
        ("| a |\n|---|\n| [a]({}) |", "https://example.com/gone.md", "http.md"),
        ("![a]({})", "../images/a%20b.png", "../images/gone.png"),
        ("[![a]({})](other.md)", "../images/a%20b.png", "gone.png"),
        ('<img src="{}">', "../images/a%20b.png", "gone.png"),
        ("[a][b]\n\n[b]: {}", "other.md", "gone.md"),
        ("[a]{}\n\n[b]: other.md", "[b]", "[undefined]"),
        ("`{}`", "loadtest/load.py", "loadtest/gone.py"),
        ("`{}`", "core/bank.py", "core/gone.py"),
        ("`{}`", "loadtest/", "lab/"),
        ("`pytest {} -k a`", "loadtest", "tests/gone"),
        ("```sh\nrun --file {} runs/mine\n```", "loadtest/load.py", "loadtest/gone.py"),
        ("`python -m\n{} --flag`", "loadtest.load", "loadtest.gone"),
        ("```sh\n.venv/bin/python3 -m {}\n```", "memcoach.core.bank", "memcoach.core"),
    ],
)
def test_a_planted_dead_reference_is_found(project, text, alive, dead):
    page = project / "docs/using/page.md"
    page.write_text(text.format(alive))
    assert dead_in_page(project, page) == []
    page.write_text(text.format(dead))
    assert dead_in_page(project, page) == [dead]


@pytest.mark.parametrize("name", ["services/a.py", "k8s/b/c.yaml", "infra/Dockerfile", "Makefile"])
@pytest.mark.parametrize("dead", ["other.md", "using/other.md#gone"])
def test_a_planted_dead_page_in_the_source_is_found(project, name, dead):
    (project / name).parent.mkdir(parents=True, exist_ok=True)
    alive = "using/other.md#twice"
    (project / name).write_text(f"# See docs/{alive} and docs/{dead}.")
    assert dead_in_source(project) == [f"{name}: docs/{dead}"]
