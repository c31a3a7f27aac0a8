"""Learning one message."""

import time

from spamnb.engine import learner
from spamnb.engine.inputs import Input, digest_and_reading
from spamnb.store.store import Store


def learn(store: Store, message: Input, is_spam: bool, automatic: bool) -> learner.Outcome:
    digest, reading = digest_and_reading(message)
    now = time.time()
    lesson = learner.Lesson(digest, reading.features, is_spam, "hand", now, now, reading.sender)
    if automatic:
        lesson = lesson._replace(origin="auto", decided=0)
    with store.writing() as session:
        is_own_digest = reading.seal and reading.seal.is_made_with(session.seal_key)
        return "known" if is_own_digest else learner.learn(session, lesson)
