"""How the filter is doing, week by week, and what to do about anything wrong."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import date, timedelta
from heapq import nsmallest
from typing import Any, NamedTuple, TextIO

from spamnb.jobs import advice
from spamnb.jobs.advice import Habit
from spamnb.jobs.history import Delivered, delivered
from spamnb.jobs.status_report import report
from spamnb.jobs.tallies import Person, Week
from spamnb.settings import Settings
from spamnb.store.history import History
from spamnb.store.session import Session
from spamnb.store.store import Store
from spamnb.store.views import View, view_of
from spamnb.units import DAY_SECONDS

_STOPPED_DAYS, _STALE_DAYS, _RECENT_DAYS = 2, 60, 14
_DOUBTFUL_LISTED = 20
_FAR_BEHIND_SECONDS = 60
# Fewer mistakes than this are no trend.
_SOME_MISSES, _SOME_MISFILED = 5, 3
_RISE = 1.5


class Status(NamedTuple):
    """How the filter is doing.

    `spam` and `ham` count what is learnt. `doubtful` is what in Junk is most likely good.
    """

    spam: int
    ham: int
    weeks: list[Week]
    problems: list[str]
    doubtful: list[Delivered]
    has_history: bool
    seconds_behind: float | None = None
    users: list[Person] | None = None

    def overview(self) -> list[str]:
        lines = [f"Learnt: {self.spam} spam and {self.ham} ham."]
        if self.seconds_behind is not None:
            lines.append(
                f"This follower is at most {self.seconds_behind:.0f} s behind the primary."
            )
        if not self.has_history:
            lines.append("The history is off (history_days), so deliveries aren't counted.")
        elif not self.weeks:
            lines.append("No deliveries have been recorded yet.")
        return lines + (self.problems or ["Nothing needs your attention."])

    def as_dict(self) -> dict[str, Any]:
        users = {} if self.users is None else {"users": [each._asdict() for each in self.users]}
        return {
            "spam": self.spam,
            "ham": self.ham,
            "weeks": [week._asdict() | {"start": week.start.isoformat()} for week in self.weeks],
            "problems": self.problems,
            "seconds_behind": self.seconds_behind,
            "doubtful": [each.as_dict() for each in self.doubtful],
            **users,
        }

    def write_report(self, out: TextIO) -> None:
        out.write(report(self.overview(), self.weeks, self.users or [], self.doubtful))


def status(
    store: Store,
    settings: Settings,
    history: History,
    habit: Habit | None = None,
    is_brief: bool = False,
) -> Status:
    """The filter's status. One that `is_brief` has only the problems that show in the history."""
    with store.snapshot() as session, view_of(session) as view:
        totals = view.totals
        last_run = session.sightings.last_run()
        habit = habit or _habit(settings, last_run)
        problems = [] if is_brief else _problems(session, view, settings, habit, last_run)
        behind = session.seconds_behind(store.path)
    if behind and behind > _FAR_BEHIND_SECONDS:
        problems.append("Check Litestream here and on the primary, and `spamnb serve` there.")
    tallies = _Tallies()
    doubtful = most_likely_good(tallies.counting(delivered(history, store)))
    problems += tallies.problems(habit)
    return Status(
        totals.spam, totals.ham, tallies.weeks(), problems, doubtful, history.is_on, behind
    )


def _problems(
    session: Session, view: View, settings: Settings, habit: Habit, last_run: float
) -> list[str]:
    accounts = ((each.name, session.accounts.get(each.name)) for each in settings.imap)
    return [
        *(f"{name}: {state.problem}." for name, state in accounts if state.problem),
        *advice.too_little(view, habit),
        *advice.ham_from_elsewhere(view, habit),
        *_stalled(settings, habit, last_run, view.top.trained_at),
    ]


def most_likely_good(entries: Iterable[Delivered]) -> list[Delivered]:
    """The mail most likely to be good, of what was filed away by its score."""
    filed = (each for each in entries if each.is_filed_away and not each.reason)
    return nsmallest(_DOUBTFUL_LISTED, filed, key=lambda each: each.probability)


def _habit(settings: Settings, last_run: float) -> Habit:
    if settings.spam or settings.ham:
        return Habit.RETRAIN
    if settings.imap:
        return Habit.IMAP
    return Habit.RETRAIN if last_run else Habit.TRAIN


def _stalled(
    settings: Settings, habit: Habit, last_retrain: float, trained_at: float | None
) -> list[str]:
    def days_since(moment: float) -> int:
        return int((time.time() - moment) / DAY_SECONDS)

    command = "imap" if habit is Habit.IMAP else "retrain"
    if last_retrain and days_since(last_retrain) >= _STOPPED_DAYS:
        when = f"`{command}` last ran {days_since(last_retrain)} days ago"
    elif last_retrain and days_since(trained_at or 0) >= _STOPPED_DAYS:
        when = f"`{command}` runs, but can't read all its folders"
    elif not last_retrain and (settings.spam or settings.ham):
        when = "Folders are set for `retrain`, but it has never run"
    elif not last_retrain and settings.imap:
        when = "An account is set for `imap`, but it has never finished a run"
    elif trained_at and days_since(trained_at) >= _STALE_DAYS:
        return [
            f"Nothing has been taught for {days_since(trained_at)} days. Set up `spamnb retrain`."
        ]
    else:
        return []
    return [f"{when}. Check its cron job or service, and try `spamnb {command} --verbose`."]


class _Tallies:
    def __init__(self) -> None:
        self._weeks: dict[date, Counter[str]] = defaultdict(Counter)
        self._earlier, self._recent = Counter[str](), Counter[str]()
        self._last_failure: str | None = None

    def counting(self, entries: Iterable[Delivered]) -> Iterator[Delivered]:
        """Pass the entries on, newest first as they come, and count them on the way."""
        recent_from = time.time() - _RECENT_DAYS * DAY_SECONDS
        for number, each in enumerate(entries):
            if number == 0 and each.verdict == "unsure":
                self._last_failure = each.reason
            day = date.fromtimestamp(each.time)
            period = self._recent if each.time >= recent_from else self._earlier
            for tally in (self._weeks[day - timedelta(day.weekday())], period):
                tally[each.verdict] += 1
                tally["missed"] += each.correction == "spam"
                tally["misfiled"] += each.correction == "ham" and each.verdict == "spam"
            yield each

    def weeks(self) -> list[Week]:
        """The weeks' counts, oldest first, with any quiet weeks between."""
        first, last = min(self._weeks, default=date.max), max(self._weeks, default=date.min)
        starts = (first + timedelta(days) for days in range(0, (last - first).days + 1, 7))
        return [Week(day, **self._weeks[day]) for day in starts]

    def problems(self, habit: Habit) -> list[str]:
        found = []
        if self._last_failure:
            found.append(f"The latest delivery wasn't scored: {self._last_failure}.")
        now, before = _share_missed(self._recent), _share_missed(self._earlier)
        can_compare = self._recent["missed"] >= _SOME_MISSES and self._earlier["spam"]
        if can_compare and now > _RISE * before:
            found.append(
                f"Misses are rising: {now:.0%} of the spam in the last two weeks, against "
                f"{before:.0%} before. {habit.to_teach('spam')} `spamnb explain --id` shows "
                "whether a wrong label or a trusted sender lets them in."
            )
        if (misfiled := self._recent["misfiled"]) >= _SOME_MISFILED:
            found.append(
                f"{misfiled} good messages were called Spam in the last two weeks. "
                f"{habit.to_teach('ham')} `spamnb allow` settles it for a sender."
            )
        return found


def _share_missed(tally: Counter[str]) -> float:
    return tally["missed"] / max(1, tally["missed"] + tally["spam"])
