"""A report's sentences, which the command and the inspector both show."""

from collections.abc import Mapping, Sequence

from memcoach.research.lift.intervals import ALPHA, POWER
from memcoach.research.lift.report import Arm, Finding, Scale
from memcoach.research.lift.tally import Tally
from memcoach.research.lift.writing import is_share, score

APART = "No verdict: this arm and the control have no ended sessions from the same period."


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


def no_interval(fewest: int, smaller_arm: float) -> str:
    if smaller_arm < fewest:
        return f"No verdict: it takes {fewest} ended sessions in both arms."
    return "No verdict: the scores do not vary within either arm."


def no_scores(pair: Mapping[str, Tally]) -> str:
    arms = " or ".join(arm for arm, tally in pair.items() if not tally.scores)
    return f"No verdict: no session of {arms} has a score. End each with finish(score=...)."


def missing_scores(pair: Mapping[str, Tally], changes: Sequence[float], scale: Scale) -> str:
    counts = (f"{t.ended - len(t.scores):,} of {t.ended:,} in {arm}" for arm, t in pair.items())
    failed, succeeded = (score(change, scale, "+") for change in changes)
    return (
        f"No verdict: it depends on the sessions with no score, {' and '.join(counts)}. The"
        f" difference is {failed} if they failed, and {succeeded} if they succeeded. End a failed"
        f" session with finish(score={scale[0]:g})."
    )


def advice(more: int, effect: float, scale: Scale) -> str:
    share = is_share(scale)
    size = f"{100 * effect:.3g}-point difference" if share else f"difference of {effect:.3g}"
    sessions = "session gives" if more == 1 else "sessions give"
    subject = f"About {more:,} more {sessions}" if more else "These sessions gave at least"
    return f"{subject} an {POWER:.0%} chance of showing a {size}."


def notes(
    arms: Sequence[Arm], periods: int, scale: Scale, alpha: float, *, shadow: bool, unpriced: bool
) -> list[str]:
    scored = any(arm.scored for arm in arms)
    compared = any(arm.comparison for arm in arms)
    candidates = {
        "In shadow nothing is delivered, so the arms should succeed alike. This shows what"
        " coaching would cost, and no lift.": shadow,
        "No session has a score yet. End each with finish(score=...).": not scored,
        "No session of the control has ended, so there is nothing to compare with.": (
            scored and not any(arm.control and arm.steps is not None for arm in arms)
        ),
        f"Sessions abandoned or finished with no score count as failures, with a score of"
        f" {scale[0]:g}. A difference's interval also holds if they succeeded.": (
            scored and any(arm.unscored or arm.abandoned for arm in arms)
        ),
        f"There are {periods} periods, as the weights changed or were not always stored. An arm and"
        " the control are compared within each period in which both ran.": (
            compared and periods > 1
        ),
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
