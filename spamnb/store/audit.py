"""Comparing everything the store derives with its ledger, and setting it right."""

import sqlite3
from collections import Counter
from contextlib import closing
from typing import NamedTuple

import numpy as np
from sqlite_utils import Database

from spamnb.errors import DamagedStoreError
from spamnb.model.kinds import EDITION
from spamnb.model.refit import class_counts
from spamnb.store import bulk, files, schema
from spamnb.store.ledger import Ledger
from spamnb.store.session import new_revision
from spamnb.store.store import Store

_TOTALS = ("spam", "ham", "words")


class _Audit(NamedTuple):
    """What the ledger says where the store differs, or None where they agree."""

    wrong_words: list[tuple[int, int, int, int]]
    lost_ids: set[int]
    totals: tuple[int, ...] | None
    # The rows of each table of tallies that differs.
    tallies: dict[str, set[tuple[int, int, int]]]


def require_sound_file(store: Store) -> None:
    """Raise DamagedStoreError for what `repair` can't mend."""
    with store.raw_snapshot() as connection:
        _require_sound(connection, store.path)


def faults(store: Store) -> list[str]:
    """What `repair` would mend, in a sound file."""
    with store.raw_snapshot() as connection:
        _require_sound(connection, store.path)
        audit = _audit(connection)
    found = []
    if audit.wrong_words:
        found.append(f"{len(audit.wrong_words)} words' counts differ from the ledger")
    if audit.lost_ids:
        found.append(f"{len(audit.lost_ids)} words in the ledger are missing")
    if audit.totals or "older" in audit.tallies:
        found.append("the totals differ from the ledger")
    if "count_sizes" in audit.tallies:
        found.append("the absent-word table differs from the ledger")
    return [f"{fault}; run `spamnb check --repair`" for fault in found]


def repair(store: Store) -> None:
    """Derive the counts again. Words that the vocabulary has lost are dropped from the ledger."""
    require_sound_file(store)
    with store.raw_writing() as connection:
        audit = _audit(connection)
        if audit.lost_ids:
            _drop_from_ledger(Ledger(connection), audit.lost_ids)
            audit = _audit(connection)
        _write(Database(connection, execute_plugins=False), audit)


def _require_sound(connection: sqlite3.Connection, path: str) -> None:
    try:
        findings = [row[0] for row in connection.execute("PRAGMA main.integrity_check(1)")]
    except sqlite3.DatabaseError as error:
        if files.error_code(error) != "SQLITE_CORRUPT":
            raise
        findings = [str(error)]
    if findings != ["ok"]:
        last_line = findings[0].rpartition("\n")[2]
        raise DamagedStoreError(path, last_line)
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    held = Database(connection, execute_plugins=False).table_names()
    with closing(Database(memory=True, execute_plugins=False)) as wanted:
        wanted.executescript("".join(schema.MIGRATIONS[:version]))
        if missing := set(wanted.table_names()).difference(held):
            raise DamagedStoreError(path, f"table {min(missing)} is missing")


def _audit(connection: sqlite3.Connection) -> _Audit:
    run = connection.execute
    ham, spam = class_counts(bulk.messages_in(connection, "messages"))
    weights = np.zeros(len(spam), np.int64)
    for batch in bulk.messages_in(connection, "messages WHERE weight != 0"):
        np.add.at(weights, batch.ids, np.repeat(batch.weights, batch.sizes))
    weights[0] = 0
    in_ledger = spam + ham > 0
    unlisted = in_ledger.copy()
    wrong = []
    saved = run("SELECT id, spam, ham, weight FROM words")
    while fetched := saved.fetchmany(50_000):
        rows = np.array(fetched, np.int64)
        ids = np.where(rows[:, 0] < len(spam), rows[:, 0], 0)  # no word has id 0
        right = np.column_stack((spam[ids], ham[ids], weights[ids], rows[:, 0]))
        wrong += right[(right[:, :3] != rows[:, 1:]).any(axis=1) | ~in_ledger[ids]].tolist()
        unlisted[ids] = False
    classes = Counter(dict(run("SELECT is_spam, count(*) FROM messages GROUP BY is_spam")))
    totals = (classes[1], classes[0], int(in_ledger.sum()))
    query = "SELECT edition, is_spam, count(*) FROM messages WHERE edition < ? GROUP BY 1, 2"
    older = set(run(query, (EDITION,)))
    sizes = {
        (is_spam, count, size)
        for is_spam, counts in enumerate((ham, spam))
        for count, size in enumerate(np.bincount(counts).tolist())
        if count and size
    }
    return _Audit(
        wrong,
        set(np.flatnonzero(unlisted).tolist()),
        None if run(f"SELECT {', '.join(_TOTALS)} FROM totals").fetchall() == [totals] else totals,
        {
            table: rows
            for table, rows in {"count_sizes": sizes, "older": older}.items()
            if {row for row in run(f"SELECT * FROM {table}") if row[-1]} != rows
        },
    )


def _drop_from_ledger(ledger: Ledger, lost: set[int]) -> None:
    for entry in [entry for entry in ledger if not lost.isdisjoint(entry.word_ids)]:
        ledger.remove(entry.digest)
        ledger.add([entry._replace(word_ids=[word for word in entry.word_ids if word not in lost])])


def _write(database: Database, audit: _Audit) -> None:
    words, totals = database.table("words"), database.table("totals")
    for spam, ham, weight, word in audit.wrong_words:
        words.update(word, {"spam": spam, "ham": ham, "weight": weight})
    words.delete_where("spam = 0 AND ham = 0")
    for name, rows in audit.tallies.items():
        table = database.table(name)
        table.delete_where()
        table.insert_all(dict(zip(table.columns_dict, row, strict=True)) for row in rows)
    row = next(totals.rows, dict.fromkeys(totals.columns_dict, 0))
    if audit.totals is not None:
        row.update(zip(_TOTALS, audit.totals, strict=True))
    totals.delete_where()
    totals.insert(row | {"revision": new_revision()})
