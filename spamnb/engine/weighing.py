"""Fitting the weights of stored messages, a few at a time and without numpy."""

from collections.abc import Collection
from itertools import chain, product, zip_longest

from spamnb.features import is_context
from spamnb.model.fitting import Fitter, weight_to_reach
from spamnb.model.probability import logit
from spamnb.model.weighted import Weighted
from spamnb.store.session import Session

# From each of: spam and ham, with and without a weight.
_REPLAYS, _THOROUGH_REPLAYS = 2, 6
_PAID_PER_LESSON = 2
_LOPSIDED = 4
# With fewer of a class, forcing a verdict would take weights that swamp everything else.
_ENOUGH_TO_INSIST = 20
_CLEARANCE = 0.5
# A message that scores so far on its own side would be fitted no weight.
_PLAINLY_RIGHT = 9.0


def score(session: Session, words: Collection[str]) -> float:
    if not session.totals.has_both_classes:
        return 0.0
    scoring = Weighted(session.totals, is_context)
    terms = [scoring.terms(word, counts) for word, counts in session.words.lookup(words)]
    return scoring.log_odds(terms, len(words) - len(terms))


def fit_few(session: Session, digests: Collection[bytes]) -> None:
    """Fit a few freshly counted messages."""
    if session.totals.has_both_classes:
        session.unfitted = max(0, session.unfitted - len(digests))
        fitter = Fitter(session.totals)
        for digest in sorted(digests):
            if weight := _refit(session, fitter, digest):
                _replay(session, fitter, digest, weight > 0, _REPLAYS)


def fit_one(
    session: Session, digest: bytes, is_spam: bool, before: float, is_relabel: bool
) -> None:
    """Fit a freshly counted message, whose log-odds had been `before`."""
    totals = session.totals
    if not totals.has_both_classes:
        return
    fitter = Fitter(totals)
    has_weight = (before if is_spam else -before) < _PLAINLY_RIGHT and _refit(
        session, fitter, digest
    )
    # A fit against a far smaller class won't hold once that class grows. Such messages stay owed,
    # and later lessons pay them off with more replays.
    own, other = (totals.spam, totals.ham) if is_spam else (totals.ham, totals.spam)
    is_paying = False
    if own <= _LOPSIDED * other:
        is_paying = session.unfitted > 1
        session.unfitted = max(0, session.unfitted - 1 - _PAID_PER_LESSON)
    if is_paying or is_relabel:  # others' weights had balanced the old label's
        _replay(session, fitter, digest, is_spam, _THOROUGH_REPLAYS)
    elif has_weight:
        _replay(session, fitter, digest, is_spam, _REPLAYS)


def insist(
    session: Session, digest: bytes, words: Collection[str], before: float, cutoff: float
) -> None:
    """Raise a message's weight, within bounds, until it is past its class's cut-off."""
    totals, entry = session.totals, session.ledger.get(digest)
    assert entry
    sign = 1 if entry.is_spam else -1
    goal = logit(cutoff) + sign * _CLEARANCE
    if sign * before < sign * goal and min(totals.spam, totals.ham) >= _ENOUGH_TO_INSIST:
        counts = dict(session.words.lookup(words))
        extra = weight_to_reach(Weighted(totals, is_context), counts, entry.is_spam, goal)
        session.set_weights([(entry, entry.weight + extra)])


def _replay(session: Session, fitter: Fitter, seed: bytes, is_spam: bool, count: int) -> None:
    """Fit some stored messages again. Otherwise a run of one class drags every score its way."""
    strata = product((True, False), (not is_spam, is_spam))
    samples = [session.ledger.sample(seed, label, weighted, count) for weighted, label in strata]
    for digest in filter(None, chain.from_iterable(zip_longest(*samples))):
        _refit(session, fitter, digest)


def _refit(session: Session, fitter: Fitter, digest: bytes) -> int:
    if not (entry := session.ledger.get(digest)):
        return 0
    weight = fitter.fit(session.words.counts(entry.word_ids), entry.is_spam, entry.weight)
    session.set_weights([(entry, weight)])
    return weight
