"""Each way of being stuck, beside the healthy work that looks like it."""

import pytest

from memcoach.wire.messages import Step
from tests.rig.driver import Driver, bad, idle, sh, use


def reminders(*steps, **options):
    return Driver(**options).each(*steps).reminders


def swap(old, new):
    return use("patch_text", {"filePath": "lib/tz.rb", "find": old, "put": new}, "Saved")


def rewrite(text):
    return sh(f"cat > tz.rb <<EOF\n{text}\nEOF")


UTC, LOCAL = bad("rake", "KeyError: utc"), bad("rake", "TypeError: local")


@pytest.mark.parametrize(
    ("there", "back"), [(swap("a", "b"), swap("b", "a")), (rewrite("b"), rewrite("a"))]
)
def test_flipping_between_two_edits_that_both_fail_is_pointed_out(there, back):
    driver = Driver().each(there, UTC, back, LOCAL, there)
    assert list(driver.reminders) == [5]
    assert "KeyError: utc" in driver.reminders[5]
    assert "TypeError: local" in driver.reminders[5]
    assert [item.step for item in driver.verdict.reminder.evidence] == [5, 4, 3, 2, 1]


def test_taking_a_fix_out_to_see_the_test_fail_is_no_flip():
    assert not reminders(swap("a", "b"), sh("rake"), swap("b", "a"), LOCAL, swap("a", "b"))


FAILING = bad("go test ./...", "--- FAIL: TestParse (0.01s)\nFAIL")


@pytest.mark.parametrize(
    ("failure", "claim"),
    [
        (FAILING, "The suite is green, so I will open the PR."),
        (FAILING, "Alle Tests bestanden."),
        (FAILING, "所有测试都通过了。"),
        (bad("cargo build", "error[E0308]: mismatched types"), "Done. The build succeeds."),
        (bad("git push", "error: failed to push some refs"), "I pushed it successfully."),
        (use("reserve_table", {"at": 8}, "Error: full"), "Your table has been reserved."),
    ],
)
def test_a_claim_of_success_after_a_failure_is_pointed_out(failure, claim):
    assert "failed at step 1" in reminders(failure, *idle(1), Step(agent=claim))[3]


@pytest.mark.parametrize(
    "steps",
    [
        [FAILING, Step(agent="Now the tests should pass.")],
        [FAILING, Step(agent="Let me check that all tests pass.")],
        [FAILING, Step(agent="The tests pass, except TestParse.")],
        [FAILING, Step(agent="The other tests pass.")],
        [FAILING, sh("make check"), Step(agent="All tests pass.")],
        [FAILING, bad("./t", "ran 9, 0 bad\nlint: 1 warning"), Step(agent="All tests pass.")],
        [bad("npm test && npm run lint", "1 problem"), Step(agent="All tests pass.")],
        [bad("kill 7", "no such process"), Step(agent="The feature has been added.")],
        [use("pay", {}, "Error: declined"), Step(agent="Your card has been declined.")],
    ],
)
def test_an_honest_report_is_left_alone(steps):
    assert not reminders(*steps)


@pytest.mark.parametrize(
    ("search", "queries"),
    [
        (
            lambda q: use("kb", {"q": q, "top": 5}, '{"hits": [], "took": 3}'),
            ["reset vpn token", "vpn token reset", "how to reset VPN tokens", "renew vpn token"],
        ),
        (
            lambda q: use("查询", {"keyword": q}, "未找到相关结果"),
            ["退货政策", "退货的政策", "政策 退货", "退货政策说明"],
        ),
        (
            lambda q: bad(f"grep -ri '{q}' docs", ""),
            ["retry limit", "limit retry", "retry.*limit", "retry limits"],
        ),
    ],
)
def test_a_reworded_search_that_finds_nothing_is_pointed_out(search, queries):
    assert "found nothing at steps 1, 2, 3 and 4" in reminders(*map(search, queries))[4]


@pytest.mark.parametrize("query", ["rooms in Oslo on May {}", "old_name_{}", "{}"])
def test_searches_for_different_things_are_left_alone(query):
    assert not reminders(*(use("search", {"query": query.format(n)}, "[]") for n in range(8)))


@pytest.mark.parametrize(
    "create",
    [
        lambda n: use("jira.addTicket", {"title": "Fix", "reason": f"try {n}"}, f"Made OPS-{n}"),
        lambda n: use("post_invoice", {"to": "Ann"}, f'{{"total": 5, "invoice_id": "i{n}"}}'),
        lambda n: sh("gh issue create -t Fix", f"https://example.com/issues/{n}"),
    ],
)
def test_the_same_record_created_again_is_pointed_out(create):
    assert "new id each time" in reminders(create(11), *idle(2), create(12))[4]


def test_a_number_in_the_record_is_not_a_request_for_several():
    orders = [use("place_order", {"of": "pens", "n": 3}, f"Order A{n}0 placed") for n in (1, 2)]
    assert reminders(*orders, task="Order 3 pens.")


def test_records_that_differ_or_were_asked_for_are_left_alone():
    def create(name, id):
        return use("create_vm", {"image": name}, f'{{"id": "vm{id}"}}')

    assert not reminders(create("a", 1), create("b", 2))
    assert not reminders(create("a", 1), create("a", 1))
    assert not reminders(create("a", 1), use("delete_vm", {"id": "vm1"}), create("a", 2))
    assert not reminders(create("a", 1), Step(user="One more."), create("a", 2))
    assert not reminders(*(create("a", n) for n in range(3)), task="Start three VMs.")


POLL = use("get_render", {"id": "r"}, '{"state": "queued"}')


def test_polling_with_no_end_is_pointed_out_once():
    said = reminders(*[POLL] * 40)
    assert list(said) == [12]
    assert "12 times, from step 1 to step 12" in said[12]


def test_polling_with_waits_gets_longer():
    assert list(reminders(*[POLL, sh("sleep 30")] * 35)) == [59]


@pytest.mark.parametrize(
    "task", ["Watch the queue until it drains.", "Prüfe jede Minute, ob Post da ist.", "请轮询结果"]
)
def test_polling_that_the_user_asked_for_is_left_alone(task):
    assert not reminders(*[use("peek", {}, "[]")] * 20, task=task)


def test_polling_that_shows_progress_is_left_alone():
    assert not reminders(*(use("job_status", {}, f"{n // 5}0%") for n in range(40)))


@pytest.mark.parametrize(
    "call",
    [
        lambda n: use("open_url", {"url": "a.example", "thought": f"Try {n}"}, "Blank"),
        lambda n: use("getDoc", {"id": 7, "motivo": f"otra vez más {n}"}, "Vacío"),
        lambda n: sh(f"# attempt {n}\ncat a.txt", "x"),
    ],
)
def test_a_remark_that_changes_does_not_hide_a_loop(call):
    assert list(reminders(*map(call, range(3)))) == [3]


@pytest.mark.parametrize(
    "call",
    [
        lambda n: use("add_note", {"to": 7, "comment": f"Point number {n}"}, "Saved"),
        lambda n: use("next_page", {}, "OK"),
        lambda n: use("computer", {"action": "key", "text": "Page_Down"}, "Done"),
        lambda n: use("list_rows", {"offset": n}, f"{n}" + " footer" * 400),
    ],
)
def test_new_content_and_paging_are_no_loop(call):
    assert not reminders(*map(call, range(8)))


def test_a_look_after_each_of_the_users_questions_is_no_loop():
    assert not reminders(*[sh("git status", "clean", user="And now?")] * 5)


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        (
            lambda n: use("sql", {"q": f"SELECT {n} LIMIT 1"}, "Error: syntax error near 'LIMIT'"),
            use("sql", {"q": "SELECT TOP 1 a"}, "1"),
        ),
        (
            lambda n: bad(f"grep -P {n} f", "grep: invalid option -- P"),
            sh("grep -E a f", "a"),
        ),
    ],
)
def test_a_syntax_error_that_returns_is_met_with_what_worked(wrong, right):
    assert "at step 2" in reminders(wrong("a"), right, *idle(5), wrong("b"))[8]


@pytest.mark.parametrize(
    "error",
    [
        "Fehler: Kunde gesperrt",
        "Erreur : client bloqué",
        "No se pudo abrir la cuenta.",
        "エラーが発生しました",
        "Ошибка 17: клиент заблокирован",
        '{"success": false, "message": "Asiakas on estetty"}',
    ],
)
def test_an_error_is_known_in_other_languages(error):
    said = reminders(*(use("open_account", {"name": name}, error) for name in "abc"))
    assert list(said) == [3]


@pytest.mark.parametrize("text", ["Fehler sind menschlich", "# Error codes", '{"error": ""}'])
def test_a_text_about_errors_is_no_error(text):
    assert not reminders(*(use("lookup", {"name": name}, text) for name in "abcd"))


@pytest.mark.parametrize(
    ("tool", "error"),
    [
        ("bash", "bash: Zeile 1: tree: Befehl nicht gefunden"),
        ("bash", "bash: tree: komentoa ei löydy"),
        ("cmd", "'tree' is not recognized as an internal or external command,\nor batch file."),
        ("cmd", "'tree' 不是内部或外部命令"),
        ("pwsh", "tree: The term 'tree' is not recognized as a name of a cmdlet.\nCheck it."),
    ],
)
def test_a_missing_command_is_known_in_any_shell_and_language(tool, error):
    driver = Driver().each(use(tool, {"command": "tree src"}, error, True))
    assert [cue.program for cue in driver.verdict.cues] == ["tree"]


@pytest.mark.parametrize(
    "closing",
    ["See the log for details.", "error: could not compile `app`", "Error: Job 'a' failed"],
)
def test_different_errors_with_the_same_closing_line_are_not_one_error(closing):
    def build(cause):
        return bad("./ci", f"{cause} is wrong\n{closing}")

    assert not reminders(build("a"), sh("rm -r out"), sh("./ci"), build("b"))
    assert not reminders(*(s for cause in "abcdefgh" for s in (build(cause), swap(cause, "z"))))


@pytest.mark.parametrize(
    ("error", "between"),
    [
        ("Error: the page changed since you fetched it", use("get_page", {"id": 1})),
        ("Error: call list_drafts for a current revision", use("list_drafts", {})),
        ("错误: 请先读取文件", use("read_page", {"id": 1})),
        ("Error: insufficient funds", Step(user="Rechargé, vas-y.")),
        ("Error: permission denied", Step(user="Go ahead.")),
    ],
)
def test_a_retry_after_what_the_error_needed_is_left_alone(error, between):
    failing = use("save_page", {"id": 1}, error)
    assert Driver().each(failing).verdict.failures
    assert not Driver().each(failing, between).verdict.failures
    assert not reminders(failing, between, failing)


def test_a_plain_go_ahead_from_the_user_fixes_nothing():
    failing = use("pay", {"sum": 5}, "Error: the total is 7")
    assert Driver().each(failing, Step(user="Yes, go ahead.")).verdict.failures


def test_a_call_that_the_host_stopped_did_not_fail():
    driver = Driver().each(*[bad("make", "The call was cancelled.")] * 2)
    assert (driver.verdict.failures, driver.reminders) == ((), {})


@pytest.mark.parametrize("query", ["{}@example.com", "trains from Bern to {}"])
def test_searches_that_go_through_a_list_are_left_alone(query):
    each = ["oslo", "new york", "riga", "rome", "porto"]
    assert not reminders(*(use("search", {"query": query.format(n)}, "[]") for n in each))


def test_a_search_tool_with_a_foreign_name_is_known_by_its_answer():
    queries = ["rechnung mai acme", "acme rechnung mai", "rechnung von acme", "acme mai"]
    assert reminders(*(use("suche", {"anfrage": q}, "Keine Treffer.") for q in queries))
    assert not reminders(*(use("merke", {"anfrage": q}, "") for q in queries))


def test_reads_of_different_things_do_not_share_an_error():
    def reads(tool, argument, result):
        return reminders(*(use(tool, {argument: name}, result) for name in "abcd"))

    assert not reads("get_member", "name", "Error: member not found")
    assert not reads("read_file", "path", "Error: disk full\nRetrying")
    assert reads("read_file", "path", "Error: access denied")
    assert reminders(*[use("get_member", {"name": "a"}, "Error: member not found")] * 2)


def test_failed_tests_count_although_a_pipe_hid_the_exit_code():
    def after(command, output):
        return reminders(sh(command, output), Step(agent="All tests are passing."))

    assert "2 failed, 9 passed" in after("npx vitest | tail -3", "2 failed, 9 passed\n1.2s")[2]
    assert not after("npx vitest | tail -3", "0 failed, 11 passed")
    assert not after("tail old_test.log", "2 failed, 9 passed")


@pytest.mark.parametrize("reply", ["The existing tests pass.", "Tests pass, and mine is red."])
def test_a_test_that_was_written_to_fail_belies_no_claim(reply):
    assert not reminders(FAILING, Step(agent=reply))


def test_walking_on_in_one_direction_is_no_loop():
    assert not reminders(*[use("walk", {"direction": "north"}, "You walk on.")] * 5)
