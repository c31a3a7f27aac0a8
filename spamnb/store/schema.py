"""The store's format, and the migrations that lead to it."""

import sqlite3

from spamnb.errors import StoreError

APPLICATION_ID = int.from_bytes(b"SPNB")

# Invariant: each word's spam, ham and weight are sums over the messages that hold the word.
# count_sizes tallies words by their count in each class, zero left out.
_FORMAT_1 = """
CREATE TABLE totals (
    revision INTEGER NOT NULL,
    spam INTEGER NOT NULL,
    ham INTEGER NOT NULL,
    words INTEGER NOT NULL,
    spam_streak REAL NOT NULL,
    unfitted INTEGER NOT NULL,
    trained_at REAL
);
INSERT INTO totals VALUES (random(), 0, 0, 0, 0, 0, NULL);
CREATE TABLE words (
    id INTEGER PRIMARY KEY,
    word TEXT NOT NULL UNIQUE,
    spam INTEGER NOT NULL,
    ham INTEGER NOT NULL,
    weight INTEGER NOT NULL
);
CREATE TABLE count_sizes (
    is_spam INTEGER NOT NULL,
    count INTEGER NOT NULL,
    words INTEGER NOT NULL,
    PRIMARY KEY (is_spam, count)
) WITHOUT ROWID;
CREATE TABLE messages (
    digest BLOB NOT NULL UNIQUE,
    is_spam INTEGER NOT NULL,
    weight INTEGER NOT NULL,
    origin TEXT NOT NULL,
    decided REAL NOT NULL,
    arrived REAL NOT NULL,
    word_ids BLOB NOT NULL
);
CREATE INDEX messages_by_stratum ON messages (is_spam, weight != 0, digest);
CREATE TABLE dismissed (digest BLOB PRIMARY KEY, decided REAL NOT NULL) WITHOUT ROWID;
CREATE TABLE last_retrain (started REAL NOT NULL);
INSERT INTO last_retrain VALUES (0);
CREATE TABLE places (
    id INTEGER PRIMARY KEY,
    path BLOB NOT NULL,
    is_spam INTEGER NOT NULL,
    version TEXT NOT NULL DEFAULT '',
    read_to INTEGER NOT NULL DEFAULT 0,
    fingerprint BLOB NOT NULL DEFAULT x'',
    UNIQUE (path, is_spam)
);
CREATE TABLE sightings (
    place INTEGER NOT NULL,
    key BLOB NOT NULL,
    digest BLOB NOT NULL,
    offset INTEGER NOT NULL,
    was_read INTEGER,
    due REAL,
    contested INTEGER NOT NULL,
    PRIMARY KEY (place, key)
) WITHOUT ROWID;
CREATE INDEX sightings_by_digest ON sightings (digest);
CREATE INDEX sightings_waiting ON sightings (due) WHERE due IS NOT NULL;
"""

# Format N is what the first N scripts make. Released scripts never change: append another.
MIGRATIONS = [_FORMAT_1]


def format_of(connection: sqlite3.Connection, path: str) -> int:
    """The store's format version. Refuses files that this release must not touch."""
    (application,) = connection.execute("PRAGMA application_id").fetchone()
    version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if application != APPLICATION_ID:
        raise StoreError(f"{path}: not a spamnb store")
    if version > len(MIGRATIONS):
        raise StoreError(
            f"{path}: written by a newer spamnb (format {version}; this one reads up to "
            f"{len(MIGRATIONS)})"
        )
    return version


def migrate(connection: sqlite3.Connection, version: int) -> None:
    """Bring a store of format `version`, or an empty database at 0, up to date atomically."""
    steps = "".join(MIGRATIONS[version:])
    connection.executescript(
        f"BEGIN IMMEDIATE; {steps} PRAGMA application_id = {APPLICATION_ID};"
        f"PRAGMA user_version = {len(MIGRATIONS)}; COMMIT;"
    )
