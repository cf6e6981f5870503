"""Drives the pure core, with a plain function for a model."""

from contextlib import suppress

from msgspec.structs import replace

from memcoach.core.chat import Reply, ToolCall, Usage
from memcoach.core.correction import Correction
from memcoach.core.policies import BUILT_IN
from memcoach.core.review import Review
from memcoach.core.state import Arrival
from memcoach.core.stored import Packed, pack, unpack
from memcoach.wire.messages import Call, End, Receipt, Start, Step

SILENT = ("stay_silent", {})


def sh(command, output="", failed=False, **step):
    return Step(calls=(Call("bash", {"command": command}, output, failed),), **step)


def bad(command, output, **step):
    return sh(command, output, True, **step)


def use(tool, arguments, result="ok", failed=None, **step):
    return Step(calls=(Call(tool, arguments, result, failed),), **step)


def idle(count, first=0):
    return [sh(f"cat notes{n}.txt", f"note {n}") for n in range(first, first + count)]


class Driver:
    """State goes through its stored form between reviews, as it does between workers."""

    def __init__(self, policy="rules", task="Fix the bug.", script=None, start=None, **changes):
        self.policy = replace(BUILT_IN[policy], **changes)
        self.script = script or (lambda request: None)
        self.stored, self.start, self.tail, self.number = Packed(), None, [], 0
        self.records, self.requests = [], []
        self.send(start or Start(task=task))

    @property
    def state(self):
        return unpack(self.stored)

    @property
    def bank(self):
        return self.state.bank

    @property
    def reminders(self):
        return {r.reminder.step: r.reminder.text for r in self.records if r.reminder}

    def each(self, *steps):
        for step in steps:
            self.send(step)
        return self

    def answer(self, *calls, step=None):
        """Forces a review of one more step, and has the model answer with these calls."""
        self.script = lambda request: list(calls)
        record = self.send(replace(step or Step(agent="Next."), review=True))
        self.script = lambda request: None
        return record

    def correct(self, change):
        """Applies an operator's change, and returns what the log says of it."""
        return self.send(Correction("1", "ada", change)).corrections[0]

    def finish(self):
        self.send(End())
        return self.verdict.recap

    def send(self, *messages):
        batch = []
        for message in messages:
            self.number += isinstance(message, Step)
            if isinstance(message, Correction):
                batch.append(Arrival(Receipt(), self.number, correction=message))
            else:
                batch.append(Arrival(message, self.number))
        review = Review(self.state, batch, self.policy)
        if review.triggers:
            conversation = review.consult(self.start, self.tail)
            with suppress(StopIteration):
                request = next(conversation)
                while True:
                    request = conversation.send(self._reply(request))
        outcome = review.conclude()
        self.stored, self.verdict = pack(outcome.state), outcome.verdict
        self.start = outcome.start or self.start
        self.tail = [s for s in self.tail + outcome.steps if s.number >= outcome.keep_from]
        self.records += [outcome.record] if outcome.record else []
        return outcome.record

    def _reply(self, request):
        self.requests.append(request)
        answer = self.script(request)
        if isinstance(answer, Reply):
            return answer
        if answer is None:
            answer = [] if request.purpose == "edit" else [SILENT]
        return Reply(tuple(ToolCall(*call) for call in answer), (Usage(10, 10),))
