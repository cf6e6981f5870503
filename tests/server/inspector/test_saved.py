"""The page in a file, on documents that hold cases which a short live run would not."""

import pytest
from playwright.sync_api import expect

from memcoach.core.bank import Bank, Delete, Entry, Save, UpdateStatus
from memcoach.core.chat import Usage
from memcoach.core.correction import Corrected
from memcoach.core.log import Record, Refused, VetRecord, Withheld, replay
from memcoach.core.state import Numbered
from memcoach.server.inspector import saved_page
from memcoach.wire.messages import Call, Cue, Evidence, Objection, Recap, Reminder, Step
from tests.server.inspector.browser import assert_shown_as_text, markup

pytestmark = pytest.mark.platform

EMPTY = Bank()


def document(reviews=(), timeline=None, snapshot=EMPTY, **fields):
    steps = max((record.through for record in reviews), default=0)
    timeline = timeline or {n: Step(agent=f"Reply {n}.") for n in range(1, steps + 1)}
    return {
        "session": "run",
        "tenant": "default",
        "policy": "fleet",
        "task": "Build it. Never push.",
        "instructions": "",
        "steps": max([steps, *timeline]),
        "finished": False,
        "score": None,
        "bank": replay(snapshot, reviews),
        "cues": [],
        "waiting": None,
        "recap": None,
        "reminders": sum(bool(record.reminder) for record in reviews),
        "warnings": 0,
        "model_calls": 0,
        "cost": 0.0,
        "snapshot": snapshot,
        "reviews": reviews,
        "timeline": [Numbered(*item) for item in timeline.items()],
    } | fields


def reminding(step, *evidence, **fields):
    reminder = Reminder(f"r{step}", f"Said at {step}.", step, 3, evidence)
    return Record(step, step, "remind", reminder=reminder, **fields)


@pytest.fixture
def show(page, requests, tmp_path):
    file = tmp_path / "saved.html"

    def show(*sessions):
        file.write_text(saved_page(sessions), encoding="utf-8")
        page.goto(file.as_uri())
        page.get_by_role("status").wait_for()

    yield show
    assert set(requests) == {file.as_uri()}


def test_markup_in_every_field_stays_text(page, show):
    fields = []

    def m(field):
        fields.append(field)
        return markup(field)

    evidence = (Evidence("tool", 1, m("quote"), m("evidence.entry")),)
    cue = Cue(m("cue.id"), m("cue.tool"), m("cue"), (m("contains"),), m("program"), evidence)
    record = Record(
        first=0,
        through=1,
        decision="remind",
        triggers=[m("trigger")],
        edits=[
            UpdateStatus(m("status")),
            Save("knowledge", Entry(m("entry.id"), m("content"), m("topic"))),
            Delete(m("deleted")),
        ],
        refused=[Refused(m("refused.tool"), m("refused.arguments"), m("refused.reason"))],
        reminder=Reminder(m("reminder.id"), m("reminder"), 1, 3, evidence),
        withheld=[Withheld(m("withheld"), m("withheld.reason"))],
        armed=[cue],
        withdrawn=[m("withdrawn")],
        degraded=m("degraded"),
        detail=m("detail"),
        searched=[m("searched")],
        corrections=[Corrected("1", m("author"), m("action"), m("item"))],
    )
    calls = (
        Call(m("tool"), {m("name"): m("value")}, m("result")),
        Call("tool", m("bare")),
        Call("tool", {"tag": "img", "attributes": {"src": "x"}, "children": []}),
    )
    step = Step(agent=m("agent"), calls=calls, observation=m("observation"), user=m("user"))
    named = {name: m(name) for name in ("session", "policy", "task", "instructions")}
    recap = Recap(m("recap"), degraded=m("recap.degraded"))
    show(document([record], {1: step}, recap=recap, **named), document())

    assert_shown_as_text(page, ["session", "policy", "degraded"])
    page.get_by_role("link", name=markup("session")).click()
    expect(page.locator("h1")).to_have_text(markup("session"))
    assert_shown_as_text(page, fields)
    expect(page.get_by_role("button")).to_have_count(0)


def test_the_policy_blocks_a_script_that_is_not_ours(browser, tmp_path):
    file = tmp_path / "tampered.html"
    file.write_text(saved_page([]) + "<script>document.body.id = 'ran'</script>", encoding="utf-8")
    with browser.new_page() as page:
        page.goto(file.as_uri())
        expect(page.get_by_text("This file has no sessions.")).to_be_visible()
        assert page.locator("#ran").count() == 0


def test_the_bank_at_each_review_is_what_the_core_replays(page, show):
    snapshot = Bank("Old.", (Entry("k1", "Port 80."),), (Entry("p2", "make failed."),), 2)
    reviews = [
        Record(5, 6, "silent", edits=[Save("knowledge", Entry("k3", "Port 81."), ("k1",))]),
        Record(7, 7, "skipped"),
        Record(8, 7, "skipped", shown=["r1"]),
        Record(8, 8, "silent", edits=[Save("knowledge", Entry("k4", "Use ninja."), ("p2",))]),
        Record(9, 8, "silent", edits=[Delete("k3"), UpdateStatus("New.")]),
    ]
    show(document(reviews, snapshot=snapshot))
    expect(page.get_by_text("no longer has the reviews before step 5")).to_be_visible()

    page.get_by_role("slider").focus()
    for count in range(len(reviews), 0, -1):
        page.keyboard.press("ArrowLeft")
        bank = replay(snapshot, reviews[:count])
        expect(page.get_by_label("Status").locator("p")).to_have_text(bank.status)
        for kind in ("knowledge", "procedural"):
            kept = page.get_by_label(kind).locator("li:not([data-change=removed]) .said")
            expect(kept).to_have_text([entry.content for entry in getattr(bank, kind)])
    expect(page.locator("#bank del")).to_have_text("Port 80.")
    expect(page.locator("#entry-k3")).to_have_attribute("data-change", "added")

    page.get_by_role("link", name="Now").click()
    expect(page.locator("#bank li .said")).to_have_text(["Use ninja."])


def test_an_entry_that_is_its_own_quote_is_found_in_the_instructions(page, show):
    rule = Entry("k1", "Always ask first.", source="task", requirement=True)
    review = Record(0, 0, "silent", edits=[Save("knowledge", rule)])
    show(document([review], instructions="Be kind.\n" * 20 + "- Always ask first."))
    page.locator("#entry-k1").get_by_role("link", name="the task").click()
    expect(page.locator("mark")).to_have_text("Always ask first.")
    expect(page.locator("mark")).to_be_in_viewport()


def test_looking_at_the_bank_keeps_the_place_in_the_timeline(page, show):
    saves = [Save("knowledge", Entry(f"k{n}", f"Fact {n}.")) for n in range(1, 41)]
    show(document([Record(n, n, "silent", edits=[save]) for n, save in enumerate(saves, 1)]))
    link = page.locator("#review-30").get_by_role("link", name="k30")
    link.scroll_into_view_if_needed()
    position = page.evaluate("scrollY")
    assert position > 0

    link.click()
    expect(page.locator("#entry-k30")).to_be_in_viewport()
    expect(page.locator("#bank li")).to_have_count(30)
    page.get_by_role("slider").press("End")
    expect(page.locator("#bank li")).to_have_count(40)
    page.wait_for_url(lambda url: "at=" not in url)
    assert page.evaluate("scrollY") == position


def test_each_reminder_and_cue_has_its_fate(page, show):
    cues = [Cue(f"c{n}", "bash", "Careful.") for n in range(5)]
    reviews = [
        reminding(1, armed=cues[1:4]),
        reminding(2, shown=["r1", "c1"], withdrawn=["c2"]),
        reminding(3, expired=["r2"]),
        reminding(4, expired=["r3"], withheld=[Withheld("A guess.", "it cites nothing")]),
        reminding(5, shown=["r3"]),
    ]
    running = document(reviews, waiting=reviews[-1].reminder, cues=[cues[0], cues[3]])
    show(running, running | {"finished": True})

    page.get_by_role("link", name="run", exact=True).click()
    fates = {"r1": "shown", "r2": "expired", "r3": "shown", "r4": "replaced", "r5": "waiting"}
    fates |= {"c0": "armed", "c1": "shown", "c2": "withdrawn", "c3": "armed"}
    for name, fate in fates.items():
        expect(page.locator(f"#said-{name} .badge")).to_have_text(fate)
    expect(page.locator("[data-fate=withheld]")).to_contain_text("Never sent: it cites nothing.")
    expect(page.locator(".facts")).to_contain_text("2 of 5")

    page.get_by_role("link", name="Sessions").click()
    page.get_by_role("link", name="run (2)").click()
    for name in ("r5", "c3"):
        expect(page.locator(f"#said-{name} header")).to_contain_text("endedThe session ended first")


@pytest.mark.parametrize("width", [1200, 360])
def test_evidence_leads_to_its_quote_and_its_entry(page, show, width):
    page.set_viewport_size({"width": width, "height": 700})
    noise = f"{'x' * 400}\n" * 40
    result = f"{noise}\x1b[31mError:\x1b[0m (a+b)\n   is stale\n{noise}"
    timeline = {n: Step(agent="Trying.") for n in range(2, 60)}
    timeline[2] = Step(agent="error: (a+b) is stale", calls=(Call("bash", "make", result),))
    entry = Entry("p1", "The build is stale.", "build", "tool", 2, "error: (A+B) is stale")
    evidence = (entry.evidence, Evidence("task", 0, "never push"), Evidence("user", 1, "Gone."))
    reviews = [
        reminding(58, *evidence, edits=[Save("procedural", entry)]),
        Record(59, 59, "silent", edits=[Delete("p1")]),
    ]
    show(document(reviews, timeline))
    reminder = page.locator("#said-r58")

    # The second time, the link changes nothing in the URL.
    for _ in range(2):
        reminder.get_by_role("link", name="tool, step 2").press("Enter")
        expect(page.locator("#step-2 .output mark")).to_be_in_viewport()
        expect(page.locator("mark")).to_have_text("Error: (a+b) is stale")
        expect(page.locator("#step-2")).to_be_focused()
    assert page.evaluate("document.documentElement.scrollWidth") <= width

    reminder.get_by_role("link", name="the task").click()
    expect(page.locator("#step-0 mark")).to_have_text("Never push")
    reminder.get_by_role("link", name="p1").click()
    expect(page.locator("#entry-p1")).to_be_in_viewport()
    page.reload()
    expect(page.locator("#entry-p1")).to_be_in_viewport()

    expect(page.get_by_text("No longer kept: step 1.")).to_be_attached()
    expect(reminder.get_by_role("link", name="user, step 1")).to_have_count(0)


def test_a_review_says_why_it_ran_what_it_cost_and_what_it_missed(page, show):
    usage = [Usage(100, 20, 1000, 50, 0.01), Usage(output=5, cost=0.0025)]
    review = Record(0, 3, "silent", ["task", "loop"], usage=usage, omitted=[(1, 2)], missing=2)
    call = Call("refund", {"order": 2**63 - 1})
    show(document([review, Record(4, 4, "skipped")], {4: Step(calls=(call,))}, steps=5))

    card = page.locator("#review-3")
    expect(card.locator(".triggers .badge")).to_have_text(["task", "loop"])
    expect(card).to_contain_text("$0.0125 · 2 model calls · 1,150 tokens in (1,000 cached), 25 out")
    expect(card.locator(".notes li")).to_contain_text(["steps 1\N{EN DASH}2", "2 messages never"])
    expect(page.locator(".outcome")).to_have_text("not due")
    expect(page.locator(".notice").last).to_have_text("Awaiting review: step 5.")
    expect(page.locator("#step-4 .arguments")).to_have_text(f"order: {2**63 - 1}")


def vetting(after, *texts, through=None, **fields):
    """The record that brings a vet, with an objection for each text."""
    made = tuple(Objection(f"v{after}.{n}", text, call=n) for n, text in enumerate(texts))
    vet = VetRecord(f"{after}", after, **{"calls": ("refund 7",), "objections": made} | fields)
    through = after if through is None else through
    return Record(through + 1, through, "skipped", vets=[vet])


def test_each_vet_says_what_came_of_it(page, show):
    reviews = [
        Record(0, 1, "skipped"),
        vetting(1, seconds=2.34),
        Record(2, 2, "skipped"),
        vetting(2, "Wrong card."),
        Record(3, 3, "skipped", shown=["v2.0"]),
        Record(4, 4, "skipped", unvetted={"3": "timeout"}),
        vetting(3, "Too late.", through=4),
        vetting(4, skipped="vet_cap", calls=()),
        Record(5, 5, "skipped"),
        Record(6, 5, "skipped", unvetted={"lost": "unreachable"}),
    ]
    show(document(reviews))
    before = [page.locator(f".vet:has(+ #step-{number})") for number in (2, 3, 4, 5)]
    badges = [
        ["passed"],
        ["objected", "held"],
        ["objected", "late"],
        ["skipped: over the cap on vets"],
    ]
    for vet, wanted in zip(before, badges, strict=True):
        expect(vet.locator(".badge")).to_have_text(wanted)
    expect(before[0].locator("header")).to_contain_text("2.3 s")
    expect(before[2]).to_contain_text("went ahead without this vet: no answer came")
    expect(before[3]).to_contain_text("said that the task is done")
    expect(page.locator(".notice")).to_have_text(
        "The agent went ahead without a vet: it could not reach the coach."
    )
    expect(page.locator(".facts")).to_contain_text("Vets objecting2 of 4")


def test_in_shadow_an_objection_is_shown_once_and_as_text(page, show):
    record = vetting(
        0,
        markup("objection"),
        calls=(markup("call"),),
        detail=markup("detail"),
        searched=(markup("query"),),
    )
    record.withheld = [Withheld(markup("objection"), "shadow")]
    record.unvetted = {"0": markup("cause")}
    show(document([record], shadow=True))
    expect(page.locator(".advice .badge")).to_have_text(["shadow"])
    assert_shown_as_text(page, ["objection", "call", "detail", "query", "cause"])
