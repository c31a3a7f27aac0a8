"""Comparing everything the store derives with its ledger, and setting it right."""

import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np
from sqlite_utils import Database

from spamnb.model.refit import class_counts
from spamnb.store import files, schema
from spamnb.store.ledger import Ledger
from spamnb.store.store import Store


class _Audit(NamedTuple):
    """What the ledger says where the store differs, or None where they agree."""

    wrong_words: list[tuple[int, int, int, int]]
    lost_ids: set[int]
    totals: tuple[int, int, int] | None
    count_sizes: set[tuple[int, int, int]] | None


def faults(store: Store) -> list[str]:
    with files.named_errors(store.path), closing(files.connect(store.path, writable=False)) as link:
        link.execute("BEGIN")
        if damage := _damage(link):
            return damage
        audit = _audit(link)
    found = {
        f"{len(audit.wrong_words)} words' counts differ from the ledger": audit.wrong_words,
        f"{len(audit.lost_ids)} words in the ledger are missing": audit.lost_ids,
        "the totals differ from the ledger": audit.totals is not None,
        "the absent-word table differs from the ledger": audit.count_sizes is not None,
    }
    return [
        f"{fault}; run `spamnb check --repair`" for fault, is_there in found.items() if is_there
    ]


def repair(store: Store) -> None:
    """Derive the counts again. Words that the vocabulary has lost are dropped from the ledger."""
    with store.connected() as connection:
        if _damage(connection):
            return
        with files.turn(store.path):
            connection.execute("BEGIN IMMEDIATE")
        with connection:
            audit = _audit(connection)
            if audit.lost_ids:
                _drop_from_ledger(Ledger(connection), audit.lost_ids)
                audit = _audit(connection)
            _write(connection, audit)


def _damage(connection: sqlite3.Connection) -> list[str]:
    findings = [row[0] for row in connection.execute("PRAGMA integrity_check(3)")]
    if findings == ["ok"]:
        with closing(sqlite3.connect(":memory:")) as fresh:
            schema.migrate(fresh, 0)
            wanted, held = (Database(each, execute_plugins=False) for each in (fresh, connection))
            missing = set(wanted.table_names()) - set(held.table_names())
        findings = [f"table {name} is missing" for name in sorted(missing)]
    return [f"the store is damaged ({finding}); restore a backup" for finding in findings]


def _audit(connection: sqlite3.Connection) -> _Audit:
    run = connection.execute
    ham, spam = class_counts(run("SELECT is_spam, word_ids FROM messages"))
    weights = np.zeros(len(spam), np.int64)
    for weight, packed in run("SELECT weight, word_ids FROM messages WHERE weight != 0"):
        weights[np.frombuffer(packed, "<u4")] += weight
    in_ledger = spam + ham > 0
    unlisted = in_ledger.copy()
    wrong = []
    for rows in _batches(run("SELECT id, spam, ham, weight FROM words")):
        ids = np.where(rows[:, 0] < len(spam), rows[:, 0], 0)  # no word has id 0
        right = np.column_stack((spam[ids], ham[ids], weights[ids], rows[:, 0]))
        wrong += right[(right[:, :3] != rows[:, 1:]).any(axis=1) | ~in_ledger[ids]].tolist()
        unlisted[ids] = False
    classes = Counter(dict(run("SELECT is_spam, count(*) FROM messages GROUP BY is_spam")))
    totals = (classes[1], classes[0], int(in_ledger.sum()))
    sizes = {
        (is_spam, count, size)
        for is_spam, counts in enumerate((ham, spam))
        for count, size in enumerate(np.bincount(counts).tolist())
        if count and size
    }
    return _Audit(
        wrong,
        set(np.flatnonzero(unlisted).tolist()),
        None if run("SELECT spam, ham, words FROM totals").fetchall() == [totals] else totals,
        None if set(run("SELECT * FROM count_sizes")) == sizes else sizes,
    )


def _batches(cursor: sqlite3.Cursor) -> Iterator[Any]:
    while rows := cursor.fetchmany(50_000):
        yield np.array(rows, np.int64)


def _drop_from_ledger(ledger: Ledger, lost: set[int]) -> None:
    for entry in [entry for entry in ledger if not lost.isdisjoint(entry.word_ids)]:
        ledger.remove(entry.digest)
        ledger.add(entry._replace(word_ids=[word for word in entry.word_ids if word not in lost]))


def _write(connection: sqlite3.Connection, audit: _Audit) -> None:
    run = connection.execute
    connection.executemany(
        "UPDATE words SET spam = ?, ham = ?, weight = ? WHERE id = ?", audit.wrong_words
    )
    run("DELETE FROM words WHERE spam = 0 AND ham = 0")
    if audit.count_sizes is not None:
        run("DELETE FROM count_sizes")
        connection.executemany("INSERT INTO count_sizes VALUES (?, ?, ?)", audit.count_sizes)
    if audit.totals is not None:
        run(
            "INSERT INTO totals SELECT 0, 0, 0, 0, 0, 0, NULL "
            "WHERE NOT EXISTS (SELECT * FROM totals)"
        )
        run("UPDATE totals SET (spam, ham, words) = (?, ?, ?)", audit.totals)
    run("UPDATE totals SET revision = random()")
