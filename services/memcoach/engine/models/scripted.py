"""A model that answers from a script. It shows plumbing, never the quality of coaching."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import anyio

from memcoach.core.chat import Reply, Request, ToolCall, Usage
from memcoach.engine.models.base import ModelError

Answer = Sequence[tuple[str, Mapping[str, Any]]] | Exception

CHARS_A_TOKEN = 4


class ScriptedModel:
    """Give it to `memcoach.connect(model=…)`.

    `script` holds one answer for each model call, or is a function from a request to its answer.
    An answer is a list of `(tool, arguments)` pairs, or an exception for a model that is down.
    When a list runs out, or a function returns None, the model stays silent. `requests` keeps
    what it was asked; each has `.system`, `.prompt` and `.purpose`.
    """

    name = "scripted"

    def __init__(
        self,
        script: Iterable[Answer] | Callable[[Request], Answer | None] = (),
        *,
        latency: float = 0.0,
    ) -> None:
        if callable(script):
            self._answer = script
        else:
            answers = iter(script)
            self._answer = lambda _: next(answers, None)
        self._latency = latency
        self.requests: list[Request] = []

    async def complete(self, request: Request) -> Reply:
        self.requests.append(request)
        await anyio.sleep(self._latency)
        answer = self._answer(request)
        if isinstance(answer, Exception):
            raise ModelError("model_error", str(answer))
        if answer is None:
            answer = [] if request.purpose == "edit" else [("stay_silent", {})]
        read = len(request.system) + len(request.prompt)
        usage = Usage(read // CHARS_A_TOKEN, len(str(answer)) // CHARS_A_TOKEN + 1)
        return Reply(tuple(ToolCall(name, dict(values)) for name, values in answer), (usage,))

    async def aclose(self) -> None:
        pass
