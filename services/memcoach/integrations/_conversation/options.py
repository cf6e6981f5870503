"""Checks an option that every adapter takes."""

import math

from memcoach.errors import ConfigError


def check_vet(vet: float | None, *, hold: bool = True) -> None:
    # `vet=True` would pass for one second, in which few models answer.
    if isinstance(vet, bool) or not isinstance(vet, int | float | None):
        raise ConfigError(
            f"`vet` is the most seconds that a vet may take, such as 10, not {vet!r}."
        )
    if vet and not 0 < vet < math.inf:
        raise ConfigError(f"The wait for a vet must be a number of seconds over 0, not {vet}.")
    if vet and not hold:
        raise ConfigError("A vet holds calls back, so it cannot be used with holding turned off.")
