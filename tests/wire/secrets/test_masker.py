import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memcoach import ConfigError
from memcoach.wire.messages import Call, Step
from memcoach.wire.scrub import scrub
from memcoach.wire.secrets import MASK, Masker
from tests.wire.secrets.samples import BEGIN, BODY, END, ORDINARY, SECRETS, clear, masked

mask = Masker().mask
PASSWORD = "Tr0ub4" + "dor-9x"
UNESCAPED = [sample for sample in SECRETS if "\\" not in sample]


@pytest.mark.parametrize("sample", SECRETS, ids=map(masked, SECRETS))
def test_a_secret_is_masked_and_the_text_around_it_stays(sample):
    assert mask(clear(sample)) == masked(sample)
    assert mask(masked(sample)) == masked(sample)


@pytest.mark.parametrize("text", ORDINARY)
def test_code_and_prose_are_left_alone(text):
    assert mask(text) == text
    assert mask(json.dumps({"output": text})) == json.dumps({"output": text})


@pytest.mark.parametrize(
    "write",
    [
        json.dumps,
        lambda text: json.dumps({"result": json.dumps({"output": f"a\n{text}\nb"})}),
        lambda text: f"\x1b[1;32m{text}\x1b[0m\r\n",
        lambda text: f"10%\r{text}".replace("\n", "\r\n"),
    ],
    ids=["JSON", "JSON in JSON", "in colour", "with carriage returns"],
)
def test_how_a_text_is_written_does_not_change_what_is_masked(write):
    for sample in UNESCAPED:
        assert mask(write(clear(sample))) == write(masked(sample))


@given(st.sampled_from([s for s in UNESCAPED if "\x1b" not in s]), st.data())
def test_a_colour_code_at_any_place_hides_no_secret(sample, data):
    text, code = clear(sample), "\x1b[01;31m"
    at = data.draw(st.integers(0, len(text)))
    assert mask(text[:at] + code + text[at:]).replace(code, "") == masked(sample)


_pieces = st.sampled_from(sorted({p for s in SECRETS + ORDINARY for p in clear(s).split(" ")}))


@settings(max_examples=300)
@given(
    st.lists(_pieces | st.sampled_from([*" \n\"'=:,\\", MASK]), max_size=12),
    st.sampled_from(["", " "]),
)
def test_masking_twice_is_masking_once(pieces, gap):
    once = mask(gap.join(pieces))
    assert mask(once) == once


@pytest.mark.parametrize("form", ["token={}", 'token: "{}"', 'tokens: ["{}"]', "<token>{}</token>"])
def test_a_long_secret_is_masked_to_its_end(form):
    assert mask(form.format(BODY * 300)) == form.format(MASK)


def test_json_with_a_masked_number_is_still_json():
    text = json.dumps({"password": 12345678, "passwords": [123456, 654321], "port": 5432})
    assert json.loads(mask(text)) == {"password": MASK, "passwords": [MASK, MASK], "port": 5432}


def sent_arguments(arguments):
    return scrub(Step(calls=(Call("t", arguments),)), Masker())[0].calls[0].arguments


@pytest.mark.parametrize(
    "sample",
    [
        '{"login": [{"password": "⟦cat⟧"}], "token": "⟦abcdef⟧"}',
        '{"passphrase": "⟦this is not a message.⟧", "api_keys": ["⟦one⟧", "⟦two⟧"]}',
        '{"next_password": "⟦cat⟧", "page_access_token": "⟦cat⟧", "cursor_api_key": "⟦cat⟧"}',
        '{"env": [{"name": "DB_PASS", "value": "⟦cat⟧"}, {"name": "DB_HOST", "value": "db"}]}',
        '{"selector": "#password", "text": "⟦cat⟧"}',
        '{"element": "Password field", "text": "⟦cat⟧"}',
        '{"argv": ["/usr/bin/mysql", "-u", "shop", "-p⟦cat⟧", "shop"]}',
        '{"command": "redis-cli", "args": ["-p", "6379", "-a", "⟦cat⟧"]}',
        '{"argv": ["tool", "--password", "⟦cat⟧", "--token", "--port", "80"]}',
        '{"argv": ["curl", "-u", "ann:⟦cat⟧"], "auth": ["ann", "⟦cat⟧"]}',
        '{"headers": [["X-Api-Key", "⟦k3y-k3y-1⟧"]], "cookies": {"sid": "⟦s1d-s1d-1⟧", "a": "b"}}',
        '{"page_token": "p2", "nextPageToken": "CiAKGjBp", "cursor": "abc123def"}',
        '{"key": "Enter", "max_tokens": 4096, "password": "", "secret": true, "pin": 13}',
        '{"argv": ["ssh", "-p", "22"], "fields": ["password", "email"], "api_key": "$KEY"}',
    ],
)
def test_arguments_are_masked_by_their_place(sample):
    expected = json.loads(masked(sample))
    assert sent_arguments(json.loads(clear(sample))) == expected
    assert sent_arguments(expected) == expected


def test_numbers_in_arguments_are_masked():
    assert sent_arguments({"password": 123456, "pin": 4821}) == {"password": MASK, "pin": MASK}


def test_a_secret_found_in_a_step_is_masked_all_over_it_and_not_in_the_next():
    masker = Masker()
    step = Step(agent=f"I will try {PASSWORD}.", calls=(Call("login", {"password": PASSWORD}),))
    assert scrub(step, masker)[0].agent == f"I will try {MASK}."
    assert masker.mask(PASSWORD) == PASSWORD


def test_a_remembering_masker_keeps_secrets_but_not_words_or_numbers():
    masker = Masker().remembering()
    masker.mask(f"DB_PASS={PASSWORD} PGPASSWORD=postgres ADMIN_PASSWORD=12345678")
    assert masker.mask(f"{PASSWORD} postgres 12345678") == f"{MASK} postgres 12345678"


def test_masks_that_shorten_a_long_text_do_not_bring_a_split_secret_into_view():
    key = f"{BEGIN}\n{BODY * 200}\n{END}"
    for padding in range(4_730, 4_790, 5):
        text = f"{key}{'.' * padding} ghp_{BODY} " + "." * 100_000
        assert "ghp_A" not in scrub(Step(observation=text), Masker())[0].observation


@pytest.mark.parametrize("padding", range(7_900, 8_000, 13))
def test_a_cut_does_not_expose_part_of_a_secret(padding):
    text = "." * padding + f"{BEGIN}\n{BODY * 40}\n{END}" + "." * 100_000
    assert BODY[:8] not in scrub(Step(observation=text), Masker())[0].observation


def test_users_add_patterns():
    masker = Masker([r"ACME-\d+", r"pin (?P<secret>\d{4})"])
    assert masker.mask("ACME-42, pin 1234") == "[masked], pin [masked]"
    with pytest.raises(ConfigError, match=r"'\('"):
        Masker(["("])


def test_own_patterns_see_through_codes_and_leave_a_mask_alone():
    masker = Masker([r"\bACME-\d+", r"mask\w+"])
    assert masker.mask("\x1b[1mACME\x1b[0m-42") == f"\x1b[1m{MASK}"
