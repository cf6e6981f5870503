"""An experiment: which share of sessions gets which policy."""

import hashlib
from bisect import bisect_right
from itertools import accumulate
from typing import Annotated

from msgspec import Meta, Struct

from memcoach.errors import ConfigError
from memcoach.wire.subjects import Address

Weight = Annotated[float, Meta(gt=0, le=1e9)]


class Experiment(Struct, frozen=True, forbid_unknown_fields=True):
    """`arms` are policies with their weights. Their order means nothing, as Helm sorts them."""

    name: Annotated[str, Meta(min_length=1, max_length=100)]
    arms: Annotated[dict[str, Weight], Meta(min_length=2, max_length=16)]
    control: str = "off"

    def __post_init__(self) -> None:
        if self.control not in self.arms:
            raise ValueError(f"Set `control` to one of the arms: {', '.join(self.arms)}")

    def arm(self, address: Address) -> str:
        """The session's arm, by a hash of its address. It must never change between releases, or
        sessions would change arms in mid-experiment."""
        digest = hashlib.sha256(f"{self.name}\n{address}".encode()).digest()
        names = sorted(self.arms)
        bounds = list(accumulate(self.arms[name] for name in names))
        point = int.from_bytes(digest[:6]) / 2**48 * bounds[-1]
        return names[bisect_right(bounds, point)]

    def with_policy(self, own: str, shared: str) -> "Experiment":
        """The shared experiment for a tenant with its `own` policy, which takes the place of the
        only coached arm, or else of the `shared` policy's."""
        if own in self.arms:
            return self
        coached = [arm for arm in self.arms if arm != "off"]
        old = coached[0] if len(coached) == 1 else shared
        if old not in coached:
            raise ConfigError(
                f"The experiment {self.name!r} has no one arm that the policy {own!r} could take"
                " the place of. Give the tenant an experiment of its own."
            )
        arms = {own if arm == old else arm: weight for arm, weight in self.arms.items()}
        return Experiment(self.name, arms, own if self.control == old else self.control)
