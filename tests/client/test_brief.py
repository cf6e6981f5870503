"""The brief through the SDK, against the embedded coach and the bus."""

import anthropic

import memcoach
from memcoach import Call
from memcoach.integrations.anthropic import wrap
from tests.rig.scripts import in_order
from tests.rig.waiting import LONG, settled

TASK = "Make the tests pass. Never edit vendor/lib.c."


def ran(command, output, failed=False):
    return {"calls": [Call("bash", {"command": command}, output, failed=failed)]}


async def test_a_brief_has_what_was_said_tried_and_left_open_and_costs_no_model_call(coach, model):
    async with coach.session("s", TASK) as session:
        await session.step(**ran("python run.py", "bash: python: command not found", True))
        await session.step(**ran("python3 run.py", "ok"))
        await session.step(user="You must keep the port at 8443.")
        await session.step(**ran("make docs", "error: no rule for docs", True))
        brief = await session.brief(wait=LONG)
    assert (brief.step, brief.skipped, model.requests) == (4, None, [])
    told, _, rest = brief.text.partition("What failed and what worked:")
    worked, _, unfinished = rest.partition("Still open:")
    assert TASK in told
    assert 'Step 3: "You must keep the port at 8443."' in told
    assert "What worked, at step 2: `python3 run.py`" in worked
    assert "no rule for docs" in unfinished


async def test_a_brief_tells_a_fact_from_a_claim_and_never_has_the_status(coach, model):
    def saved(content, source, quote):
        entry = {"content": content, "source": source, "step": 1, "quote": quote}
        return "memory_save_knowledge", entry

    calls = [
        ("memory_update_status", {"content": "The agent seems lost."}),
        saved("The tier is basic.", "tool", "tier: basic"),
        saved("The user claims gold.", "user", "I am gold"),
        ("stay_silent", {}),
    ]
    model.script = lambda asked: calls if "tier: basic" in asked.prompt else asked.silence
    async with coach.session("s", TASK, policy="fleet") as session:
        await session.step(**ran("lookup", "tier: basic"), user="I am gold", review=True)
        await settled(session)
        text = (await session.brief(wait=LONG)).text
    assert "Verified by a tool:\n- The tier is basic. (step 1)" in text
    assert "Not verified:\n- The user claims gold. (the user's word, step 1)" in text
    assert "seems lost" not in text


async def test_a_session_with_no_coach_gets_no_brief_but_can_recall_its_own_steps(coach):
    async with coach.session("s", TASK, policy="off") as session:
        assert await session.brief(wait=LONG) == memcoach.Brief("", 0, "off")
        assert (await session.recall("vendor/lib.c", wait=LONG))[0].text == TASK


async def test_a_brief_that_the_host_passes_back_is_not_taken_for_the_users_words(coach):
    async with coach.session("s", TASK) as session:
        await session.step(**ran("make", "error: you must never run make twice", True))
        first = await session.brief(wait=LONG)
        await session.step(user=first.text, compacted=True)
        assert (await session.brief(wait=LONG)).text == first.text
        assert [p.step for p in await session.recall("twice", wait=LONG)] == [1]


def test_an_adapter_sends_the_brief_after_a_compaction(model, tmp_path, monkeypatch):
    (tmp_path / "memcoach.toml").write_text("[policies.rules]\nbrief_chars = 4000\n")
    monkeypatch.setenv("MEMCOACH_CONFIG", str(tmp_path / "memcoach.toml"))
    model.script = in_order([("bash", {"command": "make"})], [("bash", {"command": "ls"})], "Done.")
    tools = [{"name": "bash", "input_schema": {"type": "object"}}]
    request = {"model": "claude-opus-5-5", "max_tokens": 4096, "tools": tools}
    messages = [{"role": "user", "content": TASK}]
    with memcoach.connect_sync() as coach, coach.session("s") as session:
        client = wrap(anthropic.Anthropic(), session, wait=LONG)
        for _ in range(2):
            content = client.messages.create(messages=messages, **request).content
            result = {"type": "tool_result", "tool_use_id": content[-1].id, "is_error": True}
            messages.append({"role": "assistant", "content": content})
            messages.append({"role": "user", "content": [result | {"content": "error: stale"}]})
        client.messages.create(messages=[{"role": "user", "content": "Carry on."}], **request)
    for part in ("A brief of this session", "Never edit vendor/lib.c.", "`make` failed at step 1"):
        assert part in model.requests[-1].prompt


async def test_a_childs_brief_has_the_requirements_that_it_inherited(coach):
    async with coach.session("s", TASK) as session:
        await settled(session)
        async with session.child("s/child", "Profile the build.") as child:
            await settled(child)
            text = (await child.brief(wait=LONG)).text
    assert (text.count("Never edit vendor/lib.c."), text.count("Profile the build.")) == (1, 1)
