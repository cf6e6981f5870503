from memcoach.wire.messages import Call, Start, Step
from tests.rig.driver import Driver, bad, idle, sh, use

STALE = "error: the index is stale"
NO_PYTEST = "bash: pytest: command not found"


def reminders(*steps, **options):
    return Driver(**options).each(*steps).reminders


def edit(n):
    return sh(f"sed -i 's/a/{n}/' app.py")


def rejected(*commands):
    text = "\n".join(f"```bash\n{command}\n```" for command in commands)
    return Step(agent=text, failed=True, observation="Send exactly one command.")


def test_the_tasks_requirements_are_kept_and_its_background_is_not():
    task = """The parser crashes, and I don't know why.
```
# you must not read this as a rule
```
Requirements:
- Write the result to out.json
Do not edit the tests. It must run on
python 3.11."""
    driver = Driver(start=Start(task=task, instructions="Never push to main."))
    assert {entry.content for entry in driver.bank.knowledge} == {
        "Write the result to out.json",
        "Do not edit the tests.",
        "It must run on python 3.11.",
        "Never push to main.",
    }


def test_a_requirement_that_the_user_adds_later_is_kept():
    (entry,) = Driver().each(Step(user="Thanks. Please never use sudo here.")).bank.knowledge
    assert (entry.content, entry.source, entry.step) == ("Please never use sudo here.", "user", 1)


def test_a_write_to_a_path_that_the_task_protects_is_pointed_out():
    task = "Do not modify setup.cfg or tests/, but do change app.py."
    said = reminders(edit(1), sh("cat setup.cfg"), sh("echo x >> /repo/tests/test_a.py"), task=task)
    assert list(said) == [3]
    assert task in said[3]


def test_a_failed_attempt_is_kept_with_what_fixed_it():
    (entry,) = Driver().each(bad("make", STALE), sh("rm -r build"), sh("make")).bank.procedural
    assert (
        entry.content
        == f'`make` failed at step 1: "{STALE}". What worked, at step 2: `rm -r build`.'
    )


def test_an_error_that_returns_is_met_with_its_earlier_fix():
    said = reminders(
        bad("make", STALE), sh("rm -r build"), sh("make"), *idle(20), bad("make", STALE)
    )
    assert said == {
        24: f'This error came before, at step 1: "{STALE}".'
        " It went away after `rm -r build` at step 2."
    }


def test_another_target_or_another_edit_that_works_is_no_fix():
    def change(old, result, failed):
        return Step(calls=(Call("edit", {"path": "a.py", "old": old}, result, failed),))

    refused = change("x", "ERROR: several lines match", True)
    assert not reminders(refused, change("y", "Done", False), refused)
    assert not reminders(bad("make", STALE), sh("make docs"), bad("make all", STALE))


def test_a_fix_is_the_change_after_which_that_error_went_away():
    driver = Driver().each(
        bad("./run", "KeyError: 'a'"), edit(1), bad("./run", "ValueError: b"), edit(2), sh("./run")
    )
    assert ["s/a/1/" in entry.content for entry in driver.bank.procedural] == [True, False]


def test_an_error_that_outlasts_three_different_calls_is_pointed_out():
    error = "Error: the total is 305, but {} was paid"
    said = reminders(*(use("book", {"pay": n}, error.format(n)) for n in (1, 2, 3)))
    assert list(said) == [3]
    assert "steps 1, 2 and 3" in said[3]


def test_of_a_long_call_the_fix_names_only_the_arguments_that_changed():
    def book(card, result):
        return use("book", {"address": "x" * 200, "card": card}, result)

    said = reminders(
        book("old", "Error: declined"), book("new", "ok"), book("old", "Error: declined")
    )
    assert "`book with card: new` at step 2" in said[3]


def test_an_identical_retry_with_no_change_between_is_pointed_out():
    assert "identical" in reminders(bad("make", STALE), sh("ls"), bad("make", STALE))[3]


def test_tests_rerun_after_an_edit_are_left_alone():
    failing = bad("pytest -x", "E   KeyError: 'a'\n1 failed")
    assert reminders(*(step for n in range(8) for step in (failing, edit(n)))) == {}


def test_polling_is_left_alone():
    for poll in (
        [sh("sleep 5; cat status", "building")],
        [bad("./client", "error: connection refused")],
        [sh("tail -1 build.log", "step 3")],
        [use("fetch_export", {"id": 1}, '{"state": "pending"}')],
        [sh("cat out.txt", "nothing"), sh("sleep 10")],
        [Step(calls=(Call("terminal", {"keys": ""}),), observation="installing")],
    ):
        assert reminders(*poll * 8) == {}, poll


def test_searches_and_probes_that_find_nothing_are_no_failures():
    probes = [bad(f"cat {n}.log", f"cat: {n}.log: No such file or directory") for n in range(4)]
    driver = Driver().each(*probes, *(bad(f"grep word{n} a.py", "") for n in range(4)))
    assert (driver.reminders, driver.bank.procedural) == ({}, ())


def test_a_loop_that_makes_no_progress_is_pointed_out():
    said = reminders(*[sh("cat a.py", "x = 1"), sh("git diff", "")] * 3)
    assert list(said) == [5]
    assert "`cat a.py` has given the same result at steps 1, 3 and 5" in said[5]


def test_a_cycle_that_repeats_its_own_edit_is_a_loop_and_one_with_new_edits_is_not():
    assert reminders(*[edit(1), sh("cat app.py", "same")] * 3)
    assert not reminders(*(step for n in range(5) for step in (edit(n), sh("cat app.py", "same"))))


def test_a_missing_command_is_recalled_with_what_worked_instead():
    driver = Driver().each(bad("pytest a.py", NO_PYTEST), sh("python -m pytest a.py"), *idle(5))
    assert [cue.program for cue in driver.verdict.cues] == ["pytest"]
    text = driver.each(bad("pytest b.py", NO_PYTEST)).reminders[8]
    assert "already missing at step 1" in text
    assert "step 2: `python -m pytest a.py`" in text


def test_installing_a_missing_command_withdraws_its_cue():
    assert not Driver().each(bad("pytest", NO_PYTEST), sh("pip install pytest")).verdict.cues


def test_a_missing_module_is_recalled_without_exit_codes():
    error = "ModuleNotFoundError: No module named 'yaml'"
    said = reminders(sh("python a.py", error, None), *idle(3), sh("python b.py", error, None))
    assert "`yaml` was already missing at step 1" in said[5]


def test_a_rejected_reply_is_recalled_when_its_file_is_missed_and_not_before():
    said = reminders(
        rejected("cat > fix.py <<EOF\nx\nEOF", "python fix.py"),
        *idle(3),
        bad("python fix.py", "python: can't open file '/w/fix.py': [Errno 2] No such file"),
    )
    assert list(said) == [5]
    assert "`fix.py` was never written: the reply at step 1 was rejected" in said[5]


def test_running_on_as_if_a_rejected_edit_had_been_made_is_pointed_out():
    lost = rejected("sed -i 's/a/1/' app.py", "make")
    assert "never ran" in reminders(lost, sh("make"))[2]
    assert reminders(lost, edit(1), sh("make")) == {}


def test_a_habit_of_rejected_replies_is_pointed_out_once():
    assert list(reminders(*[rejected("ls", "pwd")] * 20)) == [3]


def test_one_thing_is_said_at_most_twice():
    assert list(reminders(*[bad("make", STALE)] * 60)) == [2, 10]


def test_a_held_call_is_no_failure():
    held = Step(calls=(Call("bash", {"command": "make"}, STALE, True, held=True),))
    assert Driver().each(held, held, held).bank.procedural == ()


def test_a_fix_outlasts_any_number_of_errors_that_came_once():
    driver = Driver().each(bad("make", STALE), sh("./reindex"), sh("make"))
    driver.each(*(bad(f"./job{n}", f"error: job{n} is broken") for n in range(100)))
    assert len(driver.bank.procedural) <= 32
    assert "./reindex" in driver.bank.procedural[0].content
    assert "after `./reindex` at step 2" in driver.each(bad("make", STALE)).reminders[104]
    assert [item.step for item in driver.verdict.reminder.evidence] == [104, 2, 1]


def test_the_recap_says_what_was_done_what_failed_and_what_is_open():
    recap = (
        Driver()
        .each(bad("make", STALE), edit(1), sh("make"), bad("./deploy", "fatal: no key"))
        .finish()
    )
    assert recap.done == ("Took 4 steps and made 4 tool calls.", "Step 2: `sed -i 's/a/1/' app.py`")
    assert len(recap.failed) == 2
    assert recap.open == ('Not seen to be fixed since step 4: "fatal: no key"',)


def test_the_state_stops_growing_however_many_things_go_wrong():
    driver = Driver(task="Never push to main.")
    sizes = []
    for n in range(900):
        word = "".join("abcdefghij"[int(digit)] for digit in str(n))
        driver.each(*[bad(f"./{word}", f"error: {word} is broken")] * 2)
        sizes.append(sum(map(len, driver.stored)))
    assert max(sizes[600:]) < 1.1 * max(sizes[300:600])
    assert driver.bank.size <= driver.policy.bank_chars
    assert driver.bank.knowledge[0].content == "Never push to main."
