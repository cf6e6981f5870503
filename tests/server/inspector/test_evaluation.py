"""The evaluation's page, which has the inspector's style."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from tests.research.evaluation.project import Project

pytestmark = pytest.mark.platform

MODEL = "openai:a"


def opened(page, project, *policies):
    # Playwright holds this thread's event loop.
    with ThreadPoolExecutor() as pool:
        arms = pool.submit(project.evaluate, *policies, model=[MODEL]).result()
    page.goto((project.out / "report.html").as_uri())
    return arms


def test_all_that_was_said_is_whole_in_the_page_and_the_json(page, model, tmp_path):
    project, long = Project(tmp_path), "Mind the id. " * 70 + "The end."
    project.holds(*(f"Find order {number}." for number in range(25)))
    project.config.write_text(f'[prices."{MODEL}"]\ninput = 0\noutput = 0.1')
    model.script = lambda asked: [("remind", {"text": long})]
    (arm,) = opened(page, project, "advisor").values()

    said = [item for run in arm["said"] for item in run["messages"] if item["kind"] == "reminder"]
    assert [item["text"] for item in said] == [long] * 100
    expect(page.locator(".said", has_text=long)).to_have_count(100)
    assert 0 < arm["cost"] < 0.005
    expect(page.get_by_role("row", name="Cost")).to_contain_text(f"${arm['cost']:.4f}")


def test_marks_stand_on_a_step_axis_and_causes_are_in_words(page, model, tmp_path):
    model.script = lambda _: []
    opened(page, Project(tmp_path), "advisor")
    expect(page.get_by_text("Degraded: the answer had no usable call")).to_be_visible()
    run = page.locator(".run").first
    expect(run.locator(".said", has_text="Reminder by the rules")).to_have_count(1)

    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    expect(run.locator(".ruler text")).to_have_text(["1", "2", "3"])
    mistake = run.locator("rect", has_text="Step 3").bounding_box()
    number = run.locator(".ruler text").last.bounding_box()
    middles = [box["x"] + box["width"] / 2 for box in (mistake, number)]
    assert middles[0] == pytest.approx(middles[1], abs=1)
