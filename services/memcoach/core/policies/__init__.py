"""To add a policy, subclass `Policy` or `ModelPolicy` in a new folder and list it here."""

from typing import ClassVar

from memcoach.core.policies.fleet import FLEET, Fleet
from memcoach.core.policies.mem0 import MEM0, Mem0
from memcoach.core.policies.paper import ABLATIONS, PAPER, Paper
from memcoach.core.policies.rules import RULES, Rules
from memcoach.core.policy import Policy


class Off(Policy, frozen=True, tag="off"):
    coaches: ClassVar[bool] = False
    warns: ClassVar[bool] = False


# What a policy is decoded as, from the settings or from a recorded review.
AnyPolicy = Rules | Fleet | Paper | Off | Mem0

OFF = Off(clip_chars=600, tail_bytes=16_000)
BUILT_IN: dict[str, AnyPolicy] = {"rules": RULES, "paper": PAPER, "fleet": FLEET, "off": OFF}
BUILT_IN |= ABLATIONS | {"mem0": MEM0}
