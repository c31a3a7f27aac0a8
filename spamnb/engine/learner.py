"""Putting messages into the ledger and the counts, and taking them out."""

import time
from collections.abc import Collection, Iterable, Sequence
from itertools import repeat
from typing import Literal, NamedTuple, Protocol

from spamnb.engine import weighing
from spamnb.engine.labels import Label, stands
from spamnb.model.kinds import EDITION
from spamnb.store.ledger import Dismissal, Entry, Origin
from spamnb.store.session import Session

Outcome = Literal["new", "known", "relabelled"]

# Where more weights than this go at once, a full fit follows.
_REBALANCED_AT_ONCE = 20


class Lesson(NamedTuple):
    digest: bytes
    words: Collection[str]
    is_spam: bool
    origin: Origin
    decided: float
    arrived: float
    sender: str = ""
    edition: int = EDITION

    @property
    def label(self) -> Label:
        return Label(self.is_spam, self.origin, self.decided)


class Read(Protocol):
    """What reading a message gives."""

    @property
    def digest(self) -> bytes: ...
    @property
    def words(self) -> Collection[str]: ...
    @property
    def sender(self) -> str: ...


def learn(session: Session, lesson: Lesson) -> Outcome:
    """Count and fit one message. A command is the latest decision, whatever the clock says."""
    if lesson.origin == "hand" or stands(session, lesson.digest, lesson.label):
        (outcome,) = count(session, [lesson])
    else:
        outcome = "known"
    session.trained_at = time.time()
    if outcome != "known" or lesson.origin == "hand":  # it may only now have become a correction
        weighing.fit(session, [lesson.digest])
    return outcome


def count(session: Session, lessons: Sequence[Lesson]) -> list[Outcome]:
    """Give messages these labels in the ledger and the counts, leaving weights to be fitted."""
    outcomes: list[Outcome] = []
    taken: dict[bytes, Lesson] = {}
    relabelled, outdated = [], {}
    for lesson in lessons:
        if lesson.digest in taken:
            outcomes.append("known")
            continue
        entry = session.ledger.get(lesson.digest)
        if entry and entry.is_spam == lesson.is_spam:
            outcomes.append("known")
            _confirm(session, entry, lesson)
            if entry.edition < lesson.edition:
                outdated[lesson.digest] = lesson
            continue
        outcomes.append("relabelled" if entry else "new")
        if entry:
            relabelled.append(entry)
            lesson = lesson._replace(arrived=min(entry.arrived, lesson.arrived))
        taken[lesson.digest] = lesson
    session.remove(relabelled)
    add(session, taken.values())
    refresh(session, outdated.values())
    _rebalance(session, relabelled)
    return outcomes


def add(session: Session, lessons: Collection[Lesson], weights: Iterable[int] = repeat(0)) -> None:
    """Count messages that aren't in the ledger."""
    entries = [
        Entry(digest, is_spam, weight, origin, decided, arrived, (), edition, sender)
        for (digest, _, is_spam, origin, decided, arrived, sender, edition), weight in zip(
            lessons, weights, strict=False
        )
    ]
    session.add(entries, [lesson.words for lesson in lessons])


def refresh(session: Session, readings: Iterable[Read]) -> None:
    """Give those of these messages that are in the ledger today's features, and keep the rest."""
    by_digest = {each.digest: each for each in readings}
    entries = list(filter(None, map(session.ledger.get, by_digest)))
    session.remove(entries)
    lessons = [
        lesson_from(entry, read.words)._replace(sender=read.sender, edition=EDITION)
        for entry in entries
        for read in [by_digest[entry.digest]]
    ]
    add(session, lessons, [entry.weight for entry in entries])


def lesson_from(entry: Entry, words: Collection[str]) -> Lesson:
    label = (entry.is_spam, entry.origin, entry.decided)
    return Lesson(entry.digest, words, *label, entry.arrived, entry.sender, entry.edition)


def dismiss(
    session: Session, digests: Iterable[bytes], decided: float, is_spam: bool | None
) -> int:
    """Take messages out exactly, only those of one class if it is given, and say how many.

    `decided` is 0 for pruning, which leaves what they showed of their senders.
    """
    digests = set(digests)
    for digest in digests if decided else ():
        session.senders.forget(digest, is_spam)
        session.waiting.remove(digest)
    known = filter(None, map(session.ledger.get, digests))
    entries = [entry for entry in known if is_spam in (None, entry.is_spam)]
    session.remove(entries)
    for entry in entries:
        label = entry.is_spam if entry.origin == "folder" else None
        session.ledger.dismiss(entry.digest, Dismissal(decided, label))
        if not decided:
            session.senders.outlive(entry)
    _rebalance(session, entries)
    return len(entries)


def _rebalance(session: Session, removed: list[Entry]) -> None:
    """Others' weights had balanced those that have gone."""
    if weighted := sorted(entry.digest for entry in removed if entry.weight):
        weighing.fit(session, weighted[:_REBALANCED_AT_ONCE], always_replay=True)


def _confirm(session: Session, entry: Entry, lesson: Lesson) -> None:
    """The class stays, but a decision or a firmer presumption is recorded."""
    if lesson.origin == "hand" or (lesson.origin, entry.origin) == ("folder", "auto"):
        session.ledger.set_origin(entry.digest, lesson.origin, lesson.decided)
