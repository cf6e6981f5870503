"""A session's memory, and the edits that are the only way to change it.

Invariants:
- A bank is immutable. Only `apply` makes a new one, so a snapshot plus later edits is the bank.
- An id is never issued twice, so a citation cannot come to mean another entry.
"""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from memcoach.wire.messages import Evidence, Source

Kind = Literal["knowledge", "procedural"]


class Entry(Struct, frozen=True, omit_defaults=True):
    """One thing remembered. `topic` names what it is about, so that a new value can replace it.

    `author` is the operator who wrote it, if one did. Only an operator changes a `pinned` entry.
    """

    id: str
    content: str
    topic: str = ""
    source: Source = "inference"
    step: int = 0
    quote: str = ""
    requirement: bool = False
    pinned: bool = False
    author: str = ""

    @property
    def evidence(self) -> Evidence:
        return Evidence(self.source, self.step, self.quote or self.content, self.id)

    @property
    def size(self) -> int:
        return len(self.content) + len(self.topic) + len(self.quote)


class Bank(Struct, frozen=True):
    status: str = ""
    knowledge: tuple[Entry, ...] = ()
    procedural: tuple[Entry, ...] = ()
    issued: int = 0

    @property
    def entries(self) -> tuple[Entry, ...]:
        return self.knowledge + self.procedural

    @property
    def size(self) -> int:
        return sum(entry.size for entry in self.entries)

    def get(self, entry_id: str) -> Entry | None:
        return next((entry for entry in self.entries if entry.id == entry_id), None)

    def about(self, topic: str) -> list[Entry]:
        return [entry for entry in self.entries if topic and entry.topic == topic]

    def next_id(self, kind: Kind) -> str:
        return f"{kind[0]}{self.issued + 1}"


class UpdateStatus(Struct, frozen=True, tag="update_status"):
    content: str


class Save(Struct, frozen=True, omit_defaults=True, tag="save"):
    """`author` is the operator who made the edit. An entry replaces itself to change its pin."""

    kind: Kind
    entry: Entry
    replaces: tuple[str, ...] = ()
    author: str = ""


class Delete(Struct, frozen=True, omit_defaults=True, tag="delete"):
    id: str
    author: str = ""


Edit = UpdateStatus | Save | Delete


def apply(bank: Bank, edit: Edit) -> Bank:
    if isinstance(edit, UpdateStatus):
        return replace(bank, status=edit.content)
    gone = (edit.id,) if isinstance(edit, Delete) else edit.replaces
    kept = {
        "knowledge": tuple(entry for entry in bank.knowledge if entry.id not in gone),
        "procedural": tuple(entry for entry in bank.procedural if entry.id not in gone),
    }
    if isinstance(edit, Delete):
        return replace(bank, **kept)
    kept[edit.kind] += (edit.entry,)
    return replace(bank, issued=bank.issued + 1, **kept)
