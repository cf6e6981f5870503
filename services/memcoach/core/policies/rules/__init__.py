"""`rules`: a coach with no model. It also stands in when another policy's model cannot be asked."""

from memcoach.core.policy import Policy


class Rules(Policy, frozen=True, tag="rules"):
    """The interface's defaults. `coach.py` reads the steps and speaks."""


RULES = Rules(clip_chars=600, tail_bytes=16_000)
