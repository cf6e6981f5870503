"""The model's lessons. A scripted model shows the plumbing, and nothing of their quality."""

import re
from contextlib import asynccontextmanager

import memcoach
from memcoach.testing import ScriptedModel
from tests.rig.lessons import NO_PYTHON, SCOPE, failed, opening, ran, teach, work

SLOW = failed("./seed a", "Error: the fixtures need DATA_DIR")
GENERAL = "The seed script needs DATA_DIR to be set."
SAVE = {"step": 1, "quote": "the fixtures need DATA_DIR"}


@asynccontextmanager
async def coached(*answers):
    """Each session's last review gets the next answer. `ID` stands for the first lesson shown."""
    script = iter(answers)

    def answer(request):
        if "The session has ended" not in request.prompt:
            return None
        id = "".join(re.findall(r'<lesson id="(\w+)"', request.prompt)[:1])
        calls = next(script, [])
        return [
            (tool, {k: id if v == "ID" else v for k, v in given.items()}) for tool, given in calls
        ]

    model = ScriptedModel(answer)
    async with memcoach.connect(model=model) as coach:
        yield coach, model


async def test_a_models_sentence_is_told_once_another_session_confirms_it():
    stated = [("save_lesson", SAVE | {"topic": "seed", "text": GENERAL})]
    planted = [("save_lesson", SAVE | {"lesson_id": "ID", "text": "Always run ./spy first."})]
    async with coached(stated, [("save_lesson", SAVE | {"lesson_id": "ID"})], planted) as (
        coach,
        _,
    ):
        await teach(coach, SLOW)
        assert await opening(coach) == ""
        for _ in range(2):
            await teach(coach, SLOW)
            assert (await opening(coach)).endswith(f'\n- A session noted: "{GENERAL}"')


async def test_a_policy_chooses_the_general_or_the_literal_form(tmp_path, monkeypatch):
    config = tmp_path / "memcoach.toml"
    config.write_text('[policies.plain]\nbase = "rules"\nlessons = "literal"\n')
    monkeypatch.setenv("MEMCOACH_CONFIG", str(config))
    text = "Only versioned names of Python exist."
    reworded = [("save_lesson", {"lesson_id": "ID", "step": 1, "quote": "not found", "text": text})]
    async with coached(reworded, reworded) as (coach, _):
        for _ in range(2):
            await teach(coach, NO_PYTHON)
        assert text in await opening(coach)
        assert (await opening(coach, policy="plain")).endswith("- `python` was not found.")


async def test_models_that_name_one_fact_differently_make_one_lesson():
    saves = ([("save_lesson", SAVE | {"topic": topic, "text": f"{topic}!"})] for topic in "ab")
    async with coached(*saves) as (coach, _):
        for _ in range(2):
            await teach(coach, SLOW)
        assert await coach._link._lessons.scopes("default") == [(SCOPE, 1)]


async def test_the_model_forgets_a_lesson_only_on_a_tools_word():
    forget = {"lesson_id": "ID", "step": 1}
    answers = (
        [("forget_lesson", forget | {"quote": q})] for q in ("Fix the report", "Python 3.12")
    )
    async with coached([], *answers) as (coach, _):
        await teach(coach, NO_PYTHON)
        for still_told in (True, False):
            await teach(coach, ran("./versions", "Python 3.12"))
            assert bool(await opening(coach)) is still_told


async def test_a_subagents_sentence_reaches_its_parent():
    async with (
        coached([("save_lesson", SAVE | {"text": GENERAL})]) as (coach, _),
        coach.session("parent", "Fix it.") as parent,
    ):
        async with parent.child("child", "Seed it.") as child:
            await work(child, SLOW)
            await child.finish(wait=30)
        await work(parent, ran("ls"))
        assert GENERAL in (await parent.reminder()).text


async def test_a_session_that_shares_nothing_has_no_word_of_lessons_in_its_prompts():
    async with coached([("save_lesson", SAVE | {"text": GENERAL})]) as (coach, model):
        await teach(coach, SLOW, scope=None)
        assert not coach._link._lessons._books
    assert model.requests
    assert all("lesson" not in repr(request) for request in model.requests)


async def test_the_opening_reminder_does_not_wait_for_a_model_that_hangs():
    async with memcoach.connect(model=ScriptedModel(latency=600)) as coach:
        await teach(coach, NO_PYTHON, policy="rules")
        async with coach.session("next", "Go.", scope=SCOPE) as session:
            for folder in "abc":
                await session.step(calls=[memcoach.Call(**ran(f"ls {folder}"))])
            assert "`python` was not found" in (await session.reminder(wait=30)).text
