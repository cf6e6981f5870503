"""Proxies on loopback, and agents that call their model through them."""

from contextlib import asynccontextmanager

from memcoach.cli.processes import HOST
from memcoach.server.proxy.service import running
from memcoach.settings import Settings
from memcoach.telemetry import metrics
from tests.integrations.clients import Messages
from tests.rig.model_server import Answer
from tests.rig.servers import Worker, free_port
from tests.rig.waiting import stored, until

TAG, HELD = "<memory-observation>", "Your last reply was held back"


class ProxyProcess(Worker):
    service = "proxy"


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
        step.calls[0].arguments["command"] if step.calls else step.agent or step.user
        for step in (numbered.step for numbered in (await until(reached)).tail)
    ]
