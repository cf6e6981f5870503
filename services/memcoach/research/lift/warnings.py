"""What may make a report mislead, in sentences that the command and the inspector show first."""

from collections.abc import Iterator, Mapping, Sequence

from memcoach.core.recap import counted
from memcoach.research.lift.report import Arm, PeriodReport, Scale
from memcoach.research.lift.writing import moment
from memcoach.wire.causes import in_words
from memcoach.wire.numbers import percent

# Some degraded steps are part of running a model.
_USUAL_DEGRADED = 0.05
_MOST_NAMED = 5


def warnings(
    arms: Sequence[Arm],
    periods: Sequence[PeriodReport],
    strays: Mapping[str, Sequence[float]],
    scale: Scale,
) -> list[str]:
    return [*_degraded(arms), *_muted(arms), *_strays(strays, scale), *_sizes(periods)]


def _degraded(arms: Sequence[Arm]) -> Iterator[str]:
    for arm in arms:
        if (share := arm.degraded_share or 0) >= _USUAL_DEGRADED:
            causes = (f"{in_words(c)}: {counted(n, 'step')}" for c, n in arm.degraded.items())
            yield (
                f"{percent(share, 1)} of the steps of {arm.arm} were degraded"
                f" ({'; '.join(causes)}). The rules answered those, so its success and cost are"
                " partly or wholly theirs."
            )


def _muted(arms: Sequence[Arm]) -> Iterator[str]:
    muted = [f"{arm.muted:,} of {arm.sessions:,} in {arm.arm}" for arm in arms if arm.muted]
    if muted:
        yield (
            f"Sessions were muted: {', '.join(muted)}. They stay in their arms, as leaving them out"
            " could flatter one, so the difference may understate what the coach does."
        )


def _strays(strays: Mapping[str, Sequence[float]], scale: Scale) -> Iterator[str]:
    for arm, scores in strays.items():
        if distinct := list(dict.fromkeys(scores)):
            named = [f"{score:g}" for score in distinct[:_MOST_NAMED]]
            yield (
                f"{arm} has {counted(len(scores), 'stray score')}:"
                f" {', '.join(named)}{' and more' * (len(distinct) > _MOST_NAMED)}. The others run"
                f" from {scale[0]:g} to {scale[1]:g}, and a stray counts as the nearer end. Check"
                " what finish(score=...) is given."
            )


def _sizes(periods: Sequence[PeriodReport]) -> Iterator[str]:
    for period in periods:
        if not period.fits_weights:
            total = sum(arm.sessions for arm in period.arms)
            sizes = (
                f"{arm.arm} has {arm.sessions:,} (expected {round(total * (arm.share or 0)):,})"
                for arm in period.arms
            )
            since = f" of {moment(period.started_at)}" * (len(periods) > 1)
            yield (
                f"The arms' sessions do not fit their weights{since}: {', '.join(sizes)}. If an"
                " arm is losing sessions, no finding can be trusted."
            )
