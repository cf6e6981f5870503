"""The report as one HTML file, in the inspector's style. It has no script and makes no request."""

from collections.abc import Mapping, Sequence
from itertools import count

import jinja2

from memcoach.core.recap import counted
from memcoach.research.evaluation.cases import Arm, Case
from memcoach.research.evaluation.replays import Replay
from memcoach.research.evaluation.scores import Report
from memcoach.research.evaluation.tables import MISTAKES, sections
from memcoach.wire.text import printable

# As many as fit a phone.
_MOST_AXIS_MARKS = 6


def page(
    report: Report, cases: Sequence[Case], replays: Mapping[Arm, Sequence[Replay]], base_style: str
) -> str:
    runs = [
        (case, {arm.name: own[index] for arm, own in replays.items()})
        for index, case in enumerate(cases)
        if case.mistakes or any(own[index].messages for own in replays.values())
    ]
    runs.sort(
        key=lambda run: (-len(run[0].mistakes), -sum(len(r.messages) for r in run[1].values()))
    )
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("memcoach.research.evaluation", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["percent"] = "{:.2%}".format
    templates.filters["printable"] = printable
    templates.filters["axis_marks"] = axis_marks
    templates.filters["counted"] = counted
    return templates.get_template("page.html").render(
        report=report,
        sections=sections(report),
        runs=runs,
        kinds=MISTAKES,
        has_ground_truth=any(case.run.expected is not None for case in cases),
        base_style=base_style,
    )


def axis_marks(steps: int) -> range:
    """Round step numbers, evenly spaced."""
    gaps = (size * 10**power for power in count() for size in (1, 2, 5))
    gap = next(gap for gap in gaps if steps // gap <= _MOST_AXIS_MARKS)
    return range(gap, steps + 1, gap)
