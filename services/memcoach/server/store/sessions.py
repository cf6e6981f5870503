"""The store as a worker uses it: claim, commit, and the reading around them."""

import asyncio
import hashlib
import secrets
from collections.abc import Collection, Iterable, Sequence
from time import time
from typing import Any, NamedTuple
from urllib.parse import unquote

import msgspec
from msgspec.structs import replace

from memcoach.core.bank import Bank
from memcoach.core.correction import Correction, Mute
from memcoach.core.log import Record, replay
from memcoach.core.muting import silenced
from memcoach.core.policies.rules import RULES
from memcoach.core.policy import Policy
from memcoach.core.review import Outcome
from memcoach.core.state import Arrival, Numbered, State
from memcoach.core.stored import Packed, ParentLink, pack
from memcoach.core.vet_result import VetResult
from memcoach.research.lift.result import result_of
from memcoach.server.store import keys, tags
from memcoach.server.store.connect import open_client
from memcoach.server.store.scripts import SEQUENCING, Argument, Scripts, all_of
from memcoach.server.store.standing import Standings
from memcoach.settings import Settings
from memcoach.wire.codec import encode
from memcoach.wire.messages import Receipt, Start, Verdict
from memcoach.wire.subjects import Address
from memcoach.wire.subjects import token as name_token

# A full log is cut back to this share of its cap, so that it is not cut at every commit.
_LOG_KEPT = 0.85
_MUTE = Correction("", "", Mute(True))


class Claim(NamedTuple):
    address: Address
    token: str
    # How many of the session's messages were answered before this batch.
    mark: int
    state: Packed
    log_bytes: int
    has_children: bool
    entries: list[bytes]

    @property
    def batch(self) -> list[Arrival]:
        return [keys.read_arrival(entry) for entry in self.entries]


class Claimed(NamedTuple):
    claims: list[Claim]
    # Sessions that should now take in more of what was left in the stream.
    behind: list[Address]
    # Shards that gave work and have more, and shards that have only what was passed over.
    more: list[int]
    passed_over: list[int]


class Marks(NamedTuple):
    """How many of a session's messages, of any kind, are answered and ingested."""

    answered: int
    ingested: int


class CurrentState(NamedTuple):
    """A session as of one instant, for a client that asks."""

    revision: int
    holder: str
    state: Packed
    pending: list[Arrival]


class Store:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.client = open_client(settings.redis_url)
        self.scripts = Scripts(self.client)
        self.standings = Standings(self.scripts)
        # Ingest has its own queue of scripts, so that reviews do not wait behind a large batch.
        self._ingest_scripts = Scripts(self.client)
        self._lease = _ms(settings.lease)
        self._results_expiry = _ms(settings.results_expiry)

    @property
    def tombstone_ms(self) -> int:
        """A tombstone must outlast every message that it refuses."""
        return _ms(max(self.settings.longest_idle_expiry, self.settings.stream_retention))

    async def claim(self, shards: Sequence[int], count: int, busy: Collection[str] = ()) -> Claimed:
        """Up to `count` sessions from each shard, passing over the busy tenants."""
        token = secrets.token_hex(8)
        results = await all_of(
            [self.run_on_shard("claim", s, token, self._lease, count, *busy) for s in shards]
        )
        # One cluster node that is down must not cost the leases just taken on the others.
        answers = {s: r for s, r in zip(shards, results, strict=True) if isinstance(r, list)}
        if not answers:
            raise results[0]
        found = Claimed([], [], [], [])
        for shard, (more, behind, leased) in answers.items():
            found.behind.extend(Address.parse(address.decode()) for address in behind)
            for name, mark, marks, bulk, log_bytes, children, entries in leased:
                address, state = Address.parse(name.decode()), Packed(marks, bulk)
                found.claims.append(
                    Claim(address, token, mark, state, log_bytes, bool(children), entries)
                )
            if more:
                (found.more if behind or leased or not busy else found.passed_over).append(shard)
        return found

    async def renew(self, claim: Claim) -> bool:
        return bool(await self._run_on_session("renew", claim.address, claim.token, self._lease))

    async def release(self, claim: Claim) -> None:
        await self._run_on_session("renew", claim.address, claim.token, 0)

    async def history(self, address: Address) -> tuple[Start | None, list[Numbered]]:
        (start,), (tail,), _ = await self.read(address, "tail", "start")
        steps = [keys.read_step(entry) for entry in tail]
        return msgspec.json.decode(start, type=Start) if start else None, steps

    async def commit(
        self, claim: Claim, outcome: Outcome, policy: Policy, *, keep_lease: bool = False
    ) -> tuple[Verdict, bool] | None:
        """Returns the verdict and whether more is due, or None if the claim was lost."""
        record, (marks, bulk) = outcome.record, pack(outcome.state)
        snapshot, folded, folded_bytes = b"", 0, 0
        if claim.log_bytes > policy.log_bytes:
            keep_bytes = int(policy.log_bytes * _LOG_KEPT)
            snapshot, folded, folded_bytes = await self._fold_log(claim, keep_bytes)
        # The client takes about as long over a small argument as over a large one.
        numbers = (
            claim.mark, len(claim.entries), int(bool(record and record.reminder)), int(keep_lease),
            folded, folded_bytes,
            outcome.keep_from, min(RULES.tail_bytes, policy.tail_bytes), policy.tail_bytes,
            self._results_expiry, self._labels_expiry(outcome.state), *_counts(outcome),
        )  # fmt: skip
        result = await self._run_on_session(
            "commit", claim.address, claim.token, encode(numbers),
            marks, b"" if bulk == claim.state.bulk else bulk,
            encode(outcome.start) if outcome.start else b"",
            encode(record) if record else b"", snapshot,
            *_result_row(claim, outcome.state), *tags.of_session(outcome.state),
            *map(keys.write_step, outcome.steps),
        )  # fmt: skip
        if not result:
            return None
        revision, holder, more, muted_at = result
        verdict = replace(outcome.verdict, revision=revision, holder=holder.decode())
        # An operator may have muted the session, or its tenant, while the review was under way.
        standing = await self.standings.recent(claim.address.tenant)
        if max(muted_at, standing.switched_at if standing.muted else 0) > outcome.state.switched_at:
            verdict = silenced(verdict)
        return verdict, bool(more)

    async def current_state(self, address: Address, taker: str) -> CurrentState:
        revision, holder, marks, bulk, entries, muted_at = await self._run_on_session(
            "query", address, taker
        )
        pending = list(map(keys.read_arrival, entries))
        if muted_at:
            # Of a long inbox only the end is read, which may not reach back to the mute.
            pending.append(Arrival(Receipt(), -1, time=muted_at, correction=_MUTE))
        return CurrentState(revision, holder.decode(), Packed(marks, bulk), pending)

    async def keep_vet(self, address: Address, erased_at: bytes, result: VetResult) -> bool:
        entry = keys.write_vet(result)
        return bool(await self._run_on_session("keep_vet", address, erased_at, entry))

    async def marks(self, address: Address) -> Marks | None:
        found = await self._run_on_session("marks", address)
        return Marks(*found) if found else None

    async def raise_mark(self, address: Address, name: str, value: int) -> bool:
        """Whether this call was the one to raise it."""
        return bool(await self._run_on_session("raise_mark", address, name, value))

    async def adopt(self, parent: Address, child: Address, started: int) -> bool:
        """Lists the child with its parent, unless that was erased."""
        return bool(await self._run_on_session("adopt", parent, child.session, started))

    async def parent_link(self, address: Address) -> ParentLink:
        (marks,), _, _ = await self.read(address, "", "state")
        return msgspec.json.decode(marks or b"{}", type=ParentLink)

    def read(
        self, address: Address, lists: str, *fields: str
    ) -> asyncio.Future[tuple[list[bytes], list[list[bytes]], int]]:
        return self._run_on_session("read", address, lists, *fields)

    async def aclose(self) -> None:
        self.scripts.close()
        self._ingest_scripts.close()
        await self.client.aclose()

    def _labels_expiry(self, state: State) -> int:
        """An erasure by label must find the steps and the lessons of a session that expired."""
        settings = self.settings
        return _ms(max(settings.stream_retention, settings.lessons_expiry if state.scope else 0))

    async def _fold_log(self, claim: Claim, keep_bytes: int) -> tuple[bytes, int, int]:
        """Moves the oldest records' edits into the snapshot, so the two still give the bank."""
        (snapshot,), (log,), _ = await self.read(claim.address, "log", "snapshot")
        count = size = 0
        while count < len(log) and claim.log_bytes - size > keep_bytes:
            size += len(log[count])
            count += 1
        records = (msgspec.json.decode(entry, type=Record) for entry in log[:count])
        return encode(replay(read_snapshot(snapshot), records)), count, size

    def _run_on_session(
        self, script: str, address: Address, *arguments: Argument
    ) -> asyncio.Future[Any]:
        return self.run_on_shard(
            script, keys.shard_of(address), str(address), *arguments, tenants=[address.tenant]
        )

    def run_on_shard(
        self, script: str, shard: int, *arguments: Argument, tenants: Iterable[str] = ()
    ) -> asyncio.Future[Any]:
        """`tenants` are the tokens of those whose sessions the script may keep alive."""
        scripts = self._ingest_scripts if script in SEQUENCING else self.scripts
        return scripts.run(
            script, keys.script_keys(shard), self._idle_expiries(tenants), *arguments
        )

    def _idle_expiries(self, tenants: Iterable[str]) -> str:
        """As shard.lua reads them."""
        longest = self.settings.longest_idle_expiry
        text = str(_ms(longest))
        for tenant in tenants:
            if (own := self.settings.of(unquote(tenant)).idle_expiry) < longest:
                text += f" {tenant}={_ms(own)}"
        return text


def _result_row(claim: Claim, state: State) -> tuple[str, str, bytes]:
    """The experiment, the row's name and the row. The name is the same after a recovery, differs
    when an id is used again, and does not give the id away once the session is erased."""
    if state.enrolment is None or not state.started:
        return "", "", b""
    # A model's late review answers no message.
    at = keys.arrival_time(claim.entries[-1]) / 1e6 if claim.entries else time()
    result = result_of(state, state.enrolment, at)
    row = hashlib.blake2s(f"{claim.address} {state.enrolment.since}".encode(), digest_size=10)
    return name_token(result.experiment), row.hexdigest(), encode(result)


def _counts(outcome: Outcome) -> tuple[int, ...]:
    """In the order of `COUNTS` in shard.lua."""
    record = outcome.record
    if not (record and outcome.answers):
        return 0, 0, 0, 0, 0, 0
    spent = round(1e6 * sum(usage.cost for usage in record.usage))
    reminded, degraded = int(bool(record.reminder)), int(bool(record.degraded))
    unpriced = sum(not usage.priced for usage in record.usage)
    return len(outcome.steps), 1, reminded, degraded, spent, unpriced


def read_snapshot(stored: bytes) -> Bank:
    return msgspec.json.decode(stored, type=Bank) if stored else Bank()


def _ms(seconds: float) -> int:
    return max(round(seconds * 1000), 1)
