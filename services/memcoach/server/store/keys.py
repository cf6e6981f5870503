"""Where a session lives, and how its messages and steps are framed in Redis."""

import zlib

import msgspec

from memcoach.core.correction import Correction
from memcoach.core.state import Arrival, Numbered
from memcoach.core.vet_result import VetResult
from memcoach.wire.codec import encode
from memcoach.wire.messages import Sent, Step
from memcoach.wire.subjects import Address

# Part of the stored format: another count would look for sessions in the wrong place.
SHARDS = 16
PREFIXES = tuple(f"memcoach:{{{shard:02}}}:" for shard in range(SHARDS))


class _VetEntry(msgspec.Struct, tag="receipt"):
    """A vet's result in the inbox. A worker that knows no vets reads it as an empty receipt."""

    vet: VetResult


class _CorrectionEntry(msgspec.Struct, tag="receipt"):
    """Likewise for an operator's correction."""

    correction: Correction


class _Position(msgspec.Struct):
    position: int = 0


_SENT: msgspec.json.Decoder[Sent] = msgspec.json.Decoder(Sent)
_STEP = msgspec.json.Decoder(Step)
_POSITION = msgspec.json.Decoder(_Position)


def shard_of(address: Address) -> int:
    return zlib.crc32(str(address).encode()) % SHARDS


def script_keys(shard: int) -> tuple[str, str]:
    """The shard's prefix, and a second key that never exists. While a Cluster moves a slot, it
    refuses a script with two such keys. With one, it would run on the half-filled node."""
    return PREFIXES[shard], f"{PREFIXES[shard]}none"


def session_key(address: Address) -> str:
    return f"{PREFIXES[shard_of(address)]}s:{address}"


def read_arrival(entry: bytes) -> Arrival:
    number, flags, missing, position, time, trace, json = entry.split(b" ", 6)
    duplicate, late, recovered = b"d" in flags, b"l" in flags, b"r" in flags
    return Arrival(
        _SENT.decode(json),
        int(number),
        duplicate,
        late,
        recovered,
        int(missing),
        int(position),
        int(time),
        trace.decode().strip("-"),
        msgspec.json.decode(json, type=_VetEntry).vet if b"v" in flags else None,
        msgspec.json.decode(json, type=_CorrectionEntry).correction if b"o" in flags else None,
    )


def write_vet(result: VetResult) -> bytes:
    return encode(_VetEntry(result))


def write_correction(correction: Correction) -> bytes:
    return encode(_CorrectionEntry(correction))


def arrival_time(entry: bytes) -> int:
    return int(entry.split(b" ", 5)[4])


def write_step(step: Numbered) -> bytes:
    json = encode(step.step)
    # The position goes inside the step's JSON, where a worker that does not know it ignores it.
    if step.position:
        json = b'%s,"position":%d}' % (json[:-1], step.position)
    return b"%d %s" % (step.number, json)


def read_step(entry: bytes) -> Numbered:
    number, json = entry.split(b" ", 1)
    return Numbered(int(number), _STEP.decode(json), _POSITION.decode(json).position)
