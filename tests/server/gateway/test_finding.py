"""Finding sessions among many, over HTTP and with the command."""

import json
import re

import anyio
import httpx2
import pytest

from memcoach.server.store.finding import labelled
from tests.rig.commands import lines, run
from tests.rig.fleet import send, shell, start
from tests.rig.waiting import forget, store_of

FAILS = shell("make", "error: stale index", failed=True)
WORKS = shell("make", "Built.")
LOOKS = [shell(f"cat {name}.py", f"import {name}") for name in "abc"]
HEALTHY = (
    LOOKS,
    [*LOOKS[:1], FAILS],
    [FAILS, FAILS, FAILS, WORKS],
    [FAILS, FAILS, FAILS, {"type": "end"}],
    [shell("grep -r x .", "", failed=True), *LOOKS[:1]],
)
STUCK = {f"run-{number}" for number in (3, 77, 250, 251, 494)}
FLEET = {
    (name := f"run-{number}"): [
        start(labels={"user": f"u{number % 50}", "team": "ab"[number % 2]}, scope=f"s{number % 3}"),
        *([FAILS] * 4 if name in STUCK else HEALTHY[number % len(HEALTHY)]),
    ]
    for number in range(496)
} | {
    "Billing-Refund-4711": [start(policy="off"), *LOOKS, *LOOKS],
    "ÉTÉ/Straße": [start()],
    "100%*": [start()],
    "a.b": [start()],
}


def token(who):
    return f"a-token-for-finding-{who.replace(':', '-')}"


@pytest.fixture(scope="module")
def gateway(shared):
    anyio.run(send, shared, "many", FLEET)
    callers = ("many:operator", "many:agent", "few:operator")
    gateway = shared.add_gateway(MEMCOACH_TOKENS=",".join(f"{c}:{token(c)}" for c in callers))
    yield gateway
    gateway.kill()


@pytest.fixture
def get(gateway):
    with httpx2.Client(base_url=gateway.url, timeout=40) as client:

        def get(query, who="many:operator", status=200, path="/v1/sessions"):
            headers = {"Authorization": f"Bearer {token(who)}"}
            response = client.get(f"{path}?{query}", headers=headers)
            assert response.status_code == status, response.text
            return response.json()

        yield get


def ids(page):
    return [row["session"] for row in page["sessions"]]


def all_pages(get, query):
    page = get(query)
    rows = page["sessions"]
    while "next" in page:
        page = get(f"{query}&cursor={page['next']}")
        rows += page["sessions"]
    return rows


def test_trouble_is_exactly_the_five_among_500_that_fail_again_and_again(get):
    page = get("trouble=true")
    assert (len(FLEET), set(ids(page)), page.get("next")) == (500, STUCK, None)
    assert page["sessions"][0]["trouble"] == {
        "kind": "failing",
        "text": "The same error came at steps 1, 2, 3 and 4: error: stale index",
        "step": 4,
    }


@pytest.mark.parametrize("order", ["desc", "asc"])
@pytest.mark.parametrize("sort", ["active", "steps", "reminders", "cost"])
def test_pages_give_each_session_once_and_in_order(get, sort, order):
    rows = all_pages(get, f"sort={sort}&order={order}&limit=170")
    assert sorted(row["session"] for row in rows) == sorted(FLEET)
    if sort != "active":
        figures = [row[sort] for row in rows]
        assert figures == sorted(figures, reverse=order == "desc")


@pytest.mark.parametrize(
    ("query", "matches"),
    [
        ("label=user%3Du7", lambda row: row["labels"].get("user") == "u7"),
        ("label=user%3Du7&label=team%3Da", lambda row: False),
        ("label=team%3Da&scope=s1", lambda r: (r["labels"].get("team"), r["scope"]) == ("a", "s1")),
        ("policy=off", lambda row: row["policy"] == "off"),
        ("state=finished&q=RUN-1", lambda r: r["state"] == "finished" and "n-1" in r["session"]),
        ("state=open&scope=s2", lambda row: (row["state"], row["scope"]) == ("open", "s2")),
    ],
)
def test_a_filter_gives_what_the_whole_list_has(get, query, matches):
    for sort in ("sort=active", "sort=steps&order=asc"):
        expected = [row["session"] for row in get(f"{sort}&limit=1000")["sessions"] if matches(row)]
        assert [row["session"] for row in all_pages(get, f"{query}&{sort}&limit=7")] == expected


@pytest.mark.parametrize(
    ("search", "found"),
    [
        ("refund", ["Billing-Refund-4711"]),
        ("été/STRASSE", ["ÉTÉ/Straße"]),
        ("%25", ["100%*"]),
        ("*", ["100%*"]),
        (".", ["a.b"]),
        ("2e", []),
        ("many", []),
    ],
)
def test_a_search_takes_any_case_and_no_character_is_special(get, search, found):
    assert ids(get(f"q={search}")) == found


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("label=user", "KEY=VALUE"),
        ("cursor=nonsense", "not one that a page gave"),
        ("cursor=é", "not one that a page gave"),
        ("sort=size", "sort"),
    ],
)
def test_a_bad_query_is_refused_with_its_cause(get, query, cause):
    assert cause in get(query, status=400)["detail"]


def test_no_other_tenant_and_no_agent_finds_a_session_or_reads_its_steps(get):
    cursor = get("limit=1")["next"]
    for query in ("trouble=true", "label=user%3Du7", "q=run", "sort=steps", f"cursor={cursor}"):
        assert not set(ids(get(f"{query}&tenant=many", "few:operator"))) & set(FLEET)
        get(query, "many:agent", 403)
    assert len(get("", path="/v1/sessions/run-3/steps")["steps"]) == 4
    get("tenant=many", "few:operator", 404, "/v1/sessions/run-3/steps")
    get("", "many:agent", 403, "/v1/sessions/run-3/steps")


async def test_the_list_follows_a_session_as_it_changes_and_is_erased(get, shared, model):
    def listed(query):
        return ids(get(query, "few:operator"))

    model.script = lambda _: 400
    await send(shared, "few", {"s": [start(labels={"user": "u7"}), *[FAILS] * 3]})
    await send(shared, "few", {"t": [start(policy="fleet"), {"type": "step", "review": True}]})
    assert listed("trouble=true&sort=steps") == ["s", "t"]
    assert listed("degraded=any") == listed("degraded=model_error") == ["t"]
    assert listed("degraded=busy") == []
    await send(shared, "few", {"s": [WORKS], "t": [*LOOKS, *LOOKS[:2]]}, writer="later")
    assert (listed("trouble=true"), listed("sort=steps")) == (["t"], ["t", "s"])

    await forget(shared, "s", "few")
    await send(shared, "few", {"s": [start(labels={"user": "u8"})]}, writer="anew")
    async with store_of(shared) as store:
        assert await labelled(store, "few", {"user": "u7"}, or_gone=True) == []
        assert await labelled(store, "few", {"user": "u8"}) == [("few", "s")]


def test_the_command_filters_pages_and_says_what_the_trouble_is(gateway, shared):
    flags = ("sessions", "--tenant", "many", "--redis-url", shared.redis.url, "--trouble")
    first = run(*flags, "--limit", 3)
    assert first.stdout.count(": The same error came at steps 1, 2, 3 and 4") == 3
    rest = lines(*flags, "--cursor", re.search(r"--cursor (\S+)", first.stderr)[1])
    assert {*re.findall(r"run-\d+", first.stdout), *(row["session"] for row in rest)} == STUCK


async def test_an_ordinary_step_writes_no_tag(shared, tenant):
    await send(shared, tenant, {"s": [start(labels={"user": "u7"})]})
    with shared.redis.client() as client, client.monitor() as monitor:
        await send(shared, tenant, {"s": LOOKS}, writer="later")
        client.echo("the end")
        seen = iter(lambda: monitor.next_command()["command"], "ECHO the end")
        commands = [command for command in seen if tenant in command]
    assert commands
    assert not re.search(":tag:|:order:", json.dumps(commands))
