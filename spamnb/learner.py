"""Lessons to counts and weights."""

import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain, product, repeat, zip_longest
from typing import Literal, NamedTuple

from spamnb.bayes.fitting import Fitter, weight_to_reach
from spamnb.bayes.probability import logit
from spamnb.bayes.weighted import Weighted
from spamnb.settings import Settings
from spamnb.store.ledger import Entry, Origin
from spamnb.store.session import Session
from spamnb.tokenizer import is_context

Outcome = Literal["new", "known", "relabelled"]

# From each of: spam and ham, with and without a weight.
_REPLAYS, _THOROUGH_REPLAYS = 2, 6
_PAID_PER_LESSON = 2
_LOPSIDED = 4
# With fewer of a class, forcing a verdict would take weights that swamp everything else.
_ENOUGH_TO_INSIST = 20
_CLEARANCE = 0.5
# A message that scores so far on its own side would be fitted no weight.
_PLAINLY_RIGHT = 9.0


class Lesson(NamedTuple):
    digest: bytes
    words: Collection[str]
    is_spam: bool
    origin: Origin
    decided: float
    arrived: float


def count(session: Session, lessons: Sequence[Lesson]) -> list[Outcome]:
    """Put messages in the ledger and the counts, leaving their weights to be fitted."""
    outcomes: list[Outcome] = []
    taken: dict[bytes, Lesson] = {}
    outdated = []
    for lesson in lessons:
        entry = session.ledger.get(lesson.digest)
        if lesson.digest in taken or _is_settled(session, lesson, entry):
            outcomes.append("known")
            continue
        outcomes.append("relabelled" if entry else "new")
        if entry:
            outdated.append(entry)
            # Whoever tells a command that a label was wrong is correcting it by hand.
            origin = "hand" if lesson.decided else lesson.origin
            lesson = lesson._replace(origin=origin, arrived=min(entry.arrived, lesson.arrived))
        taken[lesson.digest] = lesson
    session.remove(outdated)
    add(session, taken.values())
    if lessons:
        session.trained_at = time.time()
    return outcomes


def add(session: Session, lessons: Collection[Lesson], weights: Iterable[int] = repeat(0)) -> None:
    """Count messages that aren't in the ledger."""
    id_of = session.words.intern(set[str]().union(*[each.words for each in lessons])).__getitem__
    session.add(
        [
            Entry(digest, is_spam, weight, origin, decided, arrived, list(map(id_of, words)))
            for (digest, words, is_spam, origin, decided, arrived), weight in zip(
                lessons, weights, strict=False
            )
        ]
    )
    session.unfitted += len(lessons)


def refresh(session: Session, words: Mapping[bytes, Collection[str]]) -> None:
    """Give those of these messages that are in the ledger new words, keeping their labels."""
    entries = list(filter(None, map(session.ledger.get, words)))
    session.remove(entries)
    add(session, [lesson_from(entry, words[entry.digest]) for entry in entries])


def lesson_from(entry: Entry, words: Collection[str]) -> Lesson:
    return Lesson(entry.digest, words, entry.is_spam, entry.origin, entry.decided, entry.arrived)


def learn(
    session: Session, lesson: Lesson, settings: Settings, score: float | None = None
) -> Outcome:
    """Count and fit one message. `score` is its log-odds beforehand, if that is at hand."""
    if score is None or settings.scoring != "weighted":
        score = _score(session, lesson.words)
    (outcome,) = count(session, [lesson])
    if outcome == "known":
        return outcome
    sign, cutoff = (1, settings.spam_cutoff) if lesson.is_spam else (-1, settings.ham_cutoff)
    goal = logit(cutoff) + sign * _CLEARANCE
    _fit_one(session, lesson, sign * score, outcome == "relabelled")
    if lesson.origin == "hand" and sign * score < sign * goal:
        _insist(session, lesson, goal)
    return outcome


def dismiss(
    session: Session, digests: Iterable[bytes], decided: float, is_spam: bool | None
) -> int:
    """Take messages out exactly, only those of one class if it is given, and say how many."""
    known = filter(None, map(session.ledger.get, set(digests)))
    entries = [entry for entry in known if is_spam in (None, entry.is_spam)]
    session.remove(entries)
    session.unfitted += len(entries)
    for entry in entries:
        session.ledger.dismiss(entry.digest, decided)
    return len(entries)


def fit(session: Session, digests: Collection[bytes]) -> None:
    """Fit a few freshly counted messages."""
    if session.totals.has_both_classes:
        session.unfitted = max(0, session.unfitted - len(digests))
        fitter = Fitter(session.totals)
        for digest in sorted(digests):
            if weight := _refit(session, fitter, digest):
                _replay(session, fitter, digest, weight > 0, _REPLAYS)


def _fit_one(session: Session, lesson: Lesson, rightness: float, is_relabel: bool) -> None:
    """`rightness` is how far the message had scored on its own side."""
    totals = session.totals
    if not totals.has_both_classes:
        return
    fitter = Fitter(totals)
    has_weight = rightness < _PLAINLY_RIGHT and _refit(session, fitter, lesson.digest)
    # A fit against a far smaller class won't hold once that class grows. Such messages stay owed,
    # and later lessons pay them off with more replays.
    own, other = (totals.spam, totals.ham) if lesson.is_spam else (totals.ham, totals.spam)
    is_paying = False
    if own <= _LOPSIDED * other:
        is_paying = session.unfitted > 1
        session.unfitted = max(0, session.unfitted - 1 - _PAID_PER_LESSON)
    if is_paying or is_relabel:  # others' weights had balanced the old label's
        _replay(session, fitter, lesson.digest, lesson.is_spam, _THOROUGH_REPLAYS)
    elif has_weight:
        _replay(session, fitter, lesson.digest, lesson.is_spam, _REPLAYS)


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


def _is_settled(session: Session, lesson: Lesson, entry: Entry | None) -> bool:
    """Whether the lesson leaves the counts as they are. A firmer origin is still recorded."""
    if lesson.origin == "auto":  # the filter's own verdict never overrides a person
        return entry is not None or session.ledger.dismissed_at(lesson.digest) is not None
    if entry is None or entry.is_spam != lesson.is_spam:
        return False
    if lesson.origin == "hand" or entry.origin == "auto":
        session.ledger.set_origin(entry.digest, lesson.origin, lesson.decided)
    return True


def _insist(session: Session, lesson: Lesson, goal: float) -> None:
    """Raise a message's weight, within bounds, until its log-odds reach the goal."""
    totals = session.totals
    if min(totals.spam, totals.ham) < _ENOUGH_TO_INSIST:
        return
    words = dict(session.words.lookup(lesson.words))
    if extra := weight_to_reach(Weighted(totals, is_context), words, lesson.is_spam, goal):
        entry = session.ledger.get(lesson.digest)
        assert entry
        session.set_weights([(entry, entry.weight + extra)])


def _score(session: Session, words: Collection[str]) -> float:
    if not session.totals.has_both_classes:
        return 0.0
    scoring = Weighted(session.totals, is_context)
    terms = [scoring.terms(word, counts) for word, counts in session.words.lookup(words)]
    return scoring.log_odds(terms, len(words) - len(terms))
