"""The report as one HTML file, in the inspector's style. It has no script and makes no request."""

from collections.abc import Mapping, Sequence
from importlib import resources

import jinja2

from memcoach.research.evaluation.cases import Arm, Case
from memcoach.research.evaluation.replays import Replay
from memcoach.research.evaluation.scores import Report
from memcoach.research.evaluation.tables import MISTAKES, sections
from memcoach.wire.text import clip, printable

_MOST_RUNS, _MOST_QUOTED, _QUOTE_CHARS = 24, 8, 700


def page(report: Report, cases: Sequence[Case], replays: Mapping[Arm, Sequence[Replay]]) -> str:
    runs = [
        (case, {arm.name: own[index] for arm, own in replays.items()})
        for index, case in enumerate(cases)
        if case.run.steps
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
    templates.filters["quote"] = lambda text: printable(clip(text, _QUOTE_CHARS))
    styles = resources.files("memcoach.server.inspector") / "styles"
    return templates.get_template("page.html").render(
        report=report,
        sections=sections(report),
        runs=runs[:_MOST_RUNS],
        most_quoted=_MOST_QUOTED,
        kinds=MISTAKES,
        has_ground_truth=any(case.run.expected is not None for case in cases),
        base_style="".join(
            styles.joinpath(f"{name}.css").read_text("utf-8") for name in ("base", "frame", "fleet")
        ),
    )
