import json
import sys

import pytest
from msgspec.structs import replace

from loadtest.checker import Journal, check_session
from memcoach.core.bank import Bank
from memcoach.server.views import Detail
from tests.rig.commands import run
from tests.rig.driver import Driver, bad

SENT = ["a/1", "b/1", "a/2"]


def committed(texts):
    driver = Driver(task="Never push to main.").each(
        *(bad("make", "error: x", agent=t) for t in texts)
    )
    return Detail(driver.start, driver.number, driver.state, Bank(), driver.records, driver.tail)


def test_a_faithful_session_passes_however_its_writers_interleave():
    assert not check_session(Journal(SENT, ["r2"]), committed(["b/1", "a/1", "a/2"]))


@pytest.mark.parametrize(
    ("planted", "detail"),
    [
        ("lost", None),
        ("lost", committed(SENT[:2])),
        ("applied_twice", committed([*SENT, "a/2"])),
        ("never_sent", committed([*SENT, "a/3"])),
        ("out_of_order", committed(SENT[::-1])),
        ("unanswered", replace(committed(SENT), ingested=4)),
        (
            "bank_differs_from_edits",
            replace(committed(SENT), state=replace(committed(SENT).state, bank=Bank())),
        ),
    ],
)
def test_each_planted_fault_is_caught(planted, detail):
    assert list(check_session(Journal(SENT), detail)) == [planted]


def test_a_reminder_shown_twice_is_caught():
    assert list(check_session(Journal(SENT, ["r2", "r2"]), committed(SENT))) == [
        "reminder_shown_twice"
    ]


@pytest.mark.slow
def test_the_load_driver_reports_on_a_deployment_that_it_is_aimed_at(shared, tmp_path):
    flags = [
        "--url",
        shared.url,
        "--sessions",
        5,
        "--rate",
        20,
        "--seconds",
        2,
        "--out",
        tmp_path / "run",
    ]
    run("-m", "loadtest.load", *flags, program=[sys.executable])
    report = json.loads((tmp_path / "run.json").read_text())
    assert (report["steps"] > 10, report["never_answered"]) == (True, 0)
    assert (tmp_path / "run.png").read_bytes().startswith(b"\x89PNG")
