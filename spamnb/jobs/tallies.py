"""Counts of delivered verdicts and of their corrections."""

from datetime import date
from typing import NamedTuple

_COUNTS = ("Spam", "Ham", "Unsure", "Spam missed", "Ham misfiled")
WEEK_COLUMNS = ("Week of", *_COUNTS)
PERSON_COLUMNS = ("User", "Taught spam", "Taught ham", *_COUNTS)


class Week(NamedTuple):
    """One week's verdicts and corrections.

    It starts on a Monday. `missed` was later taught as spam, and `misfiled` as ham after Spam.
    """

    start: date
    spam: int = 0
    ham: int = 0
    unsure: int = 0
    missed: int = 0
    misfiled: int = 0

    def counts(self) -> tuple[int, int, int, int, int]:
        return self.spam, self.ham, self.unsure, self.missed, self.misfiled

    def cells(self) -> list[object]:
        return [self.start.isoformat(), *self.counts()]


class Person(NamedTuple):
    """What one person has taught, and the counts of a `Week` for all of their history."""

    user: str
    learnt_spam: int
    learnt_ham: int
    spam: int
    ham: int
    unsure: int
    missed: int
    misfiled: int
