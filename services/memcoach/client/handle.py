"""One open handle on a session: all that the SDK knows and decides locally. It does no I/O.

Safe to use from several threads. Messages go to `send` under the lock, and so in order.

Masking a step and reading it for errors take time, so `step` only copies it. `pump` does the rest,
once the agent is waiting for its model, or as soon as something depends on it.
"""

import logging
import secrets
import threading
from collections import deque
from collections.abc import Callable, Iterable
from contextvars import Context, copy_context

from msgspec.structs import replace

from memcoach.client.checker import Checker
from memcoach.client.values import CallWarning
from memcoach.client.vets import Proposal, Vets
from memcoach.core.calls.actions import action, declared_writes
from memcoach.core.calls.attempts import attempts
from memcoach.core.delivery import keep_placed, shown_through
from memcoach.core.recap import tally, write_recap
from memcoach.wire import limits
from memcoach.wire.messages import (
    Call,
    End,
    Mark,
    Problem,
    Recap,
    Receipt,
    Reminder,
    Sent,
    Start,
    Step,
    Verdict,
    Vetted,
)
from memcoach.wire.scrub import name, scrub, snapshot
from memcoach.wire.secrets import Masker
from memcoach.wire.subjects import Address
from memcoach.wire.text import as_json, as_text

log = logging.getLogger(__name__)

_SMALL_MESSAGE = 200


class Handle:
    def __init__(
        self,
        address: Address,
        masker: Masker,
        send: Callable[[Sent, int], None],
        *,
        warns: bool = True,
    ) -> None:
        """`warns` says whether `check` may warn before the first verdict has come."""
        self.address = address
        self.writer = secrets.token_hex(8)
        self.verdict: Verdict | None = None
        # Whether the coach has answered the query that this handle sent on opening.
        self.restored = False
        # Whether the coach's latest word was that it cannot answer.
        self.unavailable = False
        # Lets an adapter report its last step. It gets True at `finish`, and False at `close`.
        self.leaving: Callable[[bool], None] | None = None
        self._masker, self._send = masker.remembering(), send
        self._lock = threading.Lock()

        # Counters of this handle's messages: the last one sent, the last one that is owed a
        # verdict, and the last one that a verdict has covered.
        self._seq = self._awaited = self._covered = 0
        self._erased = False
        # The session's step numbers: the latest, and the last that the coach held on opening.
        self._number = self._backlog = 0
        # The counters of the latest agent steps, which tell how stale a reminder is.
        self._agent_steps: deque[int] = deque(maxlen=128)
        # The ids of reminders and warnings that the agent saw, until a message reports them.
        self._unreported: list[str] = []
        self._unsent: deque[tuple[Step, int, Context]] = deque()

        self._reminder: Reminder | None = None
        # Reminders made up to this step were shown already, here or by an earlier handle.
        self._shown_through = -1
        self.checker = Checker(self._unreported, warns=warns)
        self.vets = Vets(self.checker, self._masker, self._post_for_vets)
        self.has_task = False
        self.placed: dict[str, str] = {}

        self._step_count = self._call_count = 0
        self._errors: deque[str] = deque(maxlen=8)

    @property
    def answered(self) -> bool:
        """Whether a verdict covers all that this handle sent, and all that it found on opening."""
        through = self.verdict.through if self.verdict else -1
        if self._erased:
            return True
        return self._covered >= self._awaited and (self._awaited > 0 or through >= self._backlog)

    def start(self, start: Start) -> None:
        start, size = scrub(start, self._masker)
        with self._lock:
            self.checker.writes = declared_writes(start.tools) | self.checker.writes
            self.vets.note_start(start)
            if self.verdict is None or self.verdict.ingested == -1:
                self.checker.note_start(start)
            self.has_task |= bool(start.task)
            self._awaited = self._post(start, size)

    def step(self, step: Step) -> None:
        copied = snapshot(step)
        with self._lock:
            self._seq = self._awaited = self._seq + 1
            self._number += 1
            copied = replace(copied, writer=self.writer, seq=self._seq, shown=self._report())
            self._unsent.append((copied, self._number, copy_context()))
            if copied.acted:
                self._agent_steps.append(self._seq)
                self._step_count += 1
                self.checker.write_proposed = False
            if self.checker.has_relatives:
                # A relative's next check must know whether this step changed anything.
                self._pump()

    def pump(self) -> None:
        with self._lock:
            self._pump()

    def end(self, score: float | None) -> None:
        if self.leaving:
            self.leaving(True)
        with self._lock:
            self._post_receipt()
            self._awaited = self._post(End(score=score), _SMALL_MESSAGE)

    def close(self) -> None:
        if self.leaving:
            self.leaving(False)
        with self._lock:
            self._post_receipt()
            self.checker.leave()

    def stop_listening(self) -> None:
        """From here on, another handle may take the waiting reminder without this one knowing."""
        with self._lock:
            self._reminder, self.restored = None, False

    def become_copy(self) -> None:
        """Makes this a new writer, in a forked child. What is unsent or unshown is the parent's."""
        # The thread that held the old lock does not exist here.
        self._lock, self.writer = threading.Lock(), secrets.token_hex(8)
        self._seq = self._awaited = self._covered = 0
        for parents in (self._unsent, self._unreported, self._agent_steps):
            parents.clear()
        if self._reminder:
            self._shown_through = self._reminder.step
        self.leaving = None
        self.stop_listening()

    def take_reminder(self) -> Reminder | None:
        with self._lock:
            reminder, self._reminder = self._reminder, None
            if reminder is None:
                return None
            if sum(seq > self._covered for seq in self._agent_steps) > reminder.fresh_for:
                return None
            self._shown_through = reminder.step
            # The receipt goes at once, or a crash before the next step would show it again.
            self._post(Receipt(shown=(reminder.id,)), _SMALL_MESSAGE)
            self._unreported.append(reminder.id)
            return reminder

    def check(self, tool: str, arguments: object) -> CallWarning | None:
        plain = as_json(arguments)
        proposed = action(name(tool), plain, self.checker.writes)
        with self._lock:
            self._pump()
            return self.checker.check(proposed, plain)

    def propose(self, text: object, calls: Iterable[Call]) -> Proposal:
        """Checks each call of a reply, and decides whether the model must read it too."""
        said = "" if text is None else as_text(text)
        plain = [Call(name(call.tool), as_json(call.arguments)) for call in calls]
        with self._lock:
            self._pump()
            proposal = self.vets.propose(said, plain)
            if not proposal.vet:
                return proposal
            after = self._number if self.restored else None
            vet = replace(proposal.vet, writer=self.writer, seq=self._seq, after=after)
            return proposal._replace(vet=vet)

    def settle(self, proposal: Proposal, answer: Vetted) -> list[CallWarning]:
        with self._lock:
            # An operator may have muted the session while the vet was under way.
            if self.verdict and self.verdict.muted and (proposal.warnings or answer.objections):
                return []
            return self.vets.settle(proposal, answer)

    def mark(self, reminder_id: str, mark: Mark) -> None:
        with self._lock:
            self._post(Receipt(marks={reminder_id: mark}), _SMALL_MESSAGE)

    def place(self, at: str, text: str) -> None:
        """Records text put into the agent's history, for the handles that come after this one."""
        with self._lock:
            keep_placed(self.placed, {at: text})
            self._post(Receipt(placed={at: text}), _SMALL_MESSAGE + len(text))

    def prepare_child(self, child: "Handle") -> None:
        """Lets a child warn as this handle does until its first verdict, and hear of its writes."""
        with self._lock, child._lock:
            self._pump()
            is_new = child.verdict is None or child.verdict.through < 0
            child.checker.join(self.checker, is_new=is_new)
            child.vets.inherit(self.vets)

    def recap(self, degraded: str = "unreachable") -> Recap:
        """The coach's recap, or else what this handle saw for itself."""
        with self._lock:
            if self.answered and self.verdict and self.verdict.recap and not self._erased:
                return self.verdict.recap
            done = tally(self._step_count, self._call_count)
            unfinished = [
                f'Still failing: "{failure.error}"' for failure in self.checker.failures.values()
            ]
            return write_recap([done], list(self._errors), unfinished, degraded)

    def receive(self, answer: Verdict | Problem) -> None:
        with self._lock:
            if isinstance(answer, Problem):
                self._receive_problem(answer)
            elif self.verdict is None or answer.revision >= self.verdict.revision:
                self._receive_verdict(answer)
            elif answer.asked == self.writer:
                self.restored, self.checker.writes = True, answer.writes or self.checker.writes
            if isinstance(answer, Verdict) and answer.placed:
                self.placed = answer.placed | self.placed

    def _receive_problem(self, problem: Problem) -> None:
        if problem.code == "unavailable":
            self.unavailable = True
        elif problem.writer == self.writer:
            log.warning(
                "The coach refused a message of session %s: %r", self.address, problem.message
            )
            self._covered = max(self._covered, problem.seq)
            self._erased |= problem.code == "erased"

    def _receive_verdict(self, verdict: Verdict) -> None:
        self.verdict, self.unavailable = verdict, False
        self.vets.receive(verdict)
        self._covered = max(self._covered, verdict.writers.get(self.writer, 0))
        reminder, opening = verdict.reminder, verdict.asked == self.writer and not self.restored
        self._shown_through = max(self._shown_through, shown_through(verdict, opening=opening))
        if opening:
            self.restored = True
            self._backlog = -1 if verdict.ingested is None else verdict.ingested
            self._number = max(self._number, self._backlog)
        mine = reminder and verdict.holder == self.writer and reminder.step > self._shown_through
        # Until the coach has answered this handle, it may not know what an earlier one showed.
        informed = self.restored or self._covered > 0
        self._reminder = reminder if mine and informed else None

        latest = self._agent_steps[-1] if self._agent_steps else 0
        caught_up = (verdict.ingested or verdict.through) >= self._backlog
        # The answer to a query has the bans of messages that still await review.
        has_bans = caught_up or verdict.ingested is not None
        self.checker.receive(
            verdict,
            up_to_date=self._covered >= latest and caught_up,
            covers_all=self._covered >= self._awaited and has_bans,
        )
        if self._covered >= self._awaited:
            self._number = max(verdict.ingested or 0, verdict.through, self._backlog, 0)

    def _post_for_vets(self, receipt: Receipt) -> None:
        seq = self._post(receipt, _SMALL_MESSAGE)
        # Only a coach that vets gives a verdict for this.
        if receipt.user_turn and self.vets.coach_vets:
            self._awaited = seq

    def _pump(self) -> None:
        while self._unsent:
            copied, number, context = self._unsent.popleft()
            step, size = scrub(copied, self._masker)
            # In the agent's context as it was, so that the step joins the agent's trace.
            context.run(self._send, step, size)
            try:
                self._note(number, step)
            except Exception:
                log.exception("A step crashed the local checks, which pass over it.")

    def _note(self, number: int, step: Step) -> None:
        made = attempts(step, self.checker.writes)
        self.checker.note_step(number, step, made)
        self.vets.note_step(step, made)
        self._call_count += len(made)
        self._errors.extend(f'`{a.action.label}`: "{a.error}"' for a in made if a.error)

    def _post(self, message: Sent, size: int) -> int:
        self._pump()
        self._seq += 1
        self._send(replace(message, writer=self.writer, seq=self._seq), size)
        return self._seq

    def _post_receipt(self) -> None:
        self._pump()
        # A reminder had its receipt when it was taken.
        if shown := tuple(id for id in self._report() if id != f"r{self._shown_through}"):
            self._post(Receipt(shown=shown), _SMALL_MESSAGE)

    def _report(self) -> tuple[str, ...]:
        shown = tuple(self._unreported[-limits.SHOWN :])
        self._unreported.clear()
        return shown
