"""The time and the memory that the proxy adds: `python -m loadtest.proxy [latency|memory]`."""

import asyncio
import itertools
import json
import random
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import aiohttp
import psutil
import uvloop

from loadtest import rig
from memcoach.cli.processes import HOST
from memcoach.server.hosting.http import allow_many_connections
from tests.rig.environment import isolate
from tests.rig.servers import Deployment, ModelProxy, free_port

# A request's size, the bytes that each step adds, and the sessions and steps to measure.
_SIZES = {"10 KB": (10_000, 100, 20, 10), "1 MB": (1_000_000, 4_000, 8, 25)}
# The time that an agent's tools take. The proxy and the worker read the last step in it.
_PAUSE = 0.03
_STREAMS, _STREAM_BYTES, _WAVES, _WAVE_SECONDS = 1_000, 200_000, 4, 10
_TOOLS = [{"name": "bash", "input_schema": {"type": "object"}}]
_TASK: dict[str, Any] = {"role": "user", "content": "Fix the build."}
_sessions = (f"load-{number}" for number in itertools.count())


def _round(number: int, result: str, command: str = "") -> list[dict[str, Any]]:
    arguments = {"command": command or f"cat part_{number}.py"}
    call = {"type": "tool_use", "id": f"toolu_{number}", "name": "bash", "input": arguments}
    answer = {"type": "tool_result", "tool_use_id": call["id"], "content": result}
    return [{"role": "assistant", "content": [call]}, {"role": "user", "content": [answer]}]


def _source(size: int) -> str:
    lines = (f'    total_{random.randrange(999)} = add(rows, "price")\n' for _ in range(size // 38))
    return "".join(lines)


def _encoded(messages: list[dict[str, Any]]) -> bytes:
    body = {"model": "m", "stream": True, "tools": _TOOLS, "messages": messages}
    return json.dumps(body, separators=(",", ":")).encode()


def _requests(size: int, step_bytes: int) -> Iterator[bytes]:
    """A session's requests. The first is just under `size`, and the next four fail alike, so that
    the later ones carry a reminder."""
    messages = [_TASK]
    rounds = max(size // (len(json.dumps(_round(0, _source(step_bytes))))) - 10, 0)
    for number in range(rounds):
        messages += _round(number, _source(step_bytes))
    for number in itertools.count(rounds):
        yield _encoded(messages)
        fails = number < rounds + 4
        messages += _round(number, *(("error: stale", "make") if fails else (_source(step_bytes),)))


async def _first_byte(
    http: aiohttp.ClientSession, url: str, session: str, body: bytes
) -> tuple[float, bool]:
    """The seconds until the reply's first byte, and whether the model got more than was sent."""
    await asyncio.sleep(_PAUSE)
    began = time.perf_counter()
    async with http.post(url, data=body, headers={"x-memcoach-session": session}) as response:
        await response.content.readany()
        seconds = time.perf_counter() - began
        await response.read()
    return seconds, int(response.headers["x-bytes-read"]) > len(body)


async def latency(http: aiohttp.ClientSession, model: str, bare: str, proxies: list[str]) -> None:
    """Each request goes every way, in a random order."""
    ways = {"direct": [model], "bare": [bare], "one replica": proxies[:1], "two in turn": proxies}
    for label, (size, step_bytes, sessions, steps) in _SIZES.items():
        times: dict[str, list[float]] = defaultdict(list)
        sizes, reminded = [], 0
        for session in itertools.islice(_sessions, sessions):
            for number, body in enumerate(itertools.islice(_requests(size, step_bytes), 5 + steps)):
                for way, urls in random.sample(list(ways.items()), len(ways)):
                    url = f"{urls[number % len(urls)]}/v1/messages"
                    seconds, grew = await _first_byte(http, url, f"{session} {way}", body)
                    if number >= 5:
                        times[way].append(seconds)
                        reminded += grew and way == "one replica"
                    elif (number, way) == (0, "one replica"):
                        times["first request"].append(seconds)
                sizes += [len(body)] * (number >= 5)
        direct = statistics.median(times.pop("direct"))
        added = {way: statistics.median(seconds) - direct for way, seconds in times.items()}
        print(
            f"{label} (median {statistics.median(sizes):,.0f} bytes, {len(sizes)} requests;"
            f" {reminded} carried a reminder)"
        )
        for way, seconds in sorted(added.items(), key=lambda item: item[1]):
            print(
                f"  {way}: adds {seconds * 1000:.2f} ms, {seconds / added['bare']:.1f} times bare"
            )


async def memory(http: aiohttp.ClientSession, proxy: ModelProxy) -> None:
    """Each wave opens its streams in new sessions, so all that is remembered would add up."""
    process, room = psutil.Process(proxy.pid), asyncio.Semaphore(8)
    messages = [_TASK, *_round(0, _source(_STREAM_BYTES))]
    body = _encoded(messages)

    async def open_stream(session: str) -> aiohttp.ClientResponse:
        headers = {"x-memcoach-session": session, "x-endless": "yes"}
        async with room:
            return await http.post(f"{proxy.url}/v1/messages", data=body, headers=headers)

    print(f"{_STREAMS} streams, requests of {len(body):,} bytes")
    print(f"  before: {process.memory_info().rss / 2**20:.0f} MiB")
    for wave in range(1, _WAVES + 1):
        streams = await asyncio.gather(*map(open_stream, itertools.islice(_sessions, _STREAMS)))
        await asyncio.sleep(_WAVE_SECONDS)
        assert not any(stream.closed for stream in streams)
        print(f"  wave {wave}: {process.memory_info().rss / 2**20:.0f} MiB")
        for stream in streams:
            stream.close()
    for line in proxy.get("/metrics").splitlines():
        if line.startswith("memcoach_proxy_requests"):
            print(f"  {line}")


async def main(parts: list[str]) -> None:
    print(rig.machine())
    with rig.private_lab() as lab:
        deployment, ports = Deployment(lab), (free_port(), free_port())
        model, bare = (f"http://{HOST}:{port}" for port in ports)
        rig.launch_module(lab, "loadtest.proxy_ends", ports[0])
        rig.launch_module(lab, "loadtest.proxy_ends", ports[1], model)
        deployment.add_workers()
        proxies = [deployment.add_proxy(MEMCOACH_PROXY_ANTHROPIC=model) for _ in range(2)]
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http:
            if "latency" in parts:
                await latency(http, model, bare, [proxy.url for proxy in proxies])
            if "memory" in parts:
                await memory(http, proxies[1].restart())


if __name__ == "__main__":
    isolate()
    random.seed(1)
    allow_many_connections()
    uvloop.run(main(sys.argv[1:] or ["latency", "memory"]))
