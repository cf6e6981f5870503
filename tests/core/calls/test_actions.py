import pytest

from memcoach.core.calls.actions import action, declared_writes
from memcoach.core.calls.attempts import attempts
from memcoach.core.calls.effects import Effect
from memcoach.wire.messages import Call, Step, Tool
from tests.rig.driver import bad, sh, use

READ, WAIT, UNKNOWN, WRITE = Effect


@pytest.mark.parametrize(
    ("tool", "arguments", "effect"),
    [
        ("get_refund", {}, READ),
        ("mcp__crm__listOrders", {}, READ),
        ("get_or_create_user", {}, UNKNOWN),
        ("check_out", {}, UNKNOWN),
        ("issueRefund", {}, WRITE),
        ("frobnicate", {}, UNKNOWN),
        ("frobnicate", {"x": "3 * (2 + 1)"}, READ),
        ("frobnicate", {"x": "2024-05-20"}, UNKNOWN),
        ("str_replace_editor", {"command": "view"}, READ),
        ("shell", {"command": ["bash", "-lc", "rm x"]}, WRITE),
        ("TodoWrite", {"todos": [{"content": "Test it", "status": "pending"}]}, READ),
        ("update_plan", {"plan": [{"step": "Test it", "status": "pending"}]}, READ),
        ("update_plan", {"plan": "premium"}, WRITE),
        ("BashOutput", {"bash_id": "bash_1"}, WAIT),
        ("write_stdin", {"session_id": 1, "chars": ""}, WAIT),
    ],
)
def test_what_a_tool_does_is_inferred_with_care(tool, arguments, effect):
    assert action(tool, arguments, {}).effect is effect


@pytest.mark.parametrize("wrap", [str, lambda patch: {"input": patch}])
def test_a_patch_writes_the_files_that_it_names(wrap):
    patch = "*** Begin Patch\n*** Update File: a.py\n+*** Add File: no\n*** Add File: b/c.py\n+x"
    assert action("apply_patch", wrap(patch), {}).files == ("a.py", "b/c.py")


@pytest.mark.parametrize(
    ("command", "changed"),
    [("cd x && pip install y", False), ("mkdir x && cd y", True), ("rm a && make", True)],
)
def test_a_failed_line_changed_something_only_if_a_write_may_have_worked(command, changed):
    assert attempts(bad(command, "bash: it went wrong"), {})[0].changed is changed


def test_the_host_has_the_last_word_on_writes():
    writes = declared_writes([Tool("get_lock", writes=True), Tool("balance", "Gets the balance.")])
    assert action("get_lock", {}, writes).effect is WRITE
    assert action("balance", {}, writes).effect is READ


def test_a_call_is_the_same_whatever_its_key_order_or_its_shell_options():
    assert action("t", {"a": 1, "b": 2}, {}).id == action("t", {"b": 2, "a": 1}, {}).id
    assert (
        action("bash", {"command": "make\n", "timeout": 9}, {}).id == action("bash", "make", {}).id
    )


@pytest.mark.parametrize(
    ("tool", "arguments", "id"),
    [
        ("bash", {"command": "make ", "timeout": 9}, "fcbb7110a5d35"),
        ("shell", {"command": ["rg", "a b"]}, "ff1ac0b9e7f70"),
        ("powershell", {"command": "dir", "why": "x"}, "fe7240de9b8ea"),
        ("run", {"cmd": ["a", "b"]}, "f73eba3e8a7e7"),
        ("book", {"b": 1, "a": [2]}, "f1e29f5fd69d5"),
    ],
)
def test_a_calls_id_is_what_release_1_gave_it(tool, arguments, id):
    assert action(tool, arguments, {}).id == id


TRACEBACK = "Traceback (most recent call last):\n  File 'a'\nKeyError: 'x'"


@pytest.mark.parametrize(
    ("step", "error"),
    [
        (bad("grep x a.py", ""), ""),
        (bad("make | grep warning", ""), ""),
        (sh("cat log.txt", TRACEBACK), ""),
        (sh("cat log.txt", TRACEBACK, None), ""),
        (sh("python a.py | tee out", TRACEBACK), "KeyError: 'x'"),
        (bad("python a.py", TRACEBACK + "\ncleaning up\n</output>"), "KeyError: 'x'"),
        (bad("./run", "something odd\n</output>"), "something odd"),
        (bad("cat a", "cat: a: No such file or directory"), "cat: a: No such file or directory"),
        (sh("./configure", "checking for zlib... not found", None), ""),
        (
            sh("gcc a.c", "\x1b[31ma.c:3:1: error: expected ';'\x1b[0m", None),
            "a.c:3:1: error: expected ';'",
        ),
        (use("book", {}, "Error: sold out"), "Error: sold out"),
        (use("book", {}, '{"error": null, "id": 1}'), ""),
        (use("read_file", {}, "line one\nError: quoted"), ""),
        (use("python", {"code": "f()"}, "started\n" + TRACEBACK), "KeyError: 'x'"),
        (use("read_file", {"path": "log"}, "started\n" + TRACEBACK), ""),
        (Step(calls=(Call("read", {}, '{"size": 0, "error": "No file"}', True),)), "No file"),
        (bad("make", "sh: 1: cd: can't cd to b\nmake: *** Error 2"), "sh: 1: cd: can't cd to b"),
        (bad("ssh -v h", "debug1: k: No such file\nh: Permission denied"), "h: Permission denied"),
    ],
    ids=range(18),
)
def test_a_failure_is_told_from_output_that_only_looks_like_one(step, error):
    assert attempts(step, {})[0].error == error


def test_one_screen_is_shared_out_among_the_calls_that_it_echoes():
    screen = "me@box:~$ cat > a <<EOF\n> Error: quoted\n> EOF\nme@box:~$ jq . a\nbash: jq: command not found\nme@box:~$ ls\na\n"  # noqa: E501
    calls = tuple(
        Call("terminal", {"keys": keys}) for keys in ("cat > a <<EOF\nx\nEOF\n", "jq . a\n", "ls\n")
    )
    found = attempts(Step(calls=calls, observation=screen), {})
    assert [attempt.error for attempt in found] == ["", "bash: jq: command not found", ""]
