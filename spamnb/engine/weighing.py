"""When weights are fitted: a few beside each change, and all of them once changes have built up."""

from collections.abc import Callable, Collection, Iterator
from itertools import chain, product, zip_longest

from spamnb.batches import batched
from spamnb.engine.classifier import weighted_model
from spamnb.features.kinds import kind_of
from spamnb.model.fitting import Fitter
from spamnb.model.weighted import SURE
from spamnb.store.session import Session
from spamnb.store.store import Store
from spamnb.store.views import View, view_of

# These bound costs, and say nothing about mail. One correction must take only milliseconds, and
# each transaction must stay short, so that other learners get their turn.
_MOST_ROUNDS = 8
# A round that moves the average push by less than this is the last.
_CALM = 0.05
_FITS_AT_ONCE = 100
_WEIGHTS_AT_ONCE = 4000
# Fitting one message with its replays takes as long as so many in a full fit.
_SINGLE_FIT_COST = 100
# A full fit goes over the messages many times. So many take about 40 MB, and are read only once.
_MESSAGES_KEPT = 40_000


def fit(session: Session, digests: Collection[bytes], *, always_replay: bool = False) -> None:
    """Fit these messages, and some others after each whose weight has changed or gone."""
    with view_of(session) as view:
        if not digests or view.top is not session or not view.totals.has_both_classes:
            return
        model = weighted_model(view)
        fitter = Fitter(model)
        for digest in sorted(digests):
            _test_presumption(view, fitter, digest)
            if _fit_one(view, fitter, digest) or always_replay:
                _replay(view, fitter, digest, model.parameters.replays)
                _fit_one(view, fitter, digest)  # last, so that a correction is left in force


def fit_pending(store: Store, counted: Collection[bytes] = ()) -> None:
    """After work on many messages, fit those that were counted, or all if that is no dearer."""
    with store.reading() as session, view_of(session) as view:
        if view.top is not session or not view.totals.has_both_classes:
            return
        changes = session.unfitted + abs(_size_under(view) - session.fitted_over)
        is_due = changes * _SINGLE_FIT_COST > view.totals.messages or (
            session.unfitted * 2 > session.totals.messages
        )
    if is_due:
        refit(store)
        return
    for digests in batched(sorted(counted), _FITS_AT_ONCE):
        with store.writing() as session:
            fit(session, digests)


def refit(store: Store) -> None:
    """Fit every weight from a snapshot, in an order that training can't affect, then publish."""
    with store.snapshot() as session, view_of(session) as view:
        if view.top is not session or not view.totals.has_both_classes:
            return
        unfitted, size_under = session.unfitted, _size_under(view)
        changes = [
            (digest, is_spam, *new)
            for (digest, is_spam, weight, is_doubted), new in zip(
                session.ledger.fits(), _full_fit(view), strict=True
            )
            if new != (weight, is_doubted)
        ]
    for batch in batched(changes, _WEIGHTS_AT_ONCE):
        with store.writing(in_bulk=True) as session:
            weights = []
            for digest, is_spam, weight, is_doubted in batch:
                entry = session.ledger.get(digest)
                # It may have been forgotten, relabelled or decided on meanwhile.
                if not entry or entry.is_spam != is_spam or (is_doubted and entry.origin == "hand"):
                    continue
                weights.append((entry, weight))
                if is_doubted != entry.is_doubted:
                    session.ledger.set_doubted(digest, is_doubted)
            session.set_weights(weights)
    with store.writing() as session:
        session.unfitted, session.fitted_over = max(0, session.unfitted - unfitted), size_under


def _size_under(view: View) -> int:
    return view.under.totals.messages if view.under else 0


def _full_fit(view: View) -> Iterator[tuple[int, bool]]:
    import numpy as np

    from spamnb.model import refit

    messages: Callable[[], refit.Batches] = view.top.batches_to_fit
    if view.top.totals.messages <= _MESSAGES_KEPT:
        messages = list(messages()).__iter__
    ham, spam = refit.class_counts(messages())
    words = refit.Vocabulary(spam, ham, np.zeros_like(spam), np.zeros_like(spam))
    for batch in view.top.words.in_batches(only_prefixed=not view.under):
        words.kinds[list(batch.values())] = list(map(kind_of, batch))
        if view.under and (shared := view.under.words.lookup(batch)):
            ids, counts = [batch[word] for word, _ in shared], np.array([c for _, c in shared]).T
            for column, more in zip((spam, ham, words.weights), counts, strict=True):
                column[ids] += more
    numbers = {"": 0}
    senders = [numbers.setdefault(each, len(numbers)) for each in view.top.ledger.senders()]
    del numbers
    return refit.refit(weighted_model(view), words, messages, senders)


def _test_presumption(view: View, fitter: Fitter, digest: bytes) -> None:
    """By the rule of `model.presumptions`, for the plainest mistakes. A full fit looks closer."""
    entry = view.top.ledger.get(digest)
    if not entry or entry.origin == "hand":
        return
    words = view.counts_of(entry.word_ids)
    log_odds = fitter.left_out_log_odds(words, entry.is_spam, entry.weight)
    if (-log_odds if entry.is_spam else log_odds) >= SURE:
        if entry.is_spam == view.top.senders.has_other_ham(entry):
            view.top.ledger.set_doubted(digest, True)
            view.top.set_weights([(entry, 0)])


def _replay(view: View, fitter: Fitter, seed: bytes, count: int) -> None:
    """Spam and ham, with and without a weight, in turn, until they no longer move."""
    entry, ledger = view.top.ledger.get(seed), view.top.ledger
    labels = (False, True) if entry and entry.is_spam else (True, False)
    strata = product((True, False), labels)
    samples = [
        ledger.sample(seed, label, weighted, count * _MOST_ROUNDS) for weighted, label in strata
    ]
    for start in range(0, count * _MOST_ROUNDS, count or 1):
        taken = zip_longest(*(sample[start : start + count] for sample in samples))
        moves = [_fit_one(view, fitter, each) for each in chain.from_iterable(taken) if each]
        if sum(moves) <= _CALM * len(moves):
            break


def _fit_one(view: View, fitter: Fitter, digest: bytes) -> float:
    if not (entry := view.top.ledger.get(digest)) or entry.is_doubted:
        return 0
    words, by_hand = view.counts_of(entry.word_ids), entry.origin == "hand"
    weight, move = fitter.fit(words, entry.is_spam, entry.weight, by_hand)
    view.top.set_weights([(entry, weight)])
    return move
