"""What the proxy is measured between and against: `python -m loadtest.proxy_ends PORT [UPSTREAM]`.

With no upstream it is a model that answers at once. With one it is a bare pass-through, on the same
libraries as the proxy.
"""

import asyncio
import sys

import aiohttp
import uvloop
from aiohttp import web

from memcoach.cli.processes import HOST
from memcoach.server.hosting.http import allow_many_connections
from tests.rig.scripts import named_events

_BLOCK = {"type": "text", "text": ""}
_OPENING = named_events(
    [
        {"type": "message_start", "message": {"id": "msg", "role": "assistant", "content": []}},
        {"type": "content_block_start", "index": 0, "content_block": _BLOCK},
    ]
).encode()
_DELTA = {"type": "text_delta", "text": "word " * 200}
_PIECE = named_events([{"type": "content_block_delta", "index": 0, "delta": _DELTA}]).encode()


async def model(request: web.BaseRequest) -> web.StreamResponse:
    """With the header `x-endless`, it sends a kilobyte every half second until its client goes."""
    body = await request.content.read()
    headers = {"content-type": "text/event-stream", "x-bytes-read": str(len(body))}
    response = web.StreamResponse(headers=headers)
    await response.prepare(request)
    await response.write(_OPENING)
    while "x-endless" in request.headers:
        await response.write(_PIECE)
        await asyncio.sleep(0.5)
    return response


async def main(port: int, upstream: str | None) -> None:
    async def pass_through(request: web.BaseRequest) -> web.StreamResponse:
        headers = {name: value for name, value in request.headers.items() if name != "Host"}
        url, body = f"{upstream}{request.path_qs}", await request.content.read()
        async with client.request(request.method, url, headers=headers, data=body) as answer:
            response = web.StreamResponse(status=answer.status, headers=answer.headers)
            await response.prepare(request)
            async for chunk in answer.content.iter_any():
                await response.write(chunk)
            return response

    allow_many_connections()
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as client:
        server = web.Server(pass_through if upstream else model, handler_cancellation=True)
        runner = web.ServerRunner(server)
        await runner.setup()
        await web.TCPSite(runner, HOST, port, backlog=2048).start()
        print("ready", flush=True)
        await asyncio.Event().wait()


if __name__ == "__main__":
    uvloop.run(main(int(sys.argv[1]), next(iter(sys.argv[2:]), None)))
