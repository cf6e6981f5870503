"""Proxies on the bus: what the session is told, and what outlasts a replica or an outage."""

import json
import signal
from functools import partial

import anthropic
import httpx2
import pytest

from memcoach.telemetry import metrics
from tests.integrations.clients import Chat, Messages, Stored
from tests.rig.environment import DUMMY_KEY
from tests.rig.model_server import Answer, by_turn, in_order
from tests.rig.servers import ModelProxy
from tests.rig.waiting import LONG, answered, forget, stored, until
from tests.server.proxy.proxies import (
    HELD,
    counted,
    proxy_to,
    runs,
    seen,
    story,
    turn,
)

pytestmark = pytest.mark.anyio

STUCK = ["make", "make", "ls", "id", "who", "pwd"]
TITLE = {"model": "m", "max_tokens": 1, "messages": [{"role": "user", "content": "A title?"}]}


def thinking_blocks(model):
    return [json.dumps(asked.messages).count('"signature"') for asked in model.requests]


def cache_reads(model):
    return sum(asked.billed.read for asked in model.requests)


async def test_thirty_steps_through_two_replicas_in_turn_with_one_killed(
    model, client_of, shared, lab, name
):
    commands = [f"make {n // 10}" if n % 10 < 3 else f"touch {n}" for n in range(30)]
    model.script = by_turn(*map(runs, commands), "Done.")
    direct = Messages(client_of(Messages, model.url, None), "stream")
    direct.messages[0]["content"] += " Mind the details." * 200
    agent = Messages(client_of(Messages, model.url, name), "stream")
    agent.messages = [dict(direct.messages[0])]
    await direct.run()
    direct_reads = cache_reads(model)
    model.requests.clear()
    model.cache.clear()

    variables = {"MEMCOACH_PROXY_ANTHROPIC": model.url}
    doomed = lab.launch(ModelProxy(lab.folder, shared.variables | variables))
    async with proxy_to(model.url, shared.url) as other:
        doomed.wait()
        for number in range(31):
            if number == 16:
                doomed.kill()
            said = await turn(agent, doomed.url if number % 2 and number < 16 else other)
            # A model is slower than the rules, so a verdict is there before the next request.
            await story(shared, name, number)
    assert (said, model.rejected, thinking_blocks(model)) == ("Done.", [], list(range(31)))
    assert seen(model) == sorted(seen(model))
    assert seen(model)[15] >= 1
    assert cache_reads(model) >= 0.95 * direct_reads > 0
    print(f"Cache reads: {cache_reads(model) / direct_reads:.0%} of a direct run's")
    assert await story(shared, name, 31) == [*commands, "Done."]
    assert DUMMY_KEY not in doomed.log.read_text() + str(await stored(shared, name))


@pytest.mark.parametrize("kind", [Messages, Chat, Stored])
async def test_a_warning_stays_in_its_place_on_the_next_replica(
    model, client_of, shared, name, kind
):
    model.script = in_order(runs("make"), runs("make"), runs("ls"), runs("id"), "Ended.")
    async with (
        proxy_to(model.url, shared.url, proxy_vet=LONG) as one,
        proxy_to(model.url, shared.url, proxy_vet=LONG) as other,
    ):
        agent = kind(client_of(kind, one, name))
        said = [await turn(agent, url) for url in (one, other, one, other)]
    assert (said[-1], seen(model, HELD)) == ("Ended.", [0, 0, 1, 1, 1])


async def test_a_retry_is_no_new_step_on_either_replica(model, client_of, shared, name):
    model.script = by_turn(*map(runs, STUCK[:3]), "Done.")
    async with (
        proxy_to(model.url, shared.url, proxy_wait=LONG) as one,
        proxy_to(model.url, shared.url, proxy_wait=LONG) as other,
    ):
        agent = Messages(client_of(Messages, one, name))
        for _ in range(4):
            for url in (one, one, other):
                await client_of(Messages, url, name).messages.create(**agent.arguments())
            await turn(agent, one)
    assert seen(model) == [0] * 8 + [1] * 8
    assert await story(shared, name, 4) == [*STUCK[:3], "Done."]


@pytest.mark.parametrize("replica", [0, 1])
async def test_side_calls_and_unnamed_subagents_leave_the_session_alone(
    model, client_of, shared, name, replica
):
    model.script = by_turn(*map(runs, STUCK[:4]), "Done.")
    async with (
        proxy_to(model.url, shared.url, proxy_wait=LONG) as one,
        proxy_to(model.url, shared.url, proxy_wait=LONG) as other,
    ):
        agent, aside = (
            Chat(client_of(Chat, one, name)),
            client_of(Chat, (one, other)[replica], name),
        )
        title = [{"role": "user", "content": "Write a title. Never run ls."}]
        said = None
        while not said:
            await aside.chat.completions.create(model="gpt", messages=title)
            said = await turn(agent, one)
            await aside.chat.completions.create(model="gpt", messages=[*agent.messages, *title])
            helper = Chat(aside)
            helper.messages = [{"role": "system", "content": "You search."}, *title]
            await helper.run(turns=2)
    assert seen(model)[1::5] == [0, 0, 1, 1, 1]
    assert seen(model)[2::5] == [0, 0, 1, 1, 1]
    assert not any(seen(model)[::5] + seen(model)[3::5] + seen(model)[4::5])
    assert (await story(shared, name, 4))[:4] == STUCK[:4]
    detail = await stored(shared, name)
    assert (detail.start.task, "title" in str(detail)) == ("Build it.", False)


async def test_headers_give_the_tenant_the_scope_the_labels_the_parent_and_the_score(
    model, client_of, http, shared, tenant
):
    model.script, token = by_turn(runs("ls"), "Done."), "token-0123456789abcdef"
    given = {"token": token, "scope": "acme/billing", "labels": "user=u7, team=a%2Cb"}
    async with proxy_to(model.url, shared.url, tokens=f"{tenant}:agent:{token}") as url:
        await Messages(client_of(Messages, url, "run", **given)).run()
        await Messages(client_of(Messages, url, "helper", token=token, parent="run")).run()

    async def finished():
        detail = await stored(shared, "run", tenant)
        return detail if detail and detail.state.finished and detail.children else None

    # At another replica, from a client that hangs up as soon as it has its answer.
    async with proxy_to(model.url, shared.url, tokens=f"{tenant}:agent:{token}") as url:
        for session in ("never begun", "run"):
            ours = {"token": token, "session": session, "score": "0.5"}
            headers = {f"x-memcoach-{name}": value for name, value in ours.items()}
            await http.get(f"{url}/v1/models", headers=headers | {"connection": "close"})
        detail = await until(finished)
    assert (detail.start.scope, detail.start.labels) == (
        "acme/billing",
        {"user": "u7", "team": "a,b"},
    )
    assert (detail.state.score, detail.children) == (0.5, ["helper"])
    assert await story(shared, "run", 2, tenant) == ["ls", "Done."]
    assert await stored(shared, "never begun", tenant) is None


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"labels": "user"}, "KEY=VALUE"),
        ({"score": "nan"}, "a number"),
        ({"parent": "a"}, "another"),
    ],
)
async def test_a_malformed_header_is_named_and_the_request_goes_through(
    model, client_of, given, cause
):
    model.script, before = by_turn("Done."), counted("bad_header")
    async with proxy_to(model.url) as url:
        agent = Messages(client_of(Messages, url, "a", **given))
        response = await agent.resource().with_raw_response.create(**agent.arguments())
    assert cause in response.headers["x-memcoach-error"]
    assert counted("bad_header") == before + 1


async def test_a_conversation_that_was_dropped_for_room_carries_on(model, client_of, monkeypatch):
    monkeypatch.setattr("memcoach.server.proxy.conversations.MOST_BYTES", 0)
    model.script = by_turn(*map(runs, STUCK[:3]), "Done.")
    async with proxy_to(model.url, proxy_wait=LONG) as url:
        agent = Messages(client_of(Messages, url, "run"))
        await agent.run(turns=3)
        await until(lambda: not metrics.proxy_conversations._values[()])
        assert await agent.run() == "Done."
    assert seen(model) == [0, 0, 1, 1]


async def test_a_coach_that_is_only_slow_costs_no_thinking(
    model, client_of, shared, name, monkeypatch
):
    model.script = by_turn(*map(runs, STUCK[:3]), "Done.")
    async with (
        proxy_to(model.url, shared.url, proxy_wait=LONG) as one,
        proxy_to(model.url, shared.url) as other,
    ):
        agent = Messages(client_of(Messages, one, name))
        await agent.run(turns=3)
        monkeypatch.setattr("memcoach.client.session.OPEN_SECONDS", 0)
        assert await turn(agent, other) == "Done."
    assert (seen(model), thinking_blocks(model)) == ([0, 0, 1, 1], [0, 1, 2, 3])
    model.rejected.clear()


async def test_with_no_wait_steps_are_reported_while_earlier_ones_are_unanswered(
    model, client_of, own
):
    model.script = by_turn(*map(runs, STUCK), "Done.")
    (worker,), proxy = own.add_workers(), own.add_proxy(MEMCOACH_PROXY_ANTHROPIC=model.url)
    agent = Messages(client_of(Messages, proxy.url, "s"))
    await agent.run(turns=1)
    await answered(own, "s", 0)
    worker.send(signal.SIGSTOP)
    await agent.run(turns=3)
    worker.send(signal.SIGCONT)
    assert await story(own, "s", 3) == STUCK[:3]


async def test_a_retry_that_a_cut_off_replica_answered_does_not_end_the_conversation(
    model, client_of, nowhere
):
    model.script = in_order(*map(runs, STUCK[:3]), Answer(status=529), runs("id"), "Done.")
    async with (
        proxy_to(model.url, proxy_wait=LONG) as one,
        proxy_to(model.url, nowhere) as cut_off,
    ):
        agent = Messages(client_of(Messages, one, "run"))
        with pytest.raises(anthropic.APIStatusError):
            await agent.run()
        await turn(agent, cut_off)
        assert await turn(agent, one) == "Done."
    model.rejected.clear()


async def test_a_refusal_that_no_reminder_explains_is_the_clients_to_see(model, client_of):
    model.script = by_turn(*map(runs, STUCK))
    async with proxy_to(model.url, proxy_wait=LONG) as url:
        agent = Messages(client_of(Messages, url, "run"), "stream")
        await agent.run(turns=3)
        with pytest.raises(anthropic.BadRequestError, match="signature"):
            await agent.resource().create(**agent.arguments() | {"system": "Edited."})
    assert len(model.rejected) == 1
    model.rejected.clear()


async def test_a_side_call_elsewhere_during_a_held_reply_loses_no_warning(
    model, client_of, shared, name
):
    answers = in_order(runs("make"), runs("make"), runs("ls"), "Ended.")

    async def script(asked):
        if asked.tools and len(model.requests) == 2:
            # The script runs on the model's own loop, so it needs a client of its own.
            async with httpx2.AsyncClient() as http:
                aside = agent.client.with_options(base_url=other, http_client=http)
                await aside.messages.create(**TITLE)
        return answers(asked) if asked.tools else "A title."

    model.script = script
    async with (
        proxy_to(model.url, shared.url, proxy_vet=LONG) as one,
        proxy_to(model.url, shared.url, proxy_vet=LONG) as other,
    ):
        agent = Messages(client_of(Messages, one, name))
        await agent.run(turns=2)
        assert await turn(agent, other) == "Ended."
    assert seen(model, HELD) == [0, 0, 0, 1, 1]


async def test_an_erased_id_can_be_used_for_a_new_run(model, client_of, shared, name):
    model.script = by_turn(*map(runs, STUCK), "Done.")
    async with proxy_to(model.url, shared.url, proxy_wait=LONG) as url:
        agent = Messages(client_of(Messages, url, name))
        await agent.run(turns=2)
        await forget(shared, name)
        await agent.run(turns=2)
        assert await stored(shared, name) is None
        await Messages(client_of(Messages, url, name)).run(turns=3)
    assert await story(shared, name, 2) == STUCK[:2]


async def test_in_each_outage_no_request_fails_and_the_session_catches_up(
    model, client_of, own, no_flush
):
    """One test, so that the outages share their servers."""
    (worker,) = own.add_workers()
    model.script = by_turn(*map(runs, STUCK), "Done.")
    async with (
        proxy_to(model.url, own.url, proxy_wait=1) as one,
        proxy_to(model.url, own.url, proxy_wait=1) as other,
    ):
        outages = {"nats": own.nats, "redis": own.redis, "worker": worker}
        for session, server in outages.items():
            model.requests.clear()
            agent = Messages(client_of(Messages, one, session))
            await agent.run(turns=3)
            await story(own, session, 2)
            server.kill()
            before = counted("coach_down")
            # The replica that placed the reminder still knows it. The other does not.
            for url in (one, other, other):
                await turn(agent, url)
            assert counted("coach_down") >= before + 2
            server.restart()
            probe = client_of(Messages, other, f"{session} probe")
            await until(partial(reaches_the_coach, probe, counted("coached")))
            assert await turn(agent, other) == "Done."
            model.requests[:] = [asked for asked in model.requests if asked.tools]
            assert seen(model) == [0, 0, 1, 1, 0, 0, 1]
            assert thinking_blocks(model) == [0, 1, 2, 3, 0, 1, 0]
            assert (await story(own, session, 6))[:6] == STUCK
    assert all("signature" in reason for reason in model.rejected)
    model.rejected.clear()


async def reaches_the_coach(client, before):
    await client.messages.create(**TITLE)
    return counted("coached") > before
