"""Works out which steps are new in each request's history. It does no I/O.

A step is reported when a request first carries it. The model's latest reply waits here until then,
as the host may yet throw it away and ask again.
"""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from memcoach.integrations._conversation.history import (
    History,
    ParsedMessage,
    Round,
    digest,
    to_step,
)
from memcoach.integrations._conversation.user_messages import UserMessages
from memcoach.wire import limits
from memcoach.wire.messages import Step

# Well under the number of keys that the coach remembers, so that it drops a step sent again.
_MOST_AT_ONCE = limits.IDENTITIES // 2


class Progress:
    def __init__(
        self, ingested: int, flushed: str, flushed_reply: str = "", said: str = ""
    ) -> None:
        """`ingested`: how many steps the coach had before. The rest is from an earlier process:
        see `flush` and `UserMessages`."""
        self.said = UserMessages(said)
        self.history: History | None = None
        self.reply: list[ParsedMessage] = []
        self.flushed, self.flushed_reply = flushed, flushed_reply
        self.ingested = ingested
        # Whether the latest request is identical to an earlier one, although the agent has acted.
        self.repeating = False
        self._partial_reply: list[ParsedMessage] = []
        self._seen: Counter[str] = Counter()
        self._rewriting = False

    def advance(self, history: History) -> list[Step]:
        before, reply = self.history, self.reply
        self.reply = self._partial_reply = history.last_reply()
        if self.reply:
            # The history ends in a reply that nothing has followed yet, so it is not reported yet.
            history, reply = History(history.messages[: -len(self.reply)]), []
        self.history, self.repeating = history, False
        self._seen[history.key] += 1
        if before is None:
            # Earlier requests reported their own steps, here or in another process.
            count = min(max(len(history.rounds) - self.ingested, 1), _MOST_AT_ONCE)
            rounds = history.rounds[-count:]
            if rounds and rounds[-1].identity == self.flushed_reply:
                rounds[-1] = rounds[-1]._replace(reply_key=self.flushed)
            return self._steps(rounds)
        again = self._seen[history.key] > 1 and _carries(history, _pending(before, reply))
        # The same history again is a retry, unless the host keeps a sliding window: with no call
        # ids, an agent in a loop fills that window with the same messages.
        if history.key == before.key and not (again and self._rewriting):
            return []
        self._rewriting = history.key == before.key or not _continues(history, before)
        if again:
            self.repeating, last = True, history.rounds[-1]
            key = digest(last.key, str(self.ingested), str(self._seen[history.key]))
            return [replace(to_step(last.reply + last.rest), key=key, compacted=self._rewriting)]
        if self._rewriting:
            return self._rewritten(history, before, _pending(before, reply))
        return self._appended(history, before)

    def replied(self, reply: list[ParsedMessage]) -> None:
        """Keeps the model's reply. If the request ended in a partial reply, as it does after the
        server paused a turn, this one continues it."""
        self.reply = self._partial_reply + reply

    def flush(self, *, with_calls: bool) -> list[Step]:
        """Reports the latest reply, which no request has carried yet.

        If a request carries it later, only what followed it is new. So `flushed` has its key,
        and its identity, which outlasts a cut of the history, is in `flushed_reply`.
        """
        rounds = _new_rounds(self.history, self.reply)
        if not rounds or (
            not with_calls and any(message.turn.calls for message in rounds[-1].reply)
        ):
            return []
        steps = self._steps(rounds)
        self.flushed, self.flushed_reply = rounds[-1].reply_key, rounds[-1].identity
        return steps

    def new_opening(self, history: History) -> list[Step]:
        """The steps for an opening that is not the last process's: a new run, or a summary."""
        return _additions(self.said.unreported(history), (), history.opening_key)

    def shares_a_reply(self, history: History) -> bool:
        known = [*(self.history.rounds if self.history else ()), _pending(self.history, self.reply)]
        identities = {round.identity for round in known if round}
        return any(round.identity in identities for round in reversed(history.rounds))

    def _appended(self, history: History, before: History) -> list[Step]:
        count = len(before.rounds)
        old = before.rounds[-1].rest if count else before.opening
        new = history.rounds[count - 1].rest if count else history.opening
        key = history.rounds[count - 1].key if count else history.opening_key
        return _additions(new, old, key) + self._steps(history.rounds[count:])

    def _rewritten(self, history: History, before: History, pending: Round | None) -> list[Step]:
        """The new steps of a history that the host has shortened or edited.

        Each request adds one reply, so only the last can be new. A summary is not a step.
        """
        last = history.rounds[-1] if history.rounds else None
        carried = _carries(history, pending)
        steps = self._steps([pending]) if pending and not carried else []
        steps += _additions(self.said.unreported(history), before.opening, history.opening_key)
        if last and pending and carried and pending.reply_key == self.flushed:
            steps += self._steps([last._replace(reply_key=self.flushed)])
        elif last and (carried or not _ends_within(history.rounds, before.rounds)):
            steps += self._steps([last])
        elif last:
            old = next(r for r in reversed(before.rounds) if r.identity == last.identity)
            words = [message for message in last.rest if not message.turn.results]
            steps += _additions(words, old.rest, last.key)
        return as_compaction(steps, before.key, history)

    def _steps(self, rounds: Sequence[Round]) -> list[Step]:
        steps = []
        for round in rounds:
            step = replace(to_step(round.reply + round.rest), key=round.key)
            if round.reply_key != self.flushed:
                steps.append(step)
            elif round.rest:
                steps.append(replace(step, agent=""))
        return steps


def as_compaction(steps: list[Step], before: str, history: History) -> list[Step]:
    """Marks the last of a request's steps as following a compaction, or makes one to say so."""
    final = steps[-1] if steps else Step(key=digest("compacted", before, history.key))
    return [*steps[:-1], replace(final, compacted=True)]


def _new_rounds(history: History | None, reply: list[ParsedMessage]) -> list[Round]:
    if history is None:
        return []
    return History(history.messages + reply, history).rounds[len(history.rounds) :]


def _pending(history: History | None, reply: list[ParsedMessage]) -> Round | None:
    return next(reversed(_new_rounds(history, reply)), None)


def _carries(history: History, pending: Round | None) -> bool:
    return bool(pending and history.rounds and history.rounds[-1].identity == pending.identity)


def _continues(history: History, before: History) -> bool:
    """Whether `history` extends `before`. The last message may differ, as some hosts end each
    request with a temporary one."""
    if not before.rounds:
        return not before.opening_key or _first_words(history) == _first_words(before)
    count = len(before.rounds)
    if len(history.rounds) < count:
        return False
    old, new = before.rounds[-1], history.rounds[count - 1]
    return new.reply_key == old.reply_key and _results(new)[: len(_results(old))] == _results(old)


def _first_words(history: History) -> str:
    return next((message.digest for message in history.opening if message.turn.role == "user"), "")


def _results(round: Round) -> list[object]:
    return [result for message in round.rest for result in message.turn.results]


def _ends_within(rounds: Sequence[Round], known: Sequence[Round]) -> bool:
    """Whether the last reply is among `known`. Replies are matched in order, because an agent may
    give the same reply twice."""
    identities, at, found = [round.identity for round in known], 0, False
    for round in rounds:
        try:
            at, found = identities.index(round.identity, at) + 1, True
        except ValueError:
            found = False
    return found


def _additions(new: Sequence[ParsedMessage], old: Sequence[ParsedMessage], key: str) -> list[Step]:
    """What the user added at a place that was reported already."""
    known = {message.turn.text for message in old}
    added = [
        ParsedMessage(replace(message.turn, results=()), message.digest)
        for message in new
        if message.turn.role == "user" and message.turn.text and message.turn.text not in known
    ]
    return [replace(to_step(added), key=key)] if added else []
