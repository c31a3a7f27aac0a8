"""Putting messages into the ledger and the counts, and taking them out."""

import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import repeat
from typing import Literal, NamedTuple

from spamnb.engine import weighing
from spamnb.settings import Settings
from spamnb.store.ledger import Dismissal, Entry, Origin
from spamnb.store.session import Session

Outcome = Literal["new", "known", "relabelled"]

# What is left of a streak of spam after each ham.
_STREAK_KEPT = 0.8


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
            lesson = lesson._replace(arrived=min(entry.arrived, lesson.arrived))
        taken[lesson.digest] = lesson
    session.remove(outdated)
    add(session, taken.values())
    session.totals.spam_streak *= _STREAK_KEPT ** sum(not x.is_spam for x in taken.values())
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
        score = weighing.score(session, lesson.words)
    (outcome,) = count(session, [lesson])
    session.trained_at = time.time()
    if outcome != "known":
        session.totals.spam_streak += lesson.is_spam
        weighing.fit_one(session, lesson.digest, lesson.is_spam, score, outcome == "relabelled")
        if lesson.origin == "hand":
            cutoff = settings.spam_cutoff if lesson.is_spam else settings.ham_cutoff
            weighing.insist(session, lesson.digest, lesson.words, score, cutoff)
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
        # A folder that was taught under the wrong label may be taught again under the right one.
        label = entry.is_spam if entry.origin == "folder" else None
        session.ledger.dismiss(entry.digest, Dismissal(decided, label))
    return len(entries)


def _is_settled(session: Session, lesson: Lesson, entry: Entry | None) -> bool:
    """Whether the lesson leaves the counts as they are. A firmer origin is still recorded."""
    if lesson.origin == "auto":  # the filter's own verdict never overrides a person
        return entry is not None or session.ledger.dismissal(lesson.digest).decided is not None
    if entry is None or entry.is_spam != lesson.is_spam:
        return False
    if lesson.origin == "hand" or entry.origin == "auto":
        session.ledger.set_origin(entry.digest, lesson.origin, lesson.decided)
    return True
