"""Lessons to counts and weights."""

import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import repeat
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
_REPLAYS = 2
# With fewer of a class, forcing a verdict would take weights that swamp everything else.
_ENOUGH_TO_INSIST = 20
_CLEARANCE = 0.5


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


def learn(session: Session, lesson: Lesson, settings: Settings) -> Outcome:
    """Count and fit one message."""
    (outcome,) = count(session, [lesson])
    if outcome != "known":
        fit(session, [lesson.digest])
        if lesson.origin == "hand":
            _insist(session, lesson, settings)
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
    """Fit freshly counted messages, each followed by a few stored ones of both classes.

    Without those replays, a run of one class would drag every score its way.
    """
    if not session.totals.has_both_classes:
        return
    session.unfitted = max(0, session.unfitted - len(digests))
    fitter = Fitter(session.totals)

    def refit(digest: bytes) -> int:
        if not (entry := session.ledger.get(digest)):
            return 0
        weight = fitter.fit(session.words.counts(entry.word_ids), entry.is_spam, entry.weight)
        return session.set_weight(entry, weight).weight

    for digest in sorted(digests):
        if weight := refit(digest):
            for weighted in (True, False):
                for is_spam in (weight < 0, weight > 0):
                    for other in session.ledger.sample(digest, is_spam, weighted, _REPLAYS):
                        refit(other)


def _is_settled(session: Session, lesson: Lesson, entry: Entry | None) -> bool:
    """Whether the lesson leaves the counts as they are. A firmer origin is still recorded."""
    if lesson.origin == "auto":  # the filter's own verdict never overrides a person
        return entry is not None or session.ledger.dismissed_at(lesson.digest) is not None
    if entry is None or entry.is_spam != lesson.is_spam:
        return False
    if lesson.origin == "hand" or entry.origin == "auto":
        session.ledger.set_origin(entry.digest, lesson.origin, lesson.decided)
    return True


def _insist(session: Session, lesson: Lesson, settings: Settings) -> None:
    """Raise a message's weight, within bounds, until it gets the verdict it was taught."""
    totals = session.totals
    if min(totals.spam, totals.ham) < _ENOUGH_TO_INSIST:
        return
    if lesson.is_spam:
        goal = logit(settings.spam_cutoff) + _CLEARANCE
    else:
        goal = logit(settings.ham_cutoff) - _CLEARANCE
    words = dict(session.words.lookup(lesson.words))
    if extra := weight_to_reach(Weighted(totals, is_context), words, lesson.is_spam, goal):
        entry = session.ledger.get(lesson.digest)
        assert entry
        session.set_weight(entry, entry.weight + extra)
