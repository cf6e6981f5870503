import pytest

from tests.releases.changes import breaks, differences


@pytest.mark.parametrize(
    ("name", "narrow", "wide"),
    [
        ("message step", {"maximum": 5}, {"maximum": 6}),
        ("message step", {"minLength": 2}, {"minLength": 1}),
        ("message step", {"maxItems": 5}, {}),
        ("message step", {"pattern": "a+"}, {}),
        ("message step", {"types": ["string"]}, {"types": ["null", "string"]}),
        ("message step", {"choices": ["a"]}, {}),
        ("message step", {"required": True}, {"required": False}),
        ("connect > url", {"keyword": True}, {"keyword": True, "position": 0}),
        ("answer verdict", {"required": False}, {"required": True}),
        ("response 200", {"maxItems": 5}, {"maxItems": 6}),
        ("response 200", {"choices": ["a"]}, {"choices": ["a", "b"]}),
    ],
)
def test_a_promise_may_widen_and_never_narrow(name, narrow, wide):
    assert not list(breaks({name: narrow}, {name: wide}))
    assert list(breaks({name: wide}, {name: narrow}))


@pytest.mark.parametrize("fact", ["choices", "types"])
def test_an_answer_on_the_bus_gains_no_value_that_an_old_reader_would_refuse(fact):
    assert list(breaks({"answer verdict": {fact: ["a"]}}, {"answer verdict": {fact: ["a", "b"]}}))


def test_only_a_new_thing_may_require_something_new():
    old = {"connect": {}}
    assert not list(breaks(old, old | {"connect > scope": {"required": False}}))
    assert not list(breaks(old, old | {"vet": {}, "vet > tool": {"required": True}}))
    assert list(breaks(old, old | {"connect > scope": {"required": True}}))


def test_printed_json_may_gain_fields_and_nothing_else():
    old = {"bank": [{"id": "k1"}]}
    assert not list(differences(old, {"bank": [{"id": "k1", "scope": None}], "labels": {}}))
    for new in ({}, {"bank": []}, {"bank": [{"id": "k2"}]}, {"bank": [{"name": "k1"}]}):
        assert list(differences(old, new))
