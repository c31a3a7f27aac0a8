"""An evaluation as one self-contained HTML page."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from spamnb.jobs.evaluate import metrics
from spamnb.jobs.evaluate.metrics import Scored
from spamnb.jobs.evaluate.strictness import STRICTNESS_COLUMNS
from spamnb.jobs.pages.charts import Axis, Line, chart, even_ticks
from spamnb.jobs.pages.page import GUIDE, HAM, SPAM, heading, page, paragraphs, side_by_side, table
from spamnb.model.probability import logit

if TYPE_CHECKING:
    from spamnb.jobs.evaluate.run import Evaluation

_BINS = 60
_STAGES = 20
_PERCENT_TICKS = (0.01, 0.1, 1, 10, 100)
_MEASURES = (
    "Missed spam is spam that wasn't called Spam, so Unsure counts too. Misfiled ham is good mail "
    "that was called Spam. (1-ROCA)% is how often a good message scored above a spam, in percent "
    "of all such pairs: 0 is perfect, 50 is guessing, and no cut-off affects it."
)
_CHARTS = (
    "Log-odds are the score: 0 is even odds, and each 2.3 more makes spam ten times as likely. "
    "The second chart shows what each cut-off would have cost, the third how mistakes fell as "
    "it learnt, and the last whether a stated probability came true that often."
)


def report(evaluation: "Evaluation") -> str:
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
    method = (
        f"Each message was scored and then learnt (feedback: {evaluation.feedback}), from an "
        f"empty store, with {settings.scoring} scoring and cut-offs of {settings.ham_cutoff} "
        f"and {settings.spam_cutoff}."
    )
    strictness = [row.cells() for row in evaluation.strictness]
    return page(
        "spamnb evaluation",
        paragraphs(*evaluation.conclusion()),
        table(STRICTNESS_COLUMNS, strictness) if strictness else "",
        heading("Worst mistakes"),
        _mistakes(evaluation.worst_mistakes()),
        heading("The whole run"),
        paragraphs(method),
        table((), evaluation.summary()),
        paragraphs(_MEASURES, _CHARTS),
        side_by_side(*charts),
        heading("Calibration by band"),
        table(("Probability", "Messages", "Mean given", "Really spam"), band_rows),
    )


def _mistakes(mistakes: list[Scored]) -> str:
    if not mistakes:
        return paragraphs("None.")
    rows = []
    for each in mistakes:
        verdict = f"{each.result.verdict} {each.result.probability:.4f}"
        rows.append((each.label, verdict, each.sender, each.subject, each.result.source))
    names = ("Label", "Verdict", "Sender", "Subject", "File")
    return paragraphs("Check these labels: they are often wrong.") + table(names, rows)


def _distributions(scored: Sequence[Scored], cutoffs: tuple[float, float]) -> str:
    ham, spam = metrics.sorted_scores(scored)
    both = sorted(ham + spam)
    outliers = len(both) // 200  # at each end, where they would stretch the axis
    ticks = even_ticks(both[outliers], both[-1 - outliers])
    low, width = ticks[0], (ticks[-1] - ticks[0]) / _BINS
    lines, tallest = [], 1
    for name, colour, scores in (("ham", HAM, ham), ("spam", SPAM, spam)):
        tally = Counter(min(max(int((score - low) / width), 0), _BINS - 1) for score in scores)
        steps = [(low + (n + side) * width, tally[n]) for n in range(_BINS) for side in (0, 1)]
        lines.append(Line(name, colour, steps))
        tallest = max([tallest, *tally.values()])
    for name, cutoff in zip(("cut-offs", ""), cutoffs, strict=True):
        lines.append(Line(name, GUIDE, [(cutoff, 0), (cutoff, math.inf)], dashed=True))
    heights = [0, *(10**power for power in range(len(str(tallest)) + 1))]
    x, y = Axis("log-odds of spam", ticks), Axis("messages", heights, math.log1p)
    return chart("Score distributions", x, y, lines)


def _roc(scored: Sequence[Scored]) -> str:
    ham, spam = metrics.sorted_scores(scored)
    points = []
    if ham and spam:
        # The ends of each class hold the detail, so they are sampled most densely.
        ranks = sorted({int(1.05**n) - 1 for n in range(400)})
        highest_ham = {ham[-1 - n] for n in ranks if n < len(ham)}
        lowest_spam = {spam[n] for n in ranks if n < len(spam)}
        for cut in sorted({*highest_ham, *lowest_spam, math.inf}):
            misfiled = 1 - bisect_left(ham, cut) / len(ham)
            missed = bisect_left(spam, cut) / len(spam)
            points.append((100 * misfiled, 100 * missed))
    x = Axis("ham misfiled", _PERCENT_TICKS, math.log, "%")
    y = Axis("spam missed", _PERCENT_TICKS, math.log, "%")
    return chart("ROC curve, as errors at each cut-off", x, y, [Line("", HAM, points)])


def _learning_curve(scored: Sequence[Scored]) -> str:
    missed, misfiled = [], []
    size = math.ceil(len(scored) / _STAGES)
    for start in range(0, len(scored), size):
        stage, end = metrics.figures(scored[start : start + size]), min(start + size, len(scored))
        if stage.spam:
            missed.append((end, 100 * stage.missed / stage.spam))
        if stage.ham:
            misfiled.append((end, 100 * stage.misfiled / stage.ham))
    x = Axis("messages seen", even_ticks(0, len(scored)))
    y = Axis(f"in each {size} messages", (0, 1, 3, 10, 30, 100), math.log1p, "%")
    lines = [Line("spam missed", SPAM, missed), Line("ham misfiled", HAM, misfiled)]
    return chart("Learning curve", x, y, lines)


def _calibration(bands: Sequence[metrics.Band]) -> str:
    ticks = (0.001, 0.01, 0.1, 0.5, 0.9, 0.99, 0.999)
    lines = [
        Line("measured", SPAM, [(band.predicted, band.observed) for band in bands]),
        Line("ideal", GUIDE, [(0, 0), (1, 1)], dashed=True),
    ]
    x, y = Axis("probability given", ticks, logit), Axis("share really spam", ticks, logit)
    return chart("Calibration", x, y, lines)
