"""The loopback model rejects what the APIs reject. Tests of the hosts mean little otherwise."""

from functools import partial

import anthropic
import openai
import pytest

from tests.rig.environment import DUMMY_KEY
from tests.rig.messages_rules import CLEAR_AT_BETA
from tests.rig.model_server import Answer, ModelServer, by_turn

LOOK = Answer([("ls", {"path": "a"}), ("ls", {"path": "b"})], text="Looking.", thinking="Hm.")
NOTE = {"type": "text", "text": "A note."}
TASK = {"role": "user", "content": "List them."}
ONE_CALL = {"role": "system", "content": "A note.", "clear_at": "next_user_message"}


@pytest.fixture(scope="module")
def server():
    with ModelServer(by_turn(LOOK, LOOK, LOOK, "Done.")) as server:
        yield server


@pytest.fixture(scope="module")
def claude(server):
    with anthropic.Anthropic(base_url=server.url, api_key=DUMMY_KEY) as client:
        yield client


@pytest.fixture(scope="module")
def gpt(server):
    with openai.OpenAI(base_url=f"{server.url}/v1", api_key=DUMMY_KEY) as client:
        yield client


def ask(claude, messages, **options):
    with claude.messages.stream(model="m", max_tokens=9, messages=messages, **options) as stream:
        return stream.get_final_message()


def act(claude, messages, **options):
    blocks = [block.to_dict() for block in ask(claude, messages, **options).content]
    results = [{"type": "tool_result", "tool_use_id": b["id"], "content": "ok"} for b in blocks[2:]]
    messages += [{"role": "assistant", "content": blocks}, {"role": "user", "content": results}]


@pytest.fixture
def history(claude):
    messages = [dict(TASK)]
    for _ in range(3):
        act(claude, messages)
        messages[-1]["content"].append(dict(NOTE))
    return messages


@pytest.mark.parametrize(
    "edit",
    [
        lambda m: None,
        lambda m: m[2]["content"][-1].update(cache_control={"type": "ephemeral"}),
        lambda m: m[0].update(content=[{"type": "text", "text": TASK["content"]}]),
        lambda m: m[1]["content"].pop(0),
        lambda m: m[-1]["content"].pop(),
    ],
)
def test_a_history_that_only_grew_passes(claude, history, edit):
    edit(history)
    assert history[3]["content"][0]["thinking"] == "Hm."
    assert history[3]["content"][3]["input"] == {"path": "b"}
    assert ask(claude, history).content[1].text == "Done."


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (lambda m: m[2]["content"].pop(), "messages.3.content.0.*different conversation"),
        (lambda m: m[4]["content"].append(NOTE), "messages.5.content.0.*different conversation"),
        (lambda m: m[2]["content"][0].update(content="no"), "different conversation"),
        (lambda m: m[0].update(content="Another task."), "different conversation"),
        (lambda m: m[1]["content"][0].update(thinking="Forged."), "different conversation"),
        (lambda m: m[3]["content"].pop(0), "different conversation"),
        (lambda m: m[-1]["content"].reverse(), "must come first"),
        (lambda m: m[-1]["content"].pop(0), "very next message"),
        (lambda m: m.insert(-1, {"role": "system", "content": "x"}), "must follow a user turn"),
        (lambda m: m.append(ONE_CALL), "clear_at: Extra inputs"),
    ],
)
def test_an_edited_history_is_rejected(claude, history, edit, reason):
    edit(history)
    with pytest.raises(anthropic.BadRequestError, match=reason):
        ask(claude, history)


def test_thinking_is_bound_to_the_system_prompt_and_tools(claude, history):
    tool = {"name": "ls", "input_schema": {"type": "object"}}
    for change in ({"system": "New."}, {"tools": [tool]}):
        with pytest.raises(anthropic.BadRequestError, match="different conversation"):
            ask(claude, history, **change)


def test_a_system_message_is_seen_for_one_call_and_must_stay(server, claude):
    messages, beta = [TASK, ONE_CALL], {"anthropic-beta": CLEAR_AT_BETA}
    act(claude, messages, extra_headers=beta)
    act(claude, messages, extra_headers=beta)
    assert ["A note." in asked.prompt for asked in server.requests[-2:]] == [True, False]
    messages.remove(ONE_CALL)
    with pytest.raises(anthropic.BadRequestError, match="different conversation"):
        ask(claude, messages, extra_headers=beta)


def test_a_thread_continues_from_the_stored_history(server, claude):
    create = partial(
        claude.beta.messages.create, model="m", max_tokens=9, betas=["message-threads-2026-08-12"]
    )
    first = create(messages=[TASK], thread={"type": "create"})
    thread = {"type": "continue", "previous_message_id": first.id}
    with pytest.raises(anthropic.BadRequestError, match="very next message"):
        create(messages=[TASK], thread=thread)
    results = [{"type": "tool_result", "tool_use_id": block.id} for block in first.content[2:]]
    create(messages=[{"role": "user", "content": results}], thread=thread)
    assert len(server.requests[-1].messages) == 3


def test_chat_allows_nothing_between_calls_and_results(gpt):
    with gpt.chat.completions.stream(model="m", messages=[TASK]) as stream:
        said = stream.get_final_completion().choices[0].message
    assert (said.content, said.tool_calls[1].function.arguments) == ("Looking.", '{"path": "b"}')
    a, b = ({"role": "tool", "tool_call_id": c.id, "content": "ok"} for c in said.tool_calls)
    gpt.chat.completions.create(model="m", messages=[TASK, said.to_dict(), a, b, TASK])
    for rest in ([a, TASK, b], [a], [a, b, b]):
        with pytest.raises(openai.BadRequestError, match="'tool' message"):
            gpt.chat.completions.create(model="m", messages=[TASK, said.to_dict(), *rest])


def test_a_stored_response_continues_only_with_all_its_outputs(server, gpt):
    with gpt.responses.stream(model="m", input="List them.") as stream:
        text = "".join(e.delta for e in stream if e.type == "response.output_text.delta")
        first = stream.get_final_response()
    assert text == first.output_text == "Looking."
    outputs = [
        {"type": "function_call_output", "call_id": call.call_id, "output": "ok"}
        for call in first.output[2:]
    ]
    gpt.responses.create(model="m", previous_response_id=first.id, input=outputs)
    assert (server.requests[-1].turn, len(server.requests[-1].messages)) == (1, 7)
    for previous, given, reason in [
        (first.id, outputs[:1], "No tool output"),
        (first.id, [first.output[2].to_dict(), *outputs], "Duplicate"),
        (None, outputs, "No tool call"),
        (None, [first.output[0].to_dict(), TASK], "following item"),
        ("resp_none", outputs, "not found"),
    ]:
        with pytest.raises(openai.BadRequestError, match=reason):
            gpt.responses.create(model="m", previous_response_id=previous, input=given)
