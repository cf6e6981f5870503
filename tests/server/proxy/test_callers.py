"""Which session a request belongs to, by what known clients send."""

import json

import pytest

from memcoach.integrations._conversation.apis import MESSAGES
from memcoach.server.proxy.bodies import Body
from memcoach.server.proxy.callers import read_caller

CLAUDE, CODEX = {"x-claude-code-session-id": "s"}, {"session-id": "s", "thread-id": "s"}
AGENT = CLAUDE | {"x-claude-code-agent-id": "a"}
SUMMARY = "CRITICAL: Respond with TEXT ONLY."


def says(content):
    return {"messages": [{"role": "user", "content": content}]}


@pytest.mark.parametrize(
    ("headers", "fields", "session", "parent", "is_side_call"),
    [
        (AGENT | {"x-claude-code-parent-agent-id": "b"}, {}, "s.a", "s.b", False),
        (AGENT | {"x-memcoach-session": "own"}, {}, "own.a", "own", False),
        (CLAUDE | {"x-claude-code-request-class": "auxiliary"}, {}, "s", None, True),
        (CLAUDE, says(SUMMARY), "s", None, True),
        (CLAUDE, says([{"type": "tool_result", "content": SUMMARY}]), "s", None, False),
        ({}, {"metadata": {"user_id": '{"session_id": "s"}'}}, "s", None, False),
        ({}, {"metadata": {"user_id": "user_1_account__session_s"}}, "s", None, False),
        (CODEX | {"thread-id": "t", "x-codex-parent-thread-id": "s"}, {}, "s.t", "s", False),
        (CODEX | {"x-codex-turn-metadata": '{"request_kind": "compaction"}'}, {}, "s", None, True),
    ],
)
def test_a_known_clients_ids(headers, fields, session, parent, is_side_call):
    caller = read_caller("t", headers, Body(MESSAGES, json.dumps(says("Go.") | fields).encode()))
    found = caller.address.session_id, caller.surroundings.parent, caller.is_side_call
    assert found == (session, parent, is_side_call)


def test_a_users_id_or_a_cache_key_is_no_session():
    fields = says("Go.") | {"metadata": {"user_id": "u7"}, "user": "u7", "prompt_cache_key": "k"}
    assert read_caller("t", {}, Body(MESSAGES, json.dumps(fields).encode())) is None
