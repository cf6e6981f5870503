"""The coach over HTTP. No request outlasts its wait by more than `_GRACE_SECONDS`."""

import json
import os
import threading
from collections.abc import Mapping
from contextlib import closing
from queue import Empty, SimpleQueue
from urllib.parse import quote, urlsplit

from memcoach.errors import ConfigError
from memcoach.integrations.claude_code.hooks import Agent, Json, NotStarted
from memcoach.wire import limits

URL_VARIABLE, TOKEN_VARIABLE = "MEMCOACH_GATEWAY_URL", "MEMCOACH_GATEWAY_TOKEN"
SCOPE_VARIABLE, LABELS_VARIABLE = "MEMCOACH_SCOPE", "MEMCOACH_LABELS"
LOCAL_URL = "http://127.0.0.1:8080"

_GRACE_SECONDS = 2.0
_CAUSES = {
    401: f"Check {TOKEN_VARIABLE}.",
    403: "With no tokens set, it serves its own machine only.",
    404: "Check its URL.",
    410: "The session was erased, and its id is barred.",
    429: "The token is over its rate limit.",
    503: "It is busy, or cannot reach the coach.",
}


class _NoSuchRoute(ConnectionError):
    pass


# Any other failure may pass, so its step is sent again later.
_ERRORS = {400: ValueError, 404: _NoSuchRoute, 410: ValueError, 413: ValueError, 422: ValueError}


class Gateway:
    def __init__(self, url: str, token: str = "", labelling: Json | None = None) -> None:
        """`labelling` goes into each session's start."""
        check_url(url)
        if not (token.isascii() and token.strip().isprintable()):
            raise ConfigError("The gateway's token must be one line of ASCII.")
        self._url, self._labelling = urlsplit(url), labelling or {}
        self._headers = {"Content-Type": "application/json"}
        if token:
            self._headers["Authorization"] = f"Bearer {token.strip()}"

    def start(self, agent: Agent, task: str, instructions: str) -> None:
        parent = agent.session if agent.subagent else None
        body = {"id": _id(agent), "parent": parent, "task": task, "instructions": instructions}
        self._post("", body | self._labelling)

    def step(self, agent: Agent, step: Json) -> None:
        self._post(_route(agent, "steps"), step, key=step.get("key"))

    def check(self, agent: Agent, tool: str, arguments: object) -> str | None:
        warning = self._post(_route(agent, "check"), {"tool": tool, "arguments": arguments})
        return _text(warning["warning"])

    def vet(self, agent: Agent, text: str, calls: list[Json], wait: float) -> str | None:
        try:
            vetted = self._post(
                _route(agent, "vet_reply"), {"text": text, "calls": calls}, wait=wait
            )
        except _NoSuchRoute:
            # A gateway of release 1 cannot vet.
            return next(filter(None, (self.check(agent, **call) for call in calls)), None)
        return _text(next(iter(vetted["warnings"]), None))

    def reminder(self, agent: Agent, wait: float) -> str | None:
        return _text(self._post(_route(agent, "reminder"), {}, wait=wait)["reminder"])

    def probe(self) -> None:
        """Raises unless the gateway is up and takes the token."""
        try:
            self.check(Agent("memcoach-hook-probe"), "probe", None)
        except NotStarted:
            return

    def _post(
        self, route: str, body: Json, *, wait: float | None = None, key: str | None = None
    ) -> Json:
        query = "" if wait is None else f"?wait={wait}"
        path = f"{self._url.path.rstrip('/')}/v1/sessions{route}{query}"
        headers = self._headers | ({"Idempotency-Key": quote(key)} if key else {})
        status, data = self._exchange(
            path, _encode_within_limit(body), headers, (wait or 0) + _GRACE_SECONDS
        )
        # A URL with a wrong path gets a 404 too.
        if status == 404 and b"no session" in data:
            raise NotStarted
        if status >= 300:
            # The response's body is left out: this error is logged, and the body may quote the
            # request or its token.
            cause = _CAUSES.get(status, "Its log may say why.")
            raise _ERRORS.get(status, ConnectionError)(f"The gateway answered {status}. {cause}")
        try:
            return dict(json.loads(data))
        except ValueError:
            raise ConnectionError("The answer is not the gateway's. Check its URL.") from None

    def _exchange(
        self, path: str, body: bytes, headers: dict[str, str], seconds: float
    ) -> tuple[int, bytes]:
        """Sends the request in a thread, as a socket's time-out covers neither a name look-up nor
        an answer that comes a byte at a time."""
        # This import is most of the hook's start-up time, and many events make no request.
        from http.client import HTTPConnection, HTTPException, HTTPSConnection

        connect = HTTPSConnection if self._url.scheme == "https" else HTTPConnection
        done: SimpleQueue[tuple[int, bytes] | Exception] = SimpleQueue()

        def exchange() -> None:
            try:
                with closing(connect(self._url.netloc, timeout=seconds)) as connection:
                    connection.request("POST", path, body, headers)
                    response = connection.getresponse()
                    done.put((response.status, response.read(limits.MESSAGE_BYTES)))
            except HTTPException as error:
                # The error's text is left out, as it is whatever the other side sent.
                done.put(ConnectionError(f"No HTTP answer came: {type(error).__name__}."))
            except Exception as error:  # Raised again below.
                done.put(error)

        threading.Thread(target=exchange, daemon=True).start()
        try:
            outcome = done.get(timeout=seconds)
        except Empty:
            raise TimeoutError(f"The gateway did not answer in {seconds:g} s.") from None
        if isinstance(outcome, Exception):
            raise outcome
        return outcome


def labelling(scope: str | None, labels: Mapping[str, object] | None) -> Json:
    """A start's scope and labels: those given, over those of the environment."""
    scope, listed = scope or os.environ.get(SCOPE_VARIABLE), os.environ.get(LABELS_VARIABLE, "")
    if not (scope or labels or listed):
        return {}
    # Most hooks have neither, and each import adds to every event's time.
    from memcoach.wire.session_labels import checked_labels, checked_scope, parse_labels

    inherited = parse_labels(filter(None, map(str.strip, listed.split(","))))
    merged = checked_labels(inherited | checked_labels(labels))
    return {"scope": checked_scope(scope), "labels": merged}


def check_url(url: str) -> None:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise ConfigError(f"The gateway's URL must look like {LOCAL_URL}.")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise ConfigError(
            f"The gateway's URL takes no credential or query. Put the token in {TOKEN_VARIABLE}."
        )


def _id(agent: Agent) -> str:
    return ".".join(filter(None, agent))


def _route(agent: Agent, action: str) -> str:
    return f"/{quote(_id(agent), safe='')}/{action}"


def _text(advice: Json | None) -> str | None:
    return str(advice["text"]) if advice else None


def _encode_within_limit(body: Json) -> bytes:
    """The gateway clips long texts itself, but refuses a body that is too big to read."""
    if len(calls := body.get("calls", ())) > limits.CALLS:
        cut = f"[… {len(calls) - limits.CALLS} more calls cut …]"
        body = body | {"calls": calls[: limits.CALLS], "observation": cut}
    data, limit = _encode(body), limits.TASK_CHARS
    while len(data) > limits.MESSAGE_BYTES and limit > limits.NAME_CHARS:
        data, limit = _encode(_clipped(body, limit)), limit // 2
    return data


def _clipped(body: Json, limit: int) -> object:
    """Secrets are masked first, as a cut through one would hide it from the gateway."""
    from memcoach.wire.secrets import Masker
    from memcoach.wire.text import as_json, as_text, clip

    mask = Masker().mask
    return as_json(body, lambda value: clip(mask(as_text(value)), limit))


def _encode(body: object) -> bytes:
    return json.dumps(body, ensure_ascii=False).encode(errors="replace")
