"""Whether the stores are sound and still being trained."""

import time

from spamnb.engine.weighing import fit_pending
from spamnb.errors import StoreError
from spamnb.jobs.upkeep import each_store
from spamnb.settings import Settings
from spamnb.store import audit
from spamnb.store.store import Store


def check(store: Store, settings: Settings, repair: bool, max_age: float | None) -> list[str]:
    def check_one(each: Store) -> None:
        if repair:
            audit.repair(each)
        if faults := audit.faults(each):
            raise StoreError(f"{each.path}: {'; '.join(faults)}")
        if repair:
            fit_pending(each)

    faults = each_store(store, settings, check_one)
    if max_age is not None and not faults:
        with store.reading() as session:
            trained_at = session.trained_at
        if trained_at is None:
            faults.append(f"{store.path}: training has stalled: there has been none")
        elif (hours := (time.time() - trained_at) / 3600) > max_age / 3600:
            faults.append(f"{store.path}: training has stalled: the last was {hours:.1f} hours ago")
    return faults
