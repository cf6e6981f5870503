"""Vets the model's latest reply, and gets each objection to the agent.

Where a call passes through `hold`, the objection is its result. Otherwise the reply is taken back:
the host never gets it, the objection is placed in the request as a reminder would be, and the model
is asked again. So the history only grows, and thinking blocks and the prompt cache stay valid.
"""

import json
from collections.abc import Container, Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from memcoach.client.sync import SyncSession
from memcoach.client.values import Call, CallWarning
from memcoach.integrations._conversation.holds import keep_vetted
from memcoach.integrations._conversation.tracker import Plan, Tracker
from memcoach.integrations._conversation.waiting import in_own_thread
from memcoach.wire.labels import HELD_TOO, wrap_objection
from memcoach.wire.messages import Step
from memcoach.wire.text import clip

_QUOTED_CHARS = 2000


class _Proposed(NamedTuple):
    reply: Step
    wait: float
    take_back: bool

    @property
    def calls(self) -> list[Call]:
        return [Call(call.tool, call.arguments) for call in self.reply.calls]


class ReplyVet:
    """The vet of the reply that the tracker was last given, which answers the request of `plan`.

    `holdable` names the tools whose calls pass through `hold`, or is None if the application runs
    the tools and may or may not call it. `can_ask_again` says whether the host lets the adapter
    drop this reply and send the request again.
    """

    def __init__(
        self,
        tracker: Tracker,
        plan: Plan,
        seconds: float | None,
        *,
        holdable: Container[str] | None = None,
        can_ask_again: bool = True,
    ) -> None:
        self._tracker, self._plan, self._seconds = tracker, plan, seconds
        self._holdable, self._can_ask_again = holdable, can_ask_again

    def run(self) -> bool:
        """True if the reply was taken back. Then send the request again, as `plan` now has it."""
        with self._tracker.guard():
            if proposed := self._proposed():
                session, text = self._tracker.require_sync(), proposed.reply.agent
                warnings = session.vet_reply(text, proposed.calls, wait=proposed.wait)
                return self._settle(proposed, warnings)
        return False

    async def arun(self) -> bool:
        with self._tracker.guard():
            if proposed := self._proposed():
                session, given = self._tracker.session, (proposed.reply.agent, proposed.calls)
                if isinstance(session, SyncSession):
                    vet = partial(session.vet_reply, *given, wait=proposed.wait)
                    return self._settle(proposed, await in_own_thread(vet))
                return self._settle(proposed, await session.vet_reply(*given, wait=proposed.wait))
        return False

    def _proposed(self) -> _Proposed | None:
        tracker = self._tracker
        if not self._seconds or not (reply := tracker.proposed(self._plan)):
            return None
        # A call with a result was run by the model's server, and asking again would repeat it.
        calls = tuple(call for call in reply.calls if call.result is None)
        take_back = self._can_ask_again and calls == reply.calls and tracker.has_room(self._plan)
        if not take_back and self._holdable is not None:
            calls = tuple(call for call in calls if call.tool in self._holdable)
        if reply.calls and not calls and any(call.result is None for call in reply.calls):
            return None
        if not (calls or (take_back and not tracker.claim_was_held)):
            # No objection could be given now, so nothing waits, and one becomes a reminder.
            return _Proposed(replace(reply, calls=()), 0, take_back=False)
        return _Proposed(replace(reply, calls=calls), self._seconds, take_back)

    def _settle(self, proposed: _Proposed, warnings: Sequence[CallWarning]) -> bool:
        reply, by_call = proposed.reply, {warning.call: warning.text for warning in warnings}
        sure = {i for i, call in enumerate(reply.calls) if call.tool in (self._holdable or ())}
        if sure.issuperset(by_call) or not proposed.take_back:
            texts = [by_call.get(index, "") for index in range(len(reply.calls))]
            keep_vetted(self._tracker.session._handle, reply.calls, texts)
            return False
        held = tuple(
            replace(call, result=by_call.get(index, HELD_TOO), held=True)
            for index, call in enumerate(reply.calls)
        )
        reply = replace(reply, calls=held)
        self._tracker.take_back(self._plan, reply, self._objection(reply, by_call.get(None, "")))
        return True

    def _objection(self, reply: Step, to_text: str) -> str:
        """Quotes the reply, as the model will not see it again."""
        if not reply.calls:
            return wrap_objection(f"You wrote: {self._quoted(reply.agent)}\n{to_text}")
        return wrap_objection(
            "\n".join(
                f"You called {call.tool} with {self._quoted(call.arguments)}\n{call.result}"
                for call in reply.calls
            )
        )

    def _quoted(self, value: object) -> str:
        """Masked, because the session stores what is placed in a history."""
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        return clip(self._tracker.session._handle._masker.mask(text), _QUOTED_CHARS)
