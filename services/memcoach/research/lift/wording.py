"""A report's sentences, which the command and the inspector both show."""

from collections.abc import Sequence

from memcoach.research.lift.intervals import ALPHA, POWER
from memcoach.research.lift.report import Arm, Finding


def found(finding: Finding, *, early: bool, shadow: bool) -> str:
    if finding == "no_difference":
        return "No difference found."
    if finding == "undecided":
        return "No verdict yet."
    if finding == "pending":
        return "No verdict yet: the difference depends on how the running sessions end."
    if shadow:
        return "Differs from the control, though no reminder was delivered: chance, or a fault."
    return f"{finding.capitalize()} than the control{' so far, on an early look' * early}."


def no_interval(fewest: int, smaller_arm: int) -> str:
    if smaller_arm < fewest:
        return f"No verdict: it takes {fewest} ended sessions in both arms."
    return "No verdict: the scores do not vary within either arm."


def advice(more: int, effect: float, *, share: bool) -> str:
    size = f"{100 * effect:.3g}-point difference" if share else f"difference of {effect:.3g}"
    sessions = "session gives" if more == 1 else "sessions give"
    subject = f"About {more:,} more {sessions}" if more else "These sessions gave at least"
    return f"{subject} an {POWER:.0%} chance of showing a {size}."


def notes(
    arms: Sequence[Arm], worst: float, alpha: float, *, shadow: bool, unpriced: bool
) -> list[str]:
    scored = any(arm.scored for arm in arms)
    compared = any(arm.comparison for arm in arms)
    candidates = {
        "In shadow nothing is delivered, so the arms should succeed alike. This shows what"
        " coaching would cost, and no lift.": shadow,
        "No session has a score yet. End each with finish(score=...).": not scored,
        "No session of the control has ended, so there is nothing to compare with.": (
            scored and not any(arm.control and arm.success for arm in arms)
        ),
        f"Sessions abandoned or finished with no score count as failures, with a score of"
        f" {worst:g}.": scored and any(arm.unscored or arm.abandoned for arm in arms),
        "An arm called a model and shows no cost: the model has no known price, or never"
        " answered.": unpriced,
        "Running sessions count once they end or are abandoned.": any(arm.running for arm in arms),
        f"With {len(arms) - 1} arms against the control, each difference has a"
        f" {100 * (1 - alpha):.3g}% interval, so that together they hold at {1 - ALPHA:.0%}.": (
            compared and alpha < ALPHA
        ),
        "The intervals hold for one look, at a size fixed in advance. Stopping at the first look"
        f" that shows a difference finds false ones far more often than {ALPHA:.0%}.": compared,
    }
    return [note for note, applies in candidates.items() if applies]
