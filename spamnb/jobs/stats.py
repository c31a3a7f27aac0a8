"""A description of the store."""

import os
from typing import Any

from spamnb.jobs.history import iso_time
from spamnb.settings import Settings
from spamnb.store.store import Store


def stats(store: Store, settings: Settings, telling: int) -> dict[str, Any]:
    with store.snapshot() as session:
        totals, trained_at = session.totals, session.trained_at
        words = {
            f"{label}_words": [
                {"word": word, "spam": spam, "ham": ham}
                for word, spam, ham in session.words.most_telling(label == "spam", telling)
            ]
            for label in ("spam", "ham")
        }
    messages = totals.spam + totals.ham
    found: dict[str, Any] = {
        "db": settings.store,
        "config": settings.config,
        "users": settings.users,
        "bytes": os.path.getsize(store.path) if os.path.isfile(store.path) else 0,
        "spam": totals.spam,
        "ham": totals.ham,
        "words": totals.words,
        "spam_share": totals.spam / messages if messages else None,
        "last_training": trained_at and iso_time(trained_at),
        **words,
    }
    if store.shared:
        found["shared"] = stats(store.shared, settings._replace(user=None), telling)
    return found
