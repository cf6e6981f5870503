"""Proxies on loopback, upstreams for them, and agents that call their model through them."""

import asyncio
from contextlib import asynccontextmanager

from aiohttp import web

from memcoach.cli.processes import HOST
from memcoach.server.proxy.service import running
from memcoach.settings import Settings
from memcoach.telemetry import metrics
from tests.integrations.clients import Messages
from tests.rig.model_server import Answer
from tests.rig.servers import free_port
from tests.rig.waiting import stored, until

TAG, HELD = "<memory-observation>", "Your last reply was held back"
SESSION = {"x-memcoach-session": "run"}
BODY = (
    b'{"model": "m",\n "next_year": {"n": 1.10}, "messages": [{"role":"user","content":"\\u00e9"}]}'
)


@asynccontextmanager
async def proxy_to(upstream, bus=None, **settings):
    """Yields the URL of a proxy in this process. With no `bus`, its coach is embedded."""
    given = {"proxy_anthropic": upstream, "proxy_openai": f"{upstream}/v1"} | settings
    settings, port = Settings(**given, **({"nats_url": bus} if bus else {})), free_port()
    async with running(settings, HOST, port, embedded=not bus):
        yield f"http://{HOST}:{port}"


async def turn(agent, url):
    """One more request, through this proxy. Returns the agent's last words, if it has ended."""
    base = url if isinstance(agent, Messages) else f"{url}/v1"
    agent.client = agent.client.with_options(base_url=base)
    return await agent.run(turns=1)


def runs(command):
    return Answer([("bash", {"command": command})], thinking=f"I will run {command}.")


def seen(model, text=TAG):
    return [asked.prompt.count(text) for asked in model.requests]


def counted(outcome):
    return metrics.proxy_requests._values[outcome,]


async def story(deployment, session, steps, tenant="default"):
    """Once the session has this many steps: each one's command, or else its words."""

    async def reached():
        detail = await stored(deployment, session, tenant)
        return detail if detail and detail.state.answered >= steps else None

    return [
        step.calls[0].arguments.removeprefix("command: ") if step.calls else step.agent or step.user
        for step in (numbered.step for numbered in (await until(reached)).tail)
    ]


async def ok(_):
    return web.json_response({})


@asynccontextmanager
async def upstream(answer=ok):
    """Yields its URL, and a list of each request with its body."""
    got, port = [], free_port()

    async def handle(request):
        got.append((request, await request.content.read()))
        return await answer(request)

    server = web.Server(handle, auto_decompress=False, handler_cancellation=True)
    runner = web.ServerRunner(server, shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, HOST, port).start()
    try:
        yield f"http://{HOST}:{port}", got
    finally:
        await runner.cleanup()


class Trickle:
    """Sends one event, and the next only when told to."""

    def __init__(self, breaks=False):
        self.go, self.breaks, self.left = asyncio.Event(), breaks, False

    async def __call__(self, request):
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        await response.write(b"data: 1\n\n")
        try:
            await self.go.wait()
        except asyncio.CancelledError:
            self.left = True
            raise
        if self.breaks:
            request.transport.abort()
        else:
            await response.write(b"data: 2\n\n")
        return response


@asynccontextmanager
async def streaming(http, url):
    async with http.stream("POST", f"{url}/v1/messages", content=BODY, headers=SESSION) as response:
        chunks = response.aiter_raw()
        assert await anext(chunks) == b"data: 1\n\n"
        yield chunks
