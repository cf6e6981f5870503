"""All that a deployment's Redis and NATS hold, as JSON lines, and back again."""

import json
import re
import time
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import nats
from nats.js import api

from tests.rig.servers import Deployment

Json = dict[str, Any]

_HOUR = 3600
# Unix seconds, milliseconds or microseconds. An enrolment's `since` is left as it is, because the
# name of the session's row among the results is a hash of it.
_TIME = re.compile(r'(?<![\w.])(?<!"since\\":)\d{10}(?=(\d{3}){0,2}(?!\w))')
# The end of a key that counts by the hour or by the day.
_PERIOD = re.compile(r'(?<=:)\d{5,6}(?=")')


def write_lines(file: Path, values: Iterable[object]) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join(f"{json.dumps(value, separators=(',', ':'))}\n" for value in values))


def read_lines(file: Path) -> list[Any]:
    return [json.loads(line) for line in file.read_text().splitlines()]


class Dump:
    """Reads a dump as if it had been made a moment ago, so that nothing in it has expired."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._then, self._now = int((folder / "time.txt").read_text()), int(time.time()) - 1

    def read(self, name: str) -> list[Any]:
        text = _PERIOD.sub(self._period, _TIME.sub(self._time, (self.folder / name).read_text()))
        return [json.loads(line) for line in text.splitlines()]

    async def restore_streams(self, deployment: Deployment) -> str:
        """Each message gets its old position. Returns the time at which the consumer was made."""
        created = ""
        async with await nats.connect(deployment.url) as client:
            js = client.jetstream()
            for line in self.read("nats.jsonl"):
                if "stream" in line:
                    await client.request(
                        f"$JS.API.STREAM.CREATE.{line['stream']['name']}",
                        json.dumps(line["stream"]).encode(),
                    )
                elif "consumer" in line:
                    config = api.ConsumerConfig.from_response(line["consumer"])
                    created = str((await js.add_consumer(line["of"], config)).created)
                    puller = await js.pull_subscribe_bind(config.durable_name, line["of"])
                    for _ in range(line["acked"]):
                        await (await puller.fetch(timeout=30))[0].ack_sync(30)
                else:
                    data = json.dumps(line["data"], separators=(",", ":")).encode()
                    data = zlib.compress(data) if line["zlib"] else data
                    # What an erasure purged left a hole among the positions.
                    while (ack := await js.publish(line["subject"], data)).seq < line["seq"]:
                        await js.delete_msg(ack.stream, ack.seq)
        return created

    def restore_redis(self, deployment: Deployment, consumer: str) -> None:
        with deployment.redis.client() as client:
            # With another server's ids, a worker would rebuild Redis from the stream.
            ids = {"run": client.info("server")["run_id"], "consumer": consumer}
            for line in self.read("redis.jsonl"):
                key, value = line["key"], line["value"]
                match line["type"]:
                    case "hash":
                        client.hset(key, mapping=value | ids if key.endswith(":health") else value)
                    case "list":
                        client.rpush(key, *value)
                    case "zset":
                        client.zadd(key, value)
                    case "string":
                        client.set(key, value)
                client.expire(key, line["expiry"])

    def _time(self, found: re.Match[str]) -> str:
        is_time = abs(int(found[0]) - self._then) < _HOUR
        return str(int(found[0]) + self._now - self._then) if is_time else found[0]

    def _period(self, found: re.Match[str]) -> str:
        for length in (_HOUR, 24 * _HOUR):
            if (age := self._then // length - int(found[0])) in (0, 1):
                return str(self._now // length - age)
        return found[0]


async def save(deployment: Deployment, folder: Path) -> None:
    write_lines(folder / "redis.jsonl", _keys(deployment))
    write_lines(folder / "nats.jsonl", await _streams(deployment))
    (folder / "time.txt").write_text(f"{int(time.time())}\n")


def _keys(deployment: Deployment) -> Iterator[Json]:
    with deployment.redis.client() as client:
        readers: Json = {
            "hash": client.hgetall,
            "list": lambda key: client.lrange(key, 0, -1),
            "zset": lambda key: dict(client.zscan_iter(key, score_cast_func=int)),
            "string": client.get,
        }
        for key in sorted(client.scan_iter()):
            kind = str(client.type(key))
            yield {"key": key, "type": kind, "expiry": client.ttl(key), "value": readers[kind](key)}


async def _streams(deployment: Deployment) -> list[Json]:
    lines: list[Json] = []
    async with await nats.connect(deployment.url) as client:
        js = client.jetstream()
        for stream in await js.streams_info():
            name, positions = str(stream.config.name), [0]
            lines.append({"stream": stream.config.as_dict()})
            for _ in range(stream.state.messages):
                message = await js.get_msg(name, positions[-1] + 1, "memcoach.>", next=True)
                positions.append(message.seq or 0)
                raw = message.data or b""
                is_packed = not raw.startswith(b"{")
                data = json.loads(zlib.decompress(raw) if is_packed else raw)
                line = {"seq": message.seq, "subject": message.subject, "zlib": is_packed}
                lines.append(line | {"data": data})
            for consumer in await js.consumers_info(name):
                floor = consumer.ack_floor.stream_seq if consumer.ack_floor else 0
                acked = sum(position <= floor for position in positions[1:])
                lines.append({"consumer": consumer.config.as_dict(), "of": name, "acked": acked})
    return lines
