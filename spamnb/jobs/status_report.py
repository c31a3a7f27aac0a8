"""The status as one page with charts."""

import time

from spamnb.jobs.history import Delivered
from spamnb.jobs.pages.charts import Bars, bar_chart
from spamnb.jobs.pages.page import GUIDE, HAM, SPAM, heading, page, paragraphs, side_by_side, table
from spamnb.jobs.tallies import PERSON_COLUMNS, WEEK_COLUMNS, Person, Week


def report(
    overview: list[str], weeks: list[Week], people: list[Person], doubtful: list[Delivered]
) -> str:
    parts = [paragraphs(*overview)]
    if weeks:
        verdicts = [
            Bars("Spam", SPAM, [week.spam for week in weeks]),
            Bars("Ham", HAM, [week.ham for week in weeks]),
            Bars("Unsure", GUIDE, [week.unsure for week in weeks]),
        ]
        mistakes = [
            Bars("Spam missed", SPAM, [week.missed for week in weeks]),
            Bars("Ham misfiled", HAM, [week.misfiled for week in weeks]),
        ]
        parts += [
            side_by_side(
                _weekly("Mail by verdict", weeks, verdicts),
                _weekly("Mistakes that you corrected", weeks, mistakes),
            ),
            heading("Week by week"),
            table(WEEK_COLUMNS, map(Week.cells, weeks)),
        ]
    if people:
        parts += [heading("People"), table(PERSON_COLUMNS, people)]
    if doubtful:
        parts += [
            heading("In Junk, and most likely to be good"),
            paragraphs(
                "These had the lowest scores of all that was called Spam and not corrected."
            ),
            table(("Day", "Sender", "Subject", "Probability"), map(_cells, doubtful)),
        ]
    return page("spamnb status", *parts)


def _weekly(title: str, weeks: list[Week], series: list[Bars]) -> str:
    """A chart of the weeks, or nothing if all its counts are zero."""
    if not any(any(each.heights) for each in series):
        return ""
    days = [f"{week.start:%b} {week.start.day}" for week in weeks]
    return bar_chart(title, days, "week of", "messages", series)


def _cells(entry: Delivered) -> tuple[str, ...]:
    day = time.strftime("%b %d", time.localtime(entry.time))
    return day, entry.sender, entry.subject, f"{entry.probability:.4f}"
