import enum
from dataclasses import dataclass
from pathlib import PurePosixPath

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from memcoach.wire import limits
from memcoach.wire.codec import decode_sent, encode
from memcoach.wire.messages import Call, Start, Step, Tool
from memcoach.wire.scrub import scrub
from memcoach.wire.secrets import Masker
from memcoach.wire.text import CUT, printable

MASKER = Masker()


def sent(message):
    clean = scrub(message, MASKER)[0]
    received = decode_sent(encode(replace(clean, writer="w" * 64, seq=2**40, key="k" * 256)))
    assert type(received) is type(message), received
    return received


class Hostile:
    def __str__(self):
        raise RuntimeError


class Colour(enum.StrEnum):
    RED = "red"


@dataclass
class Point:
    x: int


def cycle():
    loop = []
    loop += [loop, loop]
    return loop


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (b"caf\xc3\xa9 \xff", "café \ufffd"),
        ("half \ud83d", "half \\ud83d"),
        ({(1, 2): {3}}, {"(1, 2)": [3]}),
        (float("nan"), "nan"),
        (10**5000, "<int>"),
        (PurePosixPath("/a"), "/a"),
        (Hostile(), "<Hostile>"),
        (Colour.RED, "red"),
        (Point(1), {"x": 1}),
    ],
    ids=range(9),
)
def test_arguments_that_are_not_json_become_json(given, expected):
    assert sent(Step(calls=(Call("t", given, given),))).calls[0].arguments == expected


def test_a_cycle_is_cut():
    assert "items cut" in str(sent(Step(calls=(Call("t", cycle()),))).calls[0].arguments)


def test_a_huge_result_keeps_its_head_and_tail_and_marks_the_cut():
    result = (
        sent(Step(calls=(Call("t", None, "HEAD" + "x " * 3_000_000 + "TAIL"),))).calls[0].result
    )
    assert (result[:4], result[-4:]) == ("HEAD", "TAIL")
    assert len(result) <= limits.TEXT_CHARS
    head, tail = (part.strip("\n") for part in CUT.split(result))
    assert f" {6_000_008 - len(head) - len(tail)} characters cut" in result


def test_the_worst_step_and_the_worst_start_still_fit_a_message():
    text = "\x00" * 40_000
    step = sent(
        Step(agent=text, calls=(Call("\x00" * 300, {"a": text}, text, id="\x00" * 300),) * 300)
    )
    assert len(step.calls) == limits.CALLS
    assert "172 more calls cut" in step.observation
    assert sent(
        Start(task=text * 9, instructions=text * 9, tools=(Tool("界" * 256, text),) * 600)
    ).task


texts = st.text(st.characters(), max_size=20) | st.binary(max_size=20)
values = st.recursive(
    st.none() | st.integers() | st.floats() | texts,
    lambda inner: st.lists(inner) | st.dictionaries(texts | st.integers(), inner),
    max_leaves=10,
)


@given(values, values, values)
def test_any_values_make_a_message_that_a_worker_takes_unchanged(tool, arguments, text):
    step = sent(Step(agent=text, user=text, calls=(Call(tool, arguments, text),)))
    assert scrub(step, MASKER)[0] == step


def test_escape_sequences_are_spelled_out_for_a_terminal():
    assert printable("\x1b[2Jok\r\u202e\n") == "\\x1b[2Jok\\r\\u202e\n"
