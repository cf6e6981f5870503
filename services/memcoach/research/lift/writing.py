"""How a report's figures are written. The inspector's `lift.js` writes them alike."""

from datetime import UTC, datetime

from memcoach.research.lift.report import Scale
from memcoach.wire.numbers import fixed, significant


def is_share(scale: Scale) -> bool:
    return scale == (0, 1)


def score(value: float, scale: Scale, sign: str = "") -> str:
    """Scores from 0 to 1 are percentages, and their differences points."""
    return fixed(100 * value, 1, sign) if is_share(scale) else significant(value, 3, sign)


def moment(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M} UTC"
