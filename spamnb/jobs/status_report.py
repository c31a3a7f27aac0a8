"""The status as one page with charts."""

import time

from spamnb.jobs.pages.charts import Axis, Line, chart, even_ticks
from spamnb.jobs.pages.page import GUIDE, HAM, SPAM, heading, page, paragraphs, side_by_side, table
from spamnb.jobs.status import WEEK_COLUMNS, Status, Week


def report(status: Status) -> str:
    parts = [paragraphs(*status.overview())]
    if status.weeks:
        verdicts = {"spam": SPAM, "ham": HAM, "unsure": GUIDE}
        parts += [
            side_by_side(
                _weekly("Mail by verdict", status.weeks, verdicts),
                _weekly(
                    "Mistakes that you corrected", status.weeks, {"missed": SPAM, "misfiled": HAM}
                ),
            ),
            heading("Week by week"),
            table(WEEK_COLUMNS, map(Week.cells, status.weeks)),
        ]
    if status.doubtful:
        rows = [
            (
                time.strftime("%b %d", time.localtime(it.time)),
                it.sender,
                it.subject,
                f"{it.probability:.4f}",
            )
            for it in status.doubtful
        ]
        parts += [
            heading("In Junk, and most likely to be good"),
            paragraphs(
                "These had the lowest scores of all that was called Spam and not corrected."
            ),
            table(("Day", "Sender", "Subject", "Probability"), rows),
        ]
    return page("spamnb status", *parts)


def _weekly(title: str, weeks: list[Week], colours: dict[str, str]) -> str:
    lines = [
        # A step for each week, so that a single one shows too.
        Line(
            name,
            colour,
            [(n + side, getattr(w, name)) for n, w in enumerate(weeks) for side in (0, 1)],
        )
        for name, colour in colours.items()
    ]
    tallest = max(height for line in lines for _, height in line.points)
    x = Axis(f"weeks from {weeks[0].start.isoformat()}", even_ticks(0, len(weeks), whole=True))
    return chart(title, x, Axis("messages a week", even_ticks(0, tallest, whole=True)), lines)
