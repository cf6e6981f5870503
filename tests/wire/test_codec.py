import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memcoach.wire.codec import decode_query, decode_sent
from memcoach.wire.messages import Call, Step, Vet
from memcoach.wire.text import as_text

HEAD = b'{"type":"step","writer":"w","seq":1'


def nested(depth):
    return HEAD + b',"calls":[{"tool":"t","arguments":' + b"[" * depth + b"]" * depth + b"}]}"


def test_unknown_fields_are_ignored():
    assert decode_sent(HEAD + b',"agent":"a","new":{"x":1}}') == Step(writer="w", seq=1, agent="a")


@given(st.lists(st.sampled_from(["\ud83d", "\ude00", "😀", "\\", "ud83d", '"', "é"])).map("".join))
def test_half_a_surrogate_pair_is_spelled_out_as_the_sdk_does(text):
    written = json.dumps(text)
    step = decode_sent(HEAD + b',"agent":%s}' % written.encode())
    assert step.agent == as_text(json.loads(written))


def test_null_leaves_an_optional_field_out():
    calls = b'"calls":[{"tool":"t","held":null,"arguments":{"calls":[{"a":null}]}}]'
    wanted = (Call("t", {"calls": [{"a": None}]}),)
    step = decode_sent(HEAD + b',"agent":null,"shown":null,%s}' % calls)
    assert step == Step(writer="w", seq=1, calls=wanted)
    vet = decode_query(b'{"type":"vet","id":"a","text":"\\uD83D","asked":null,%s}' % calls)
    assert vet == Vet(id="a", text=r"\ud83d", calls=wanted)


def test_nesting_is_allowed_up_to_the_limit():
    assert isinstance(decode_sent(nested(61)), Step)


@pytest.mark.parametrize(
    ("data", "code", "place"),
    [
        (b"", "malformed", ""),
        (b"\xff\xfe", "malformed", ""),
        (b"[]", "malformed", "object"),
        (HEAD + b',"agent":"\xff"}', "malformed", ""),
        (HEAD + b',"calls":[{"tool":7}]}', "malformed", "$.calls[0].tool"),
        (HEAD + b',"calls":[{"tool":null}]}', "malformed", "$.calls[0]"),
        (HEAD + b',"calls":[null]}', "malformed", "$.calls[0]"),
        (b'{"type":"step"}', "malformed", "writer"),
        (b'{"type":"step","writer":"w"}', "malformed", "seq"),
        (b'{"type":"step","writer":"w\\n","seq":1}', "malformed", "$.writer"),
        (b'{"type":"jump","key":"k"}', "malformed", "$.type"),
        (nested(62), "too_deep", "64"),
        (nested(100_000), "too_deep", "64"),
        (HEAD + b',"agent":"' + b"x" * 600_000 + b'"}', "too_large", "524288"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_message_says_what_is_wrong(data, code, place):
    problem = decode_sent(data)
    assert problem.code == code
    assert place in problem.message
