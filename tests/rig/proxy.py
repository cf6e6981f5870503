"""A TCP relay on loopback that can be cut, as a network can."""

import asyncio
from contextlib import suppress

from memcoach.cli.processes import HOST
from tests.rig.servers import free_port


class Proxy:
    def __init__(self, target: int) -> None:
        self.port, self.target = free_port(), target
        self._passing = asyncio.Event()
        self._passing.set()
        self._writers: set[asyncio.StreamWriter] = set()

    async def start(self) -> asyncio.Server:
        return await asyncio.start_server(self._relay, HOST, self.port)

    async def cut(self, seconds: float) -> None:
        """Bytes vanish and nobody is told. When it heals, the old connections are reset."""
        self._passing.clear()
        try:
            await asyncio.sleep(seconds)
        finally:
            self.reset()
            self._passing.set()

    def reset(self) -> None:
        for writer in list(self._writers):
            writer.transport.abort()

    async def _relay(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, asyncio.CancelledError):
            far_reader, far_writer = await asyncio.open_connection(HOST, self.target)
            await asyncio.gather(self._copy(reader, far_writer), self._copy(far_reader, writer))
        writer.close()

    async def _copy(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._writers.add(writer)
        with suppress(OSError):
            # uvloop raises RuntimeError at a write to a connection that was reset.
            while (data := await reader.read(65_536)) and not writer.is_closing():
                if self._passing.is_set():
                    writer.write(data)
                    await writer.drain()
        self._writers.discard(writer)
        writer.close()
