import json

import pytest

from memcoach import ConfigError
from memcoach.cli.check_settings import check_settings
from tests.rig.commands import run

SETTINGS = """
tokens_file = "tokens.txt"
[tenants.acme]
model = "anthropic:claude-opus-5-5"
provider_keys = { anthropic = "file:key.txt" }
tenant_budget = 50
"""
TOKEN = "acme:agent:a-token-of-16-characters"


@pytest.fixture
def file(tmp_path):
    (tmp_path / "tokens.txt").write_text(f"\ufeff# {TOKEN}-revoked\r\n\r\n{TOKEN}\r\n", "utf-8")
    (tmp_path / "key.txt").write_text("\ufeffa-key\r\n", "utf-8")
    (tmp_path / "settings.toml").write_text(SETTINGS)
    return tmp_path / "settings.toml"


def test_it_gives_each_tenants_coach(file, capsys):
    check_settings(file, json=True)
    others, acme = map(json.loads, capsys.readouterr().out.splitlines())
    assert (others["tenant"], others["policy"], others["tokens"]) == (None, "rules", 0)
    assert (acme["policy"], acme["tenant_budget"], acme["tokens"]) == ("fleet", 50, 1)


@pytest.mark.parametrize("name", ["key.txt", "tokens.txt"])
def test_secrets_are_read_unless_it_is_told_not_to(file, name):
    file.with_name(name).unlink()
    check_settings(file, secrets=False)
    with pytest.raises(ConfigError, match=name):
        check_settings(file)


@pytest.mark.parametrize(
    ("model", "said"), [("claude", "not a model name"), ("openai:mine", "needs a price")]
)
def test_a_model_is_checked_without_its_key(file, model, said):
    file.write_text(SETTINGS.replace("anthropic:claude-opus-5-5", model))
    with pytest.raises(ConfigError, match=rf"\[tenants.acme\].*{said}"):
        check_settings(file, secrets=False)


def test_an_empty_file_does_not_pass(file):
    file.write_text("")
    with pytest.raises(ConfigError, match="is empty"):
        check_settings(file)


def test_a_bad_token_is_placed_and_not_shown(file):
    file.with_name("tokens.txt").write_text(f"{TOKEN}\nacme:admin:another-long-token")
    said = run("check-settings", "--tokens", file.with_name("tokens.txt"), status=2).stderr
    assert "Entry 2 of" in said
    assert "another-long-token" not in said
