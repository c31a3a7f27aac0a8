"""The history and status of a whole site, for whoever can read its files. Nothing is changed."""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from datetime import date
from heapq import merge

from spamnb.errors import SettingsError, StoreError, describe
from spamnb.jobs.history import Delivered, delivered
from spamnb.jobs.status import Status, most_likely_good, status
from spamnb.jobs.tallies import Person, Week
from spamnb.settings import HISTORY_SUFFIX, IN_MEMORY, PERSONAL_SUFFIX, Settings, is_user_name
from spamnb.store.history import History, ReadOnlyHistory
from spamnb.store.store import Store


def site_history(
    settings: Settings, days: float | None, verdict: str | None, search: str | None
) -> Iterator[Delivered]:
    """Everybody's history, newest first. An error at the end names what couldn't be read."""
    failures = []

    def of_one(own: Settings) -> Iterator[Delivered]:
        try:
            for each in delivered(_history_of(own), Store(own.store), days, verdict, search):
                yield each._replace(user=own.user)
        except (StoreError, OSError) as error:
            failures.append(describe(error))

    everyone = [settings, *_people(settings)]
    yield from merge(*map(of_one, everyone), key=lambda each: -each.time)
    if failures:
        more = f" (and {len(failures) - 1} more)" if len(failures) > 1 else ""
        raise StoreError(f"{failures[0]}{more}")


def site_status(settings: Settings, shared: Store) -> Status:
    people = _people(settings)
    whole = status(shared, settings, _history_of(settings))
    weeks, problems, doubtful = [*whole.weeks], [*whole.problems], whole.doubtful
    users = []
    for own in people:
        assert own.user
        try:
            with closing(Store(own.store)) as store:
                store.shared = shared
                found = status(store, own, _history_of(own), is_brief=True)
        except (StoreError, OSError) as error:
            problems.append(f"{own.user}: {describe(error)}.")
            continue
        weeks += found.weeks
        problems += (f"{own.user}: {each}" for each in found.problems)
        named = (each._replace(user=own.user) for each in found.doubtful)
        doubtful = most_likely_good([*doubtful, *named])
        learnt = (found.spam - whole.spam, found.ham - whole.ham)
        users.append(Person(own.user, *learnt, *_summed(date.min, found.weeks).counts()))
    if os.path.exists(settings._replace(user="root").store):
        problems.append(
            "root has a store, most likely from `spamc -L` without -u. It helps nobody."
        )
    return whole._replace(weeks=_by_week(weeks), problems=problems, doubtful=doubtful, users=users)


def _people(settings: Settings) -> list[Settings]:
    """The settings of each person who has a store or a history."""
    if settings.user is not None or settings.db == IN_MEMORY:
        raise SettingsError("--all-users needs the shared store, and so doesn't go with --user")
    files = os.listdir(settings.users) if os.path.lexists(settings.users) else []
    stores = {name.removesuffix(HISTORY_SUFFIX) for name in files}
    names = [
        store.removesuffix(PERSONAL_SUFFIX) for store in stores if store.endswith(PERSONAL_SUFFIX)
    ]
    everyone = (settings._replace(user=name) for name in sorted(filter(is_user_name, names)))
    return [each for each in everyone if each.store != settings.db]


def _history_of(settings: Settings) -> History:
    return ReadOnlyHistory(settings.store + HISTORY_SUFFIX, settings.history_days)


def _by_week(weeks: list[Week]) -> list[Week]:
    by_start = defaultdict(list)
    for week in weeks:
        by_start[week.start].append(week)
    return [_summed(start, by_start[start]) for start in sorted(by_start)]


def _summed(start: date, weeks: list[Week]) -> Week:
    return Week(start, *map(sum, zip(*(week.counts() for week in weeks), strict=True)))
