"""The experiments page claims no lift that is not there, says why, and agrees with the command."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from memcoach.cli.lift import lift
from tests.research.lift.results import in_turn, results, store, successes
from tests.server.inspector.browser import assert_fits_a_phone

pytestmark = pytest.mark.platform

EVEN, ROLLED_OUT = {"off": 1, "fleet": 1}, {"off": 1, "fleet": 9}
JANUARY, WEEK = 1_798_761_600, 7 * 86_400


def arms(control, scores, weights=EVEN, **fields):
    return (
        results("off", control, weights=weights),
        results("fleet", scores, weights=weights, **fields),
    )


@pytest.fixture
def show(page, team, shared, capsys):
    """Opens the page on some results, and gives what the command prints of them."""

    def show(*groups):
        store(shared, team.name, "trial", [row for rows in groups for row in rows])
        team.open("page=lift")
        expect(page.locator(".report")).to_be_visible()
        assert_fits_a_phone(page)
        # Playwright holds this thread's event loop.
        with ThreadPoolExecutor() as pool:
            pool.submit(lift, tenant=team.name, redis_url=shared.redis.url).result()
        printed = " ".join(capsys.readouterr().out.split())
        for sentence in page.locator(".cautions li, .caveats li").all_text_contents():
            assert sentence in printed
        return printed

    return show


def assert_finding(page, label, words=""):
    expect(page.locator(".findings .badge")).to_have_text(label)
    expect(page.locator(".findings")).to_contain_text(words)


def readings(page, chart):
    return page.get_by_role("region", name=chart).locator(".reading")


def test_a_control_that_lost_scores_gives_no_verdict(page, show):
    printed = show(*arms(successes(33, 66) + [None] * 44, successes(55, 110)))
    why = (
        "0 of 110 in fleet and 44 of 110 in off. The difference is +20.0 if they failed, and -20.0"
    )
    assert_finding(page, "no verdict", why)
    expect(readings(page, "Difference").last).to_have_text("+20.0 -32.0 to +32.0")
    assert why in printed


def test_a_control_with_no_score_gives_no_verdict_and_no_difference(page, show):
    printed = show(*arms([None] * 54, successes(26, 54)))
    assert_finding(page, "no verdict", "no session of off has a score")
    expect(readings(page, "Success").first).to_have_text("no score yet")
    assert "no session of off has a score" in printed
    assert "+48.1" not in printed + page.locator("main").text_content()


@pytest.mark.parametrize("weights", [(EVEN, ROLLED_OUT), ({}, {})], ids=["stored", "release 1"])
def test_changed_weights_give_no_lift(page, show, weights):
    printed = show(
        in_turn(JANUARY, *arms(successes(50, 100), successes(50, 100), weights[0])),
        in_turn(JANUARY + WEEK, *arms(successes(18, 20), successes(162, 180), weights[1])),
    )
    assert_finding(page, "no verdict")
    difference = readings(page, "Difference").last.locator("strong").text_content()
    assert abs(float(difference)) <= (0 if weights[0] else 2)
    expect(page.get_by_role("region", name="Periods").locator("tbody tr")).to_have_count(4)
    assert "2027-01-01 00:00 UTC off" in printed
    assert "compared within each" in printed


def test_a_stray_score_is_named_and_the_verdict_stays(page, show):
    show(*arms(successes(8, 32), [*successes(26, 32), 85]))
    expect(page.locator(".cautions")).to_contain_text("fleet has 1 stray score: 85.")
    assert_finding(page, "better so far")


def test_arms_that_do_not_fit_their_weights_are_warned_of(page, show):
    show(*arms(successes(30, 60), successes(70, 140)))
    expect(page.locator(".cautions")).to_contain_text("off has 60 (expected 100), fleet has 140")


def test_muted_sessions_are_counted_and_stay_in_their_arm(page, show):
    printed = show(*arms([1] * 20, [1] * 15), results("fleet", [0] * 5, weights=EVEN, muted=True))
    expect(page.locator(".cautions")).to_contain_text("Sessions were muted: 5 of 20 in fleet.")
    expect(page.locator("[data-name=Muted]")).to_have_text(["0", "5"])
    expect(readings(page, "Success").last).to_contain_text("75.0%")
    assert "fleet 0% 5" in printed


@pytest.mark.parametrize(("best", "halves"), [(1, ["6.3", "+25.0"]), (1234, ["77.1", "+309"])])
def test_the_page_and_the_command_round_alike(page, show, best, halves):
    # 1 in 16 is 6.25%, and the other arm takes 10.25 steps. 4 in 16 of 1,234 is 308.5.
    control, scores = ([best * score for score in successes(n, 16)] for n in (1, 5))
    printed = show(
        *arms(control, scores[:12]), results("fleet", scores[12:], weights=EVEN, steps=11)
    )
    shown = " ".join(page.locator(".reading, td").all_text_contents())
    on_page, in_command = (set(re.findall(r"[-+$]?\d[\d,.]*\d", t)) for t in (shown, printed))
    assert {*halves, "10.3"} <= on_page <= in_command
