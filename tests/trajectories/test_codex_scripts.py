import json

import pytest

from tests.trajectories.samples import item, spoke

MAKE = 'const r = await tools.exec_command({cmd: "make", yield_time_ms: 10}); text(r.output);'
PATCH = "*** Begin Patch\n*** Delete File: tools.ls(é)\n*** End Patch"


@pytest.fixture
def calls(read):
    def calls(script, status, *printed, ran=()):
        texts = [f"Script {status}\nWall time 0.1 seconds\nOutput:\n", *printed]
        commands = [
            {"command": ["bash", "-lc", cmd], "exit_code": code, "aggregated_output": f"of {cmd}"}
            for cmd, code in ran
        ]
        output = [{"type": "input_text", "text": text} for text in texts]
        log = [
            spoke("user", "Build it."),
            item("custom_tool_call", call_id="a", name="exec", input=script),
            *({"type": "event_msg", "payload": {"item": command}} for command in commands),
            item("custom_tool_call_output", call_id="a", output=output),
        ]
        return read(log)[0].steps[0].calls

    return calls


@pytest.mark.parametrize(
    ("status", "printed", "ran", "expected"),
    [
        ("failed", "Script error:\nboom", (), ("boom", True, False)),
        ("completed", json.dumps({"exit_code": 2, "output": "boom"}), (), ("boom", True, False)),
        ("completed", json.dumps({"exit_code": 0, "output": "ok"}), (), ("ok", False, False)),
        (
            "completed",
            "Exit code: 1\nWall time: 1 seconds\nOutput:\nboom",
            (),
            ("boom", True, False),
        ),
        ("completed", "boom", [("make", 2)], ("boom", True, False)),
        ("completed", "ok", [("make", 0), ("sleep 9", 1)], ("ok", False, False)),
        ("completed", "Script failed", (), ("Script failed", None, False)),
        ("failed", "Script error:\npatch rejected: no", (), ("patch rejected: no", None, True)),
    ],
)
def test_a_script_of_one_call_is_that_call_and_ends_as_it_did(
    calls, status, printed, ran, expected
):
    (call,) = calls(MAKE, status, printed, ran=ran)
    assert (call.tool, call.arguments) == ("exec_command", {"cmd": "make", "yield_time_ms": 10})
    assert (call.result, call.failed, call.held) == expected


@pytest.mark.parametrize(
    ("script", "arguments"),
    [
        (f"const patch = {json.dumps(PATCH)};\ntext(await tools.t(patch));", PATCH),
        ("// tools.other()\nawait tools.t({'a': 'it\\'s', b: [1, null,], c: `x\ny`,})",
         {"a": "it's", "b": [1, None], "c": "x\ny"}),
        ("const cmd = 'ls'; await tools.t({cmd})", {"cmd": "ls"}),
    ],
)  # fmt: skip
def test_arguments_are_read_as_javascript_writes_them(calls, script, arguments):
    (call,) = calls(script, "completed")
    assert (call.tool, call.arguments) == ("t", arguments)


@pytest.mark.parametrize(
    "script",
    [
        "await tools.t({cmd: `rm ${x}`})",
        "await tools.t({cmd: 'rm ' + x})",
        "const x = 'a' + b; await tools.t(x)",
        "if (x) await tools.t({cmd: 'rm a'})",
        "await tools.t({}); await tools.u({})",
        "await tools.t({cmd: 'rm",
        "await tools.t(" + "[" * 5_000,
    ],
    ids=range(7),
)
def test_a_script_whose_calls_are_not_certain_stays_a_script(calls, script):
    (call,) = calls(script, "failed", "Script error:\nboom")
    assert (call.tool, call.arguments, call.failed) == ("exec", script, True)


def test_a_script_of_several_commands_is_those_that_codex_recorded(calls):
    script = "for (const cmd of all) text((await tools.exec_command({cmd})).output)"
    made = calls(script, "completed", "both", ran=[("ls", 0), ("make", 2)])
    assert [(call.arguments, call.result, call.failed) for call in made] == [
        ({"cmd": "ls"}, "of ls", False),
        ({"cmd": "make"}, "of make", True),
    ]
