"""Whether a store is sound and still being trained."""

import time

from spamnb.store import audit
from spamnb.store.store import Store


def check(store: Store, repair: bool, max_age: float | None) -> list[str]:
    store.require()
    if repair:
        audit.repair(store)
    faults = audit.faults(store)
    if max_age is not None and not faults:
        with store.reading() as session:
            trained_at = session.trained_at
        if trained_at is None:
            faults.append("training has stalled: there has been none")
        elif (age := time.time() - trained_at) > max_age:
            faults.append(f"training has stalled: the last was {age / 3600:.1f} hours ago")
    return faults
