"""The experiments page, and a session's place in an experiment and a family."""

import json
from concurrent.futures import ThreadPoolExecutor

import anyio
import pytest
from playwright.sync_api import expect

import memcoach
from memcoach import Call
from memcoach.settings import Experiment
from tests.research.lift.traffic import NEVER, ids_in, run_sessions
from tests.rig.commands import run
from tests.rig.servers import Deployment, Lab
from tests.rig.waiting import LONG, MODEL
from tests.server.inspector.browser import assert_fits_a_phone, assert_shown_as_text, markup

pytestmark = pytest.mark.platform

TRIAL = Experiment(markup("trial"), {"off": 1, "rules": 1})
CONFIG = f"""
experiment = {{ name = {json.dumps(TRIAL.name)}, arms = {{ off = 1, rules = 1 }} }}
tenants.watched.shadow = true
tenants.thrifty.tenant_budget = 1e-9
tenants.thrifty.experiment = {{ name = "capped", arms = {{ off = 1, fleet = 1 }} }}
"""
FAILURE = Call("bash", {"command": "make"}, "error: stale cache", failed=True)


@pytest.fixture(scope="module")
def deployment(browser, tmp_path_factory, model_server):
    folder = tmp_path_factory.mktemp("experiments")
    (folder / "memcoach.toml").write_text(CONFIG)
    with Lab(folder) as lab:
        deployment = Deployment(
            lab,
            MEMCOACH_CONFIG=str(folder / "memcoach.toml"),
            MEMCOACH_MODEL=MODEL,
            **model_server.variables,
        )
        deployment.add_workers()
        yield deployment


def test_the_chart_draws_each_interval_to_scale(page, deployment):
    gateway = deployment.add_gateway()
    page.goto(gateway.url)
    page.get_by_role("link", name="Experiments").click()
    expect(page.locator("main")).to_contain_text("is set, and no session has joined it yet")
    assert "[experiment]" not in page.locator("main").text_content()
    assert "no session has joined" in " ".join(run("lift", **deployment.variables).stdout.split())

    endings = {"off": [1] * 5 + [0] * 14 + [None, NEVER], "rules": [1] * 18 + [0] * 2}
    # Playwright holds this thread's event loop.
    with ThreadPoolExecutor() as pool:
        pool.submit(anyio.run, run_sessions, deployment.url, "default", TRIAL, endings).result()
    page.reload()
    expect(page.locator(".findings .badge")).to_have_text("better so far")
    assert_shown_as_text(page, ["trial"])
    assert_fits_a_phone(page)
    cells = page.locator("tbody tr").first.locator("td")
    assert cells.all_text_contents()[:6] == ["21", "19", "1", "0", "1", "26.3%"]

    chart = page.get_by_role("region", name="Difference from the control")
    expect(chart.locator(".reading")).to_have_text(["the control", "+65.0 +30.3 to +80.6"])
    zero, whisker, dot = (
        chart.locator(part).last.bounding_box() for part in (".rule[data-on]", ".whisker", ".dot")
    )
    point = (dot["x"] + dot["width"] / 2 - zero["x"]) / 65
    ends = whisker["x"], whisker["x"] + whisker["width"]
    assert [(x - zero["x"]) / point for x in ends] == pytest.approx([30.3, 80.6], abs=0.5)


def test_an_arm_that_was_over_budget_does_not_pass_for_its_policy(page, deployment):
    token, capped = "operator-of-the-thrifty", Experiment("capped", {"off": 1, "fleet": 1})
    gateway = deployment.add_gateway(MEMCOACH_TOKENS=f"thrifty:operator:{token}")
    with ThreadPoolExecutor() as pool:
        endings = {"off": [1, 0], "fleet": [1, 0, 1]}
        pool.submit(anyio.run, run_sessions, deployment.url, "thrifty", capped, endings).result()
    page.goto(f"{gateway.url}/#page=lift")
    page.locator("#token").fill(token)
    page.keyboard.press("Enter")
    expect(page.locator(".cautions")).to_contain_text(
        "100% of the steps of fleet were degraded (over budget: 6 steps)."
    )
    expect(page.locator("[data-name=Degraded]")).to_have_text(["0%", "100%"])


def test_a_session_says_that_it_is_in_shadow_and_whom_it_belongs_with(page, deployment):
    token = "operator-of-the-watched"
    gateway = deployment.add_gateway(MEMCOACH_TOKENS=f"watched:operator:{token}")
    name = next(ids_in(TRIAL, "watched", "rules"))
    with (
        memcoach.connect_sync(deployment.url, tenant="watched") as coach,
        coach.session(name, "Build it.") as session,
    ):
        for _ in range(2):
            session.step(calls=[FAILURE])
            session.reminder(wait=LONG)
        with session.child(markup("child"), "Help.") as child:
            child.finish(score=1)

    page.goto(f"{gateway.url}/#session={name}")
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")
    expect(page.locator(".title")).to_contain_text("the agent was told none of it")
    expect(page.locator(".advice header strong")).to_have_text(["Warning", "Reminder"])
    expect(page.locator(".advice header .faint")).to_contain_text(["in shadow"] * 2)
    assert_shown_as_text(page, ["trial", "child"])

    page.get_by_role("link", name=markup("child")).click()
    expect(page.locator(".context")).to_contain_text(f"Child of {name}")
    expect(page.locator(".context")).to_contain_text("In the arm rules")
    page.get_by_role("link", name=TRIAL.name).click()
    expect(page.locator(".report > header .badge")).to_have_text("in shadow")
