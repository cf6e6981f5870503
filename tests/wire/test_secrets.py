import pytest

from memcoach import ConfigError
from memcoach.wire.messages import Call, Step
from memcoach.wire.scrub import scrub
from memcoach.wire.secrets import Masker

# Made up, and put together here so that no scanner takes this file for a leak.
BODY = "Ab3dEf6hIj9lMn2pQr5tUv8xYz1bCd4fGh7j"
BEGIN, END = (f"-----{edge} RSA PRIVATE KEY-----" for edge in ("BEGIN", "END"))
mask = Masker().mask


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        (f"key sk-ant-api03-{BODY} ok", "key [masked] ok"),
        (f"sk-proj-{BODY}", "[masked]"),
        (f"ghp_{BODY}", "[masked]"),
        (f"github_pat_{BODY}", "[masked]"),
        (f"sk_live_{BODY}", "[masked]"),
        ("AKIA" + "ABCDEFGH23456789", "[masked]"),
        ("xoxb-" + "1234567890-abcdef", "[masked]"),
        (f"eyJ{BODY}.eyJ{BODY}.{BODY}", "[masked]"),
        ("postgres://app:p@ss:w0rd@db:5432/x", "postgres://app:[masked]@db:5432/x"),
        ("redis://:hunter@cache", "redis://:[masked]@cache"),
        (f"-H 'Authorization: Bearer {BODY}'", "-H 'Authorization: Bearer [masked]'"),
        ("Authorization: Basic dXNlcjpwYXNz", "Authorization: Basic [masked]"),
        ("export DB_PASSWORD=swordfish; run", "export DB_PASSWORD=[masked]; run"),
        (f"aws_secret_access_key = {BODY}", "aws_secret_access_key = [masked]"),
        ('{"api_key": "swordfish"}', '{"api_key": "[masked]"}'),
        ("mysql --password=swordfish db", "mysql --password=[masked] db"),
        (f"a\n{BEGIN}\n{BODY}\n{BODY}==\n{END}\nb", "a\n[masked]\nb"),
        (f"a\n{BEGIN}\n{BODY}\n{BODY}", "a\n[masked]"),
    ],
    ids=range(18),
)
def test_a_secret_is_masked_and_masking_again_changes_nothing(text, masked):
    assert mask(text) == masked
    assert mask(masked) == masked


@pytest.mark.parametrize(
    "text",
    [
        "token = next_token()",
        "token = tokens[0]",
        "max_tokens=100000000",
        "PASSWORD=$DB_PASSWORD",
        "Password: required",
        "the bearer of bad news",
        "https://example.org:8080/@someone",
        "task-0123456789abcdef0123456789",
        "commit 3f2a9c0d1e4b5a6978c0d1e2f3a4b5c6d7e8f901",
    ],
)
def test_code_and_prose_are_left_alone(text):
    assert mask(text) == text


def test_fields_named_as_secrets_are_masked_but_not_cursors():
    arguments = {"login": [{"password": "cat"}], "page_token": "p2"}
    (call,) = scrub(Step(calls=(Call("t", arguments),)), Masker())[0].calls
    assert call.arguments == {"login": [{"password": "[masked]"}], "page_token": "p2"}


@pytest.mark.parametrize("padding", range(7_900, 8_000, 13))
def test_a_cut_does_not_expose_part_of_a_secret(padding):
    text = "." * padding + f"{BEGIN}\n{BODY * 40}\n{END}" + "." * 100_000
    assert BODY[:8] not in scrub(Step(observation=text), Masker())[0].observation


def test_users_add_patterns():
    masker = Masker([r"ACME-\d+", r"pin (?P<secret>\d{4})"])
    assert masker.mask("ACME-42, pin 1234") == "[masked], pin [masked]"
    with pytest.raises(ConfigError, match=r"'\('"):
        Masker(["("])
