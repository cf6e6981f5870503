"""Opens a client for a standalone Redis, a Sentinel group or a Cluster, as the URL says."""

from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from redis.asyncio import Redis, RedisCluster, Sentinel
from redis.asyncio.connection import parse_url
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from memcoach.client.connection import public_url
from memcoach.errors import ConfigError

Client = Redis | RedisCluster

_TIMEOUTS: dict[str, Any] = {"socket_timeout": 5, "socket_connect_timeout": 2}
_FORMS = (
    "Write redis://HOST:PORT, redis+cluster://HOST:PORT or"
    " redis+sentinel://HOST:PORT,HOST:PORT/SERVICE, with rediss for TLS."
)


def open_client(url: str) -> Client:
    scheme, _, rest = url.partition("://")
    base, _, topology = scheme.partition("+")
    # One retry covers a pooled connection that died while idle. Every script can run twice.
    options: dict[str, Any] = _TIMEOUTS | {"retry": Retry(NoBackoff(), 1)}
    try:
        if topology == "sentinel":
            return _sentinel(base, rest, options)
        if topology == "cluster":
            return RedisCluster.from_url(f"{base}://{rest}", **options)
        return Redis.from_url(url, **options)
    except (ValueError, TypeError) as error:
        raise ConfigError(f"{public_url(url)!r} is not a Redis URL ({error}). {_FORMS}") from None


def open_node(url: str, host: str, port: int) -> Redis:
    """One server of those that the URL stands for, with its login and its TLS."""
    scheme, _, rest = url.partition("://")
    parts = urlsplit(f"//{rest}")
    login, at, _ = parts.netloc.rpartition("@")
    query = urlencode([pair for pair in parse_qsl(parts.query) if pair[0] != "sentinel_password"])
    base, place = scheme.partition("+")[0], f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    node: Redis = Redis.from_url(f"{base}://{login}{at}{place}?{query}", **_TIMEOUTS)
    return node


def _sentinel(base: str, rest: str, options: dict[str, Any]) -> Redis:
    parts = urlsplit(f"{base}://{rest}")
    login, at, hosts = parts.netloc.rpartition("@")
    service, _, database = parts.path.strip("/").partition("/")
    if not service:
        raise ValueError("it names no service")
    sentinels = [urlsplit(f"//{host}") for host in hosts.split(",")]
    master: dict[str, Any] = dict(parse_url(f"{base}://{login}{at}master/{database}?{parts.query}"))
    master.pop("host")
    if master.pop("connection_class", None):
        master["ssl"] = True
    own = {key: value for key, value in master.items() if key.startswith("ssl")}
    if password := master.pop("sentinel_password", None):
        own["password"] = password
    group = Sentinel(
        [(node.hostname or "", node.port or 26379) for node in sentinels],
        sentinel_kwargs={"socket_timeout": 1, "retry": Retry(NoBackoff(), 0), **own},
    )
    client: Redis = group.master_for(service, **options, **master)
    return client
