"""Reworking a copy of the store, and then putting it in place atomically."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from spamnb.engine import learner, weighing
from spamnb.store.copying import draft_store, replacing
from spamnb.store.session import Session
from spamnb.store.store import Store


@contextmanager
def rebuilding(store: Store) -> Iterator[Store]:
    """A copy to work on. Whatever the store learns or forgets meanwhile is carried over."""
    with draft_store(store, copy_of=store) as draft:
        with draft.reading() as session:
            before = _decisions(session)
        yield draft
        with replacing(store, draft), store.snapshot() as live, draft.writing() as session:
            changed = {digest for digest, *_ in before ^ _decisions(live)}
            _carry_over(changed, live, session)


def _decisions(session: Session) -> set[tuple[Any, ...]]:
    """A row for each label and dismissal. Each starts with its message's digest."""
    ledger = session.ledger
    return {*ledger.labels(), *ledger.dismissals(), *session.senders.remembered()}


def _carry_over(digests: set[bytes], live: Session, draft: Session) -> None:
    """Make the draft agree with the live store on these messages, and on addresses."""
    draft.remove([entry for digest in digests if (entry := draft.ledger.get(digest))])
    lessons = []
    for digest in digests:
        draft.senders.forget(digest, None)
        if entry := live.ledger.get(digest):
            words = live.words.texts(entry.word_ids).values()
            lessons.append(learner.lesson_from(entry, words))
        else:
            dismissal = live.ledger.dismissal(digest)
            draft.ledger.dismiss(digest, dismissal._replace(decided=dismissal.decided or 0))
    for label in live.senders.remembered():
        if label.digest in digests:
            draft.senders.remember(label)
    draft.correspondents.add(live.correspondents)
    for sender in {*live.listed, *draft.listed}:
        draft.set_listed([sender], live.listed.get(sender))
    learner.add(draft, lessons)
    weighing.fit(draft, [lesson.digest for lesson in lessons])
