"""Reworking a copy of the store, and then putting it in place atomically."""

from collections.abc import Iterator
from contextlib import contextmanager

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
            now = _decisions(live)
            differing = {digest for digest, _ in before.items() ^ now.items()}
            session.remove(list(filter(None, map(session.ledger.get, differing))))
            lessons = []
            for digest in differing:
                if entry := live.ledger.get(digest):
                    words = live.words.texts(entry.word_ids).values()
                    lessons.append(learner.lesson_from(entry, words))
                else:
                    dismissal = live.ledger.dismissal(digest)
                    session.ledger.dismiss(
                        digest, dismissal._replace(decided=dismissal.decided or 0)
                    )
            session.correspondents.add(live.correspondents)
            for sender in {*live.listed, *session.listed}:
                session.set_listed([sender], live.listed.get(sender))
            for label in live.senders.remembered():
                if label.digest in differing:
                    session.senders.remember(label)
            learner.add(session, lessons)
            weighing.fit(session, [lesson.digest for lesson in lessons])


def _decisions(session: Session) -> dict[bytes, tuple[bool, float]]:
    return {digest: (is_spam, decided) for digest, is_spam, decided in session.ledger.labels()}
