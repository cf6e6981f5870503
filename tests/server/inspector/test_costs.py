import pytest
from playwright.sync_api import expect

import memcoach
from tests.rig.servers import Deployment
from tests.rig.waiting import LONG

pytestmark = pytest.mark.platform


def test_a_model_with_no_price_costs_unknown_on_every_page(page, lab, model, tmp_path):
    config = tmp_path / "memcoach.toml"
    config.write_text('experiment = { name = "trial", arms = { off = 1e-9, fleet = 1 } }')
    deployment = Deployment(
        lab, MEMCOACH_CONFIG=str(config), MEMCOACH_MODEL="openai:local", **model.variables
    )
    deployment.add_workers()
    gateway = deployment.add_gateway()
    with memcoach.connect_sync(deployment.url) as coach, coach.session("run-1", "Go.") as session:
        session.reminder(wait=LONG)
    for link in (None, "run-1", "Experiments"):
        page.goto(gateway.url)
        if link:
            page.get_by_role("link", name=link).click()
        expect(page.locator("h1")).to_contain_text(link or "")
        expect(page.locator("main").get_by_text("unknown")).to_have_count(2)
