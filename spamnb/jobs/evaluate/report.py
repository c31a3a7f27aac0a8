"""An evaluation as one self-contained HTML page."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from html import escape
from typing import TYPE_CHECKING

from spamnb.errors import printable
from spamnb.jobs.evaluate import metrics
from spamnb.jobs.evaluate.charts import Axis, Line, chart, even_ticks
from spamnb.jobs.evaluate.metrics import Scored
from spamnb.model.probability import logit

if TYPE_CHECKING:
    from spamnb.jobs.evaluate.run import Evaluation

_SPAM, _HAM, _GUIDE = "#c2410c", "#1d4ed8", "#6b7280"
_BINS = 60
_STAGES = 20
_PERCENT_TICKS = (0.01, 0.1, 1, 10, 100)
_HEAD = """<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>spamnb evaluation</title><style>
body { font: 15px/1.4 system-ui, sans-serif; max-width: 64rem; margin: 2rem auto; padding: 0 1rem }
h2 { font-size: 1.05rem; margin: 1.4rem 0 .3rem } figure { margin: 0 }
section { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(24rem, 100%), 1fr));
  gap: 0 2rem }
td, th { text-align: left; padding: .15rem 1.4rem .15rem 0 }
td:last-child { overflow-wrap: anywhere }
text { font-size: 11px; fill: #374151 } .grid { stroke: #e5e7eb }
polyline { fill: none; stroke-width: 2 }
</style><h1>spamnb evaluation</h1>"""


def report(evaluation: Evaluation) -> str:
    scored, settings = evaluation.scored, evaluation.settings
    bands = metrics.calibration(scored)
    charts = [
        _distributions(scored, (logit(settings.ham_cutoff), logit(settings.spam_cutoff))),
        _roc(scored),
        _learning_curve(scored),
        _calibration(bands),
    ]
    band_rows = [
        (f"{b.low:g} to {b.high:g}", str(b.messages), f"{b.predicted:.2%}", f"{b.observed:.2%}")
        for b in bands
    ]
    mistake_rows = [
        (
            each.label,
            each.result.verdict,
            f"{each.result.probability:.4f}",
            each.result.source or "",
        )
        for each in evaluation.worst_mistakes()
    ]
    method = (
        f"Each message was scored and then learnt (feedback: {evaluation.feedback}), from an empty "
        f"store, with {settings.scoring} scoring and cut-offs of {settings.ham_cutoff} and "
        f"{settings.spam_cutoff}."
    )
    return "\n".join(
        [
            _HEAD,
            f"<p>{escape(method)}</p>",
            _table((), evaluation.summary()),
            f"<section>{''.join(charts)}</section>",
            "<h2>Calibration by band</h2>",
            _table(("Probability", "Messages", "Mean given", "Really spam"), band_rows),
            "<h2>Worst mistakes</h2><p>Check these labels: they are often wrong.</p>",
            _table(("Label", "Verdict", "Probability", "Message"), mistake_rows),
            "</html>\n",
        ]
    )


def _distributions(scored: Sequence[Scored], cutoffs: tuple[float, float]) -> str:
    ham, spam = metrics.sorted_scores(scored)
    both = sorted(ham + spam)
    ticks = even_ticks(both[len(both) // 200], both[-1 - len(both) // 200])
    low, width = ticks[0], (ticks[-1] - ticks[0]) / _BINS
    lines, tallest = [], 1
    for name, colour, scores in (("ham", _HAM, ham), ("spam", _SPAM, spam)):
        tally = Counter(min(max(int((score - low) / width), 0), _BINS - 1) for score in scores)
        steps = [(low + (n + side) * width, tally[n]) for n in range(_BINS) for side in (0, 1)]
        lines.append(Line(name, colour, steps))
        tallest = max([tallest, *tally.values()])
    for name, cutoff in zip(("cut-offs", ""), cutoffs, strict=True):
        lines.append(Line(name, _GUIDE, [(cutoff, 0), (cutoff, math.inf)], dashed=True))
    heights = [0, *(10**power for power in range(len(str(tallest)) + 1))]
    x, y = Axis("log-odds of spam", ticks), Axis("messages", heights, math.log1p)
    return chart("Score distributions", x, y, lines)


def _roc(scored: Sequence[Scored]) -> str:
    ham, spam = metrics.sorted_scores(scored)
    points = []
    if ham and spam:
        # The ends of each class hold the detail, so they are sampled most densely.
        ranks = sorted({int(1.05**n) - 1 for n in range(400)})
        cuts = {ham[-1 - n] for n in ranks if n < len(ham)} | {
            spam[n] for n in ranks if n < len(spam)
        }
        for cut in sorted(cuts | {math.inf}):
            misfiled, missed = (
                1 - bisect_left(ham, cut) / len(ham),
                bisect_left(spam, cut) / len(spam),
            )
            points.append((100 * misfiled, 100 * missed))
    x = Axis("ham misfiled", _PERCENT_TICKS, math.log, "%")
    y = Axis("spam missed", _PERCENT_TICKS, math.log, "%")
    return chart("ROC curve, as errors at each cut-off", x, y, [Line("", _HAM, points)])


def _learning_curve(scored: Sequence[Scored]) -> str:
    missed, misfiled = [], []
    size = -(-len(scored) // _STAGES)
    for start in range(0, len(scored), size):
        stage, end = metrics.figures(scored[start : start + size]), min(start + size, len(scored))
        if stage.spam:
            missed.append((end, 100 * stage.missed / stage.spam))
        if stage.ham:
            misfiled.append((end, 100 * stage.misfiled / stage.ham))
    x = Axis("messages seen", even_ticks(0, len(scored)))
    y = Axis(f"in each {size} messages", (0, 1, 3, 10, 30, 100), math.log1p, "%")
    lines = [Line("spam missed", _SPAM, missed), Line("ham misfiled", _HAM, misfiled)]
    return chart("Learning curve", x, y, lines)


def _calibration(bands: Sequence[metrics.Band]) -> str:
    ticks = (0.001, 0.01, 0.1, 0.5, 0.9, 0.99, 0.999)
    lines = [
        Line("measured", _SPAM, [(band.predicted, band.observed) for band in bands]),
        Line("ideal", _GUIDE, [(0, 0), (1, 1)], dashed=True),
    ]
    x, y = Axis("probability given", ticks, logit), Axis("share really spam", ticks, logit)
    return chart("Calibration", x, y, lines)


def _table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def row(cells: Sequence[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(printable(cell))}</{tag}>" for cell in cells)

    return f"<table>{row(heading, 'th')}{''.join(row(cells, 'td') for cells in rows)}</table>"
