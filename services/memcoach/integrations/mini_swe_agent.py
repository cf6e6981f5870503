"""Coaches a mini-swe-agent agent, from code or from the `mini` command."""

import os
import secrets
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from memcoach.client.sync import SyncSession, connect_sync
from memcoach.errors import MemcoachError, missing_extra
from memcoach.integrations._conversation.holds import hold
from memcoach.integrations._conversation.options import check_vet
from memcoach.integrations._conversation.requests import Request
from memcoach.integrations._conversation.runs import Json, tool_result, tool_use
from memcoach.integrations._conversation.tracker import Tracker
from memcoach.integrations._conversation.vets import ReplyVet
from memcoach.trajectories.run import joined
from memcoach.trajectories.steps import content_text
from memcoach.wire.messages import Step, Tool
from memcoach.wire.subjects import DEFAULT_TENANT

try:
    from minisweagent.agents.default import DefaultAgent
    from minisweagent.agents.interactive import InteractiveAgent, console
    from minisweagent.exceptions import Submitted
except ModuleNotFoundError as error:
    raise missing_extra("mini-swe-agent", "Coaching mini-swe-agent") from error

__all__ = ["CoachedAgent", "wrap"]

A = TypeVar("A", bound=DefaultAgent)

_BASH = Tool("bash", "Execute a bash command")
_REJECTED = "(a reply that held no valid command)"


def wrap(
    agent: A,
    session: SyncSession,
    *,
    wait: float | None = 0,
    hold: bool = True,
    vet: float | None = None,
) -> A:
    """Wraps the agent's model and environment, and returns the agent.

    Before each model call it waits up to `wait` seconds for the coach. With `hold`, a command that
    the coach warns of is held back once, and a consequential one first waits up to `vet` seconds
    for the coach to read it.
    """
    check_vet(vet, hold=hold)
    tracker = _Tracker.of(session, "mini-swe-agent")
    tracker.require_sync()
    agent.model = model = _Model(agent.model, tracker, agent, wait, vet)
    agent.env = _Environment(agent.env, tracker, model, hold)
    return agent


class _Options(Struct, forbid_unknown_fields=True):
    url: str | None = None
    tenant: str = DEFAULT_TENANT
    session: str | None = None
    wait: float = 0
    hold: bool = True
    vet: float | None = None


class CoachedAgent(InteractiveAgent):
    """For `mini --agent-class`. Each run opens a session, with the options in `agent.memcoach`."""

    def __init__(self, *args: Any, memcoach: object = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)  # type: ignore[no-untyped-call]
        try:
            self._options = msgspec.convert(memcoach or {}, _Options, strict=False)
        except msgspec.ValidationError as error:
            known = ", ".join(_Options.__struct_fields__)
            raise SystemExit(f"agent.memcoach: {error}. It takes {known}.") from None

    def run(self, task: str = "", **kwargs: Any) -> Json:
        options = self._options
        url = options.url or os.environ.get("MEMCOACH_NATS_URL") or None
        name = options.session or f"mini-{secrets.token_hex(4)}"
        with ExitStack() as stack:
            try:
                check_vet(options.vet, hold=options.hold)
                coach = stack.enter_context(connect_sync(url, tenant=options.tenant))
                session = stack.enter_context(coach.session(name))
            except MemcoachError as error:
                raise SystemExit(f"memcoach: {error}") from None
            stack.callback(session.finish, wait=options.wait)
            console.print(f"memcoach session: {name}", markup=False)
            wrap(self, session, wait=options.wait, hold=options.hold, vet=options.vet)
            return super().run(task, **kwargs)


class _Tracker(Tracker):
    def refine(self, step: Step) -> Step:
        """mini-swe-agent rejects a reply with no command. The message after such a reply is its
        error text, and not the user's words."""
        if step.calls or not step.agent:
            return step
        return Step(agent=step.agent, observation=step.user, failed=True)


class _Wrapper:
    def __init__(self, inner: Any, tracker: Tracker) -> None:
        # Wrapping an agent again, for another session, replaces the earlier wrapper.
        self._inner: Any = inner._inner if isinstance(inner, _Wrapper) else inner
        self._tracker = tracker

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__dict__.get("_inner"), name)


class _Model(_Wrapper):
    def __init__(
        self,
        inner: Any,
        tracker: Tracker,
        agent: DefaultAgent,
        wait: float | None,
        vet: float | None,
    ) -> None:
        super().__init__(inner, tracker)
        self._agent, self._wait, self._vet = agent, wait, vet
        self.proposed: Sequence[Json] = ()

    def query(self, messages: list[Json], **kwargs: Any) -> Any:
        """A reminder joins the agent's own messages, so it is printed and saved with the rest."""
        history = (chat for message in messages for chat in _chat(message))
        plan = self._tracker.request(Request(history, tools=[_BASH]), self._wait)
        for placed in plan.reminders:
            reminder = {"role": "user", "content": placed.text, "extra": {"memcoach": True}}
            self._agent.add_messages(reminder)
            if messages is not self._agent.messages:
                messages = [*messages, reminder]
        reply = self._inner.query(messages, **kwargs)
        self.proposed = reply.get("extra", {}).get("actions", ())
        self._tracker.reply(_chat(reply))
        ReplyVet(self._tracker, plan, self._vet, holdable={_BASH.name}, can_ask_again=False).run()
        return reply


class _Environment(_Wrapper):
    def __init__(self, inner: Any, tracker: Tracker, model: _Model, hold: bool) -> None:
        super().__init__(inner, tracker)
        self._model, self._hold = model, hold

    def execute(self, action: Json, *args: Any, **kwargs: Any) -> Any:
        """The user has confirmed the command by now. One that the user typed is never held."""
        if not any(action is proposed for proposed in self._model.proposed):
            return self._inner.execute(action, *args, **kwargs)
        tracker, call_id = self._tracker, action.get("tool_call_id")
        if warning := self._warning(action):
            output = {"output": warning, "returncode": -1, "exception_info": ""}
        else:
            try:
                output = self._inner.execute(action, *args, **kwargs)
            except Submitted as end:
                tracker.result(_result(call_id, end.messages[0]["content"], {"returncode": 0}))
                raise
        with tracker.guard():
            tracker.result(_result(call_id, output["output"], output))
        return output

    def _warning(self, action: Json) -> str | None:
        with self._tracker.guard():
            if self._hold:
                return hold(self._tracker.session, "bash", {"command": action["command"]})
        return None


def _chat(message: Json) -> Iterator[Json]:
    """Converts a message through its `extra` field, which is the same in every model class,
    whatever the API and the observation template."""
    extra = message.get("extra", {})
    if "raw_output" in extra:
        call_id = message.get("tool_call_id") or message.get("call_id")
        yield _result(call_id, extra["raw_output"], extra)
    elif "actions" in extra and message.get("role") != "user":
        texts = [item for item in message.get("output", ()) if item.get("type") == "message"]
        text = joined(*(content_text(item.get("content")) for item in texts or [message]))
        uses = [
            tool_use(action.get("tool_call_id"), "bash", {"command": action["command"]})
            for action in extra["actions"]
        ]
        yield {"role": "assistant", "content": [text, *uses]}
    else:
        # For a reply that it could not parse, mini-swe-agent keeps only its own error message.
        if extra.get("interrupt_type") == "FormatError":
            yield {"role": "assistant", "content": extra.get("model_response") or _REJECTED}
        yield {"role": message.get("role"), "content": message.get("content")}


def _result(call_id: str | None, output: Any, details: Json) -> Json:
    error = details.get("exception_info")
    content = joined(output, f"error: {error}" if error else "")
    return {**tool_result(call_id, content, failed=True), "is_error": details["returncode"] != 0}
