"""The log counts a vet's work in the record of the batch that brought it. This parts the two."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from msgspec.structs import replace

from memcoach.core.log import Record
from memcoach.core.vet_result import VetResult

T = TypeVar("T")


def of_vet(result: VetResult) -> Record:
    """The vet as a review of its own, whose trigger is `vet`."""
    vet = result.record
    return Record(
        vet.after + 1,
        vet.after,
        "remind" if vet.objections else "silent",
        ["vet"],
        refused=list(result.refused),
        withheld=list(result.withheld),
        degraded=vet.skipped,
        detail=vet.detail,
        usage=list(result.usage),
        vets=[vet],
    )


def of_review(record: Record, vets: Sequence[VetResult]) -> Record:
    """The record without what its vets used, and without their calls that failed a check."""
    return replace(
        record,
        refused=_without(record.refused, (item for vet in vets for item in vet.refused)),
        withheld=_without(record.withheld, (item for vet in vets for item in vet.withheld)),
        usage=_without(record.usage, (item for vet in vets for item in vet.usage)),
        vets=[],
    )


def asking_a_model(record: Record | None, vets: Sequence[VetResult]) -> list[Record]:
    """One record for each vet of a batch, and one for its model review if one was due."""
    reviews = [of_review(record, vets)] if record and record.triggers else []
    return [*map(of_vet, vets), *reviews]


def _without(items: Iterable[T], others: Iterable[T]) -> list[T]:
    left = list(items)
    for other in others:
        if other in left:
            left.remove(other)
    return left
