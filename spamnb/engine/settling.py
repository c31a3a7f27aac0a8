"""Fitting weights after many messages were counted or removed."""

from collections.abc import Collection

from spamnb.engine import weighing
from spamnb.store.store import Store

# Each transaction stays short, so that other learners get their turn.
_FITS_AT_ONCE = 100
_WEIGHTS_AT_ONCE = 4000


def settle(store: Store, counted: Collection[bytes]) -> None:
    """Fit a few new messages one by one, or refit them all once enough changes have built up."""
    with store.reading() as session:
        size, unfitted = session.totals.spam + session.totals.ham, session.unfitted
        if not (counted or unfitted) or not session.totals.has_both_classes:
            return
    if max(unfitted, len(counted)) > min(size // 10, max(100, size // 100)):
        refit(store)
        return
    digests = sorted(counted)
    for start in range(0, len(digests), _FITS_AT_ONCE):
        with store.writing() as session:
            weighing.fit_few(session, digests[start : start + _FITS_AT_ONCE])


def refit(store: Store) -> None:
    """Fit every weight from a snapshot, in an order that training can't affect, then publish."""
    from spamnb.model.refit import refit as fitted_weights

    with store.snapshot() as session:
        if not session.totals.has_both_classes:
            return
        unfitted = session.unfitted
        weights = fitted_weights(session.totals, session.ledger.packed)
        changes = [
            (digest, is_spam, weight)
            for (digest, is_spam, old, _), weight in zip(
                session.ledger.labels(), weights, strict=True
            )
            if weight != old
        ]
    for start in range(0, len(changes), _WEIGHTS_AT_ONCE):
        with store.writing() as session:
            session.set_weights(
                (entry, weight)
                for digest, is_spam, weight in changes[start : start + _WEIGHTS_AT_ONCE]
                # Unless it was forgotten or relabelled meanwhile.
                if (entry := session.ledger.get(digest)) and entry.is_spam == is_spam
            )
    with store.writing() as session:
        session.unfitted = max(0, session.unfitted - unfitted)
