"""The spend page, and what each role sees of the inspector."""

import pytest
from playwright.sync_api import expect

from tests.server.inspector.browser import assert_fits_a_phone, assert_shown_as_text, markup

pytestmark = pytest.mark.platform


def rows(page, column):
    return page.locator(f"tbody :is(th, [data-name='{column}'])")


def test_spend_is_grouped_by_model_and_by_label_over_a_period(page, team):
    team.book(3, "big", user=markup("user"))
    team.book(1, "small")
    team.book(6, "big", ago=10)
    team.open("page=spend")
    total = page.get_by_role("group", name="Total")
    expect(total.locator("strong")).to_have_text("$10.00")
    expect(total.locator(".bars span")).to_have_count(30)
    expect(total.locator(".bars span").nth(19)).to_have_attribute("style", "--share: 1;")
    expect(page.get_by_role("group", name="Today").locator("strong")).to_have_text("$4.00")
    expect(rows(page, "Of total")).to_have_text(["big", "90%", "small", "10%"])

    page.get_by_role("link", name="7 days").click()
    page.get_by_role("link", name="By user").click()
    expect(rows(page, "Cost")).to_have_text([markup("user"), "$3.00", "no user", "$1.00"])
    assert_shown_as_text(page, ["user"])
    assert_fits_a_phone(page)


def test_a_finance_token_sees_every_tenants_spend_and_nothing_else(page, requests, team):
    team.run("private")
    team.book(2, "big", user="u7")
    team.open("session=private", role="finance")
    expect(page.locator("nav")).to_contain_text("all tenants")
    expect(page.locator(".tabs a")).to_have_text(["Spend"])
    page.get_by_role("group", name=f"{team.name} today").click()
    expect(page.locator(".chip")).to_have_text(f"tenant {team.name}")
    expect(rows(page, "Cost")).to_have_text(["big", "$2.00"])
    expect(page.get_by_role("link", name="By user")).to_have_count(0)
    expect(page.get_by_role("button")).to_have_text(["Sign out"])
    asked = {url.split("/v1/")[1].partition("?")[0] for url in requests if "/v1/" in url}
    assert asked == {"me", "spend"}
