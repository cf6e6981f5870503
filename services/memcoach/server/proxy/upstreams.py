"""Where a request goes, and with which headers. Only the settings name a host."""

import urllib.request
from collections.abc import AsyncIterator, Mapping
from typing import NamedTuple

import aiohttp
from aiohttp import web
from multidict import CIMultiDict
from yarl import URL

from memcoach.errors import ConfigError
from memcoach.integrations._conversation.apis import CHAT, MESSAGES, RESPONSES, Api
from memcoach.server.gateway.problems import HttpProblem
from memcoach.server.proxy.callers import PREFIX
from memcoach.settings import Settings

Content = bytes | AsyncIterator[bytes] | aiohttp.StreamReader | None

# These describe one connection, not the message.
_HOP_BY_HOP = frozenset({
    "connection", "keep-alive", "proxy-authenticate", "proxy-authorization", "proxy-connection",
    "te", "trailer", "transfer-encoding", "upgrade", "host", "expect",
})  # fmt: skip
_CONNECT_SECONDS = 10


class Route(NamedTuple):
    """`api` is set where the body holds a conversation. With `is_side_call`, no agent replies."""

    provider: str
    api: Api | None = None
    is_side_call: bool = False


# By how the path ends, as a gateway behind us may want a prefix of its own.
_ROUTES = {
    "/v1/messages": Route("anthropic", MESSAGES),
    "/v1/messages/count_tokens": Route("anthropic", MESSAGES, is_side_call=True),
    "/chat/completions": Route("openai", CHAT),
    "/responses": Route("openai", RESPONSES),
    "/responses/compact": Route("openai", RESPONSES, is_side_call=True),
    "/responses/input_tokens": Route("openai", RESPONSES, is_side_call=True),
}


class Upstreams:
    def __init__(self, settings: Settings) -> None:
        self.use(settings)
        self._http = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("accept", "accept-encoding", "content-type", "user-agent"),
            # How long a reply may take is for the client to say, by disconnecting.
            timeout=aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS),
            max_field_size=2**16,
        )

    def use(self, settings: Settings) -> None:
        self._bases = base_urls(settings)
        self._egress = {provider: _egress(base) for provider, base in self._bases.items()}

    async def aclose(self) -> None:
        await self._http.close()

    def route(self, request: web.BaseRequest) -> Route:
        """A request that is plainly for one provider never goes to the other, with its key."""
        if not request.path.startswith("/") or ".." in request.path.split("/"):
            raise HttpProblem(400, "A path must begin with / and have no .. in it.")
        ending = next(filter(request.path.endswith, _ROUTES), None)
        if ending and request.method == "POST":
            route = _ROUTES[ending]
        elif "anthropic-version" in request.headers or "x-api-key" in request.headers:
            route = Route("anthropic")
        else:
            route = Route("openai" if "openai" in self._bases else "anthropic")
        if route.provider not in self._bases:
            raise HttpProblem(404, f"The proxy was started without --{route.provider} URL.")
        return route

    async def send(
        self,
        request: web.BaseRequest,
        route: Route,
        headers: CIMultiDict[str],
        content: Content,
        *,
        to_read: bool = False,
    ) -> aiohttp.ClientResponse:
        """With `to_read`, the reply comes uncompressed."""
        base, path = self._bases[route.provider], request.rel_url.raw_path_qs
        # OpenAI's base URLs are usually written with the version, and Anthropic's without.
        if path.startswith("/v1/"):
            base = base.removesuffix("/v1")
        if isinstance(content, bytes):
            headers["Content-Length"] = str(len(content))
        if to_read:
            headers["Accept-Encoding"] = "identity"
        try:
            return await self._http.request(
                request.method,
                URL(base + path, encoded=True),
                headers=headers,
                data=content,
                allow_redirects=False,
                auto_decompress=to_read,
                proxy=self._egress[route.provider],
            )
        except (aiohttp.ClientError, TimeoutError) as error:
            raise no_answer(error) from None


def no_answer(error: Exception) -> HttpProblem:
    """Only the kind of error is named, as its text may hold the request's headers."""
    return HttpProblem(502, f"The upstream gave no whole answer: {type(error).__name__}.")


def passed_on(headers: Mapping[str, str]) -> CIMultiDict[str]:
    """The headers that go on, in either direction."""
    listed = {name.strip() for name in headers.get("connection", "").lower().split(",")}
    dropped = _HOP_BY_HOP | listed
    return CIMultiDict(
        (name, value)
        for name, value in headers.items()
        if (lower := name.lower()) not in dropped and not lower.startswith(PREFIX)
    )


def base_urls(settings: Settings) -> dict[str, str]:
    given = {"anthropic": settings.proxy_anthropic, "openai": settings.proxy_openai}
    if not any(given.values()):
        raise ConfigError(
            "Say where requests go, such as --anthropic https://api.anthropic.com or"
            " --openai https://api.openai.com. One is enough."
        )
    return {provider: _base_url(provider, url) for provider, url in given.items() if url}


def _base_url(provider: str, given: str) -> str:
    try:
        url = URL(given.strip())
        extras = url.user or url.password or url.query_string or url.fragment
        if url.scheme in ("http", "https") and url.host and not extras:
            return str(url).rstrip("/")
    except ValueError:
        pass
    raise ConfigError(f"--{provider} must be http(s)://HOST[:PORT][/PATH], with no login or query.")


def _egress(base: str) -> str | None:
    """What HTTPS_PROXY and NO_PROXY say. aiohttp would read them, and .netrc, for each request."""
    url = URL(base)
    if url.scheme != "https" or urllib.request.proxy_bypass(url.host or ""):
        return None
    return urllib.request.getproxies().get("https")
