import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memcoach import ConfigError
from memcoach.wire.subjects import STEPS, Address


@given(st.text(min_size=1, max_size=100))
def test_any_id_becomes_one_safe_token_and_comes_back(name):
    address = Address.of("default", name)
    assert re.fullmatch(r"[A-Za-z0-9_%-]+", address.session)
    assert Address.parse(address.subject(STEPS)).session_id == name
    assert address.canonical


def test_ids_too_long_for_a_subject_stay_distinct_and_can_be_named_by_their_short_form():
    one, other = (Address.of("t", "界" * 3000 + end) for end in "ab")
    assert one != other
    assert len(one.subject(STEPS)) < 2000
    assert Address.of("t", one.session_id) == one


@pytest.mark.parametrize("token", ["%41", "%2e", "é", "*", "%FF", "x" * 600])
def test_a_second_spelling_is_not_canonical(token):
    assert not Address("default", token).canonical


@pytest.mark.parametrize(("tenant", "session"), [("", "s"), ("t", ""), ("t" * 200, "s")])
def test_an_unusable_name_is_refused(tenant, session):
    with pytest.raises(ConfigError):
        Address.of(tenant, session)
