"""Learning and scoring many plain texts at once."""

import pickle
import time
from collections.abc import Callable, Iterable, Iterator
from tempfile import TemporaryFile

from spamnb.engine.classifier import Result, unsure
from spamnb.engine.inputs import means_spam
from spamnb.features import read_text
from spamnb.jobs.labelled import Prepared, batches
from spamnb.jobs.summary import Summary
from spamnb.jobs.train import Found, learn_found
from spamnb.mail.content import EMPTY
from spamnb.mail.identity import text_digest
from spamnb.sources.folders import Skipped
from spamnb.sources.reader import Mail
from spamnb.sources.table import Row, Table, row_batches
from spamnb.store.store import Store
from spamnb.text import Text


def classify_rows(
    classify: Callable[[Iterable[str]], Iterator[Result]], table: Table
) -> Iterator[Result]:
    for rows in row_batches(table, needs_label=False):
        for row, result in zip(rows, classify(row.text for row in rows), strict=True):
            verdict = unsure(row.problem) if row.problem else result
            yield verdict._replace(source=row.source)


def learn_pairs(store: Store, labelled: Iterable[tuple[str, str]], force: bool) -> Summary:
    rows = (
        Row(f"text {number}", Text(text), means_spam(label))
        for number, (text, label) in enumerate(labelled, 1)
    )
    return _learn_rows(store, rows, force)


def learn_tables(store: Store, tables: list[Table], force: bool) -> Summary:
    rows = (row for each in tables for some in row_batches(each, needs_label=True) for row in some)
    return _learn_rows(store, rows, force)


def _learn_rows(store: Store, rows: Iterable[Row], force: bool) -> Summary:
    """Learn labelled rows. All are read first, so that a bad one leaves nothing learnt."""
    summary = Summary()
    with TemporaryFile() as ham, TemporaryFile() as spam:
        count = 0
        for batch in batches(rows):
            pickle.dump([row for row in batch if not row.is_spam], ham)
            pickle.dump([row for row in batch if row.is_spam], spam)
            count += 1
        ham.seek(0)
        spam.seek(0)
        # Ham comes first, so that it wins over the same message as spam.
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
