"""Dropping the oldest messages."""

import time
from bisect import bisect_left
from collections import Counter

from spamnb.engine.weighing import fit_pending
from spamnb.errors import SettingsError
from spamnb.jobs.labelled import batches
from spamnb.jobs.train import dismiss
from spamnb.jobs.upkeep import each_store, raise_any
from spamnb.settings import Settings
from spamnb.store.copying import compact
from spamnb.store.store import Store
from spamnb.units import DAY_SECONDS


def prune(store: Store, settings: Settings, dry_run: bool) -> dict[str, int]:
    if settings.prune_days is None and settings.prune_keep is None:
        raise SettingsError("say what to prune, with --days or --keep")
    dropped = Counter[str]()

    def prune_one(each: Store) -> None:
        counts = drop_oldest(each, settings, dry_run)
        dropped.update(counts)
        if counts.total() and not dry_run:
            compact(each)

    raise_any(each_store(store, settings, prune_one))
    return {label: dropped[label] for label in ("spam", "ham")}


def drop_oldest(store: Store, settings: Settings, dry_run: bool = False) -> Counter[str]:
    """Drop the oldest messages.

    Their words are erased, and later mail takes the space. No learner waits for long.
    """
    with store.snapshot() as session:
        doomed = {
            label: _oldest(session.ledger.arrivals(label == "spam"), settings)
            for label in ("spam", "ham")
        }
    if not dry_run and any(doomed.values()):
        for label, digests in doomed.items():
            for batch in batches(digests):
                dismiss(store, batch, decided=0, is_spam=label == "spam")
        fit_pending(store)
    return Counter({label: len(digests) for label, digests in doomed.items()})


def _oldest(arrivals: list[tuple[float, bytes]], settings: Settings) -> list[bytes]:
    count = 0
    if settings.prune_days is not None:
        count = bisect_left(arrivals, (time.time() - settings.prune_days * DAY_SECONDS, b""))
    if settings.prune_keep is not None:
        count = max(count, len(arrivals) - settings.prune_keep)
    count = min(count, max(0, len(arrivals) - settings.prune_floor))
    return [digest for _, digest in arrivals[:count]]
