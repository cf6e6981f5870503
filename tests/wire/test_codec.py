import pytest

from memcoach.wire.codec import decode_sent
from memcoach.wire.messages import Step

HEAD = b'{"type":"step","writer":"w","seq":1'


def nested(depth):
    return HEAD + b',"calls":[{"tool":"t","arguments":' + b"[" * depth + b"]" * depth + b"}]}"


def test_unknown_fields_are_ignored():
    assert decode_sent(HEAD + b',"agent":"a","new":{"x":1}}') == Step(writer="w", seq=1, agent="a")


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
