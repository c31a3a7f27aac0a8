"""Learning many plain texts at once."""

import pickle
import time
from collections.abc import Iterable, Iterator
from tempfile import TemporaryFile

from spamnb.features import read_text
from spamnb.jobs.labelled import Prepared, batches
from spamnb.jobs.summary import Summary
from spamnb.jobs.train import Found, learn_found
from spamnb.mail.content import EMPTY
from spamnb.mail.identity import text_digest
from spamnb.sources.folders import Skipped
from spamnb.sources.reader import Mail
from spamnb.sources.table import Row
from spamnb.store.store import Store


def learn_rows(store: Store, rows: Iterable[Row], force: bool) -> Summary:
    """Every row is read first, so that a bad one leaves nothing learnt."""
    summary = Summary()
    with TemporaryFile() as ham, TemporaryFile() as spam:
        count = 0
        for batch in batches(rows):
            pickle.dump([row for row in batch if not row.is_spam], ham)
            pickle.dump([row for row in batch if row.is_spam], spam)
            count += 1
        ham.seek(0)
        spam.seek(0)
        # Ham comes first, so that spam can yield to it.
        ordered = (row for file in (ham, spam) for _ in range(count) for row in pickle.load(file))
        learn_found(store, _found(ordered, summary), summary, force)
    summary.note_shortcomings(store)
    return summary


def prepared_row(row: Row) -> Prepared:
    reading, mail = read_text(row.text), Mail(row.source, b"", time.time(), None)
    return Prepared(
        mail, len(row.text), text_digest(row.text), [*reading.features], reading=reading
    )


def _found(rows: Iterable[Row], summary: Summary) -> Iterator[Found]:
    for row in rows:
        if row.text.strip() and not row.problem:
            yield Found(prepared_row(row), row.is_spam, is_by_hand=False)
        else:
            summary.skipped.append(Skipped(row.source, row.problem or EMPTY.reason))
