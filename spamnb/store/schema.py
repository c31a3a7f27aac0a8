"""The store's format, and the migrations that lead to it."""

import sqlite3

from spamnb.errors import StoreError
from spamnb.store import senders
from spamnb.store.packing import repack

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

# What format 1 had seen in folders lacks what tells a move from a repeat, so they are read anew.
# That also brings the messages in them up to date.
_FORMAT_2 = """
ALTER TABLE dismissed ADD COLUMN is_spam INTEGER;
ALTER TABLE messages ADD COLUMN is_outdated INTEGER NOT NULL DEFAULT 1;
ALTER TABLE totals DROP COLUMN spam_streak;
ALTER TABLE totals ADD COLUMN fitted_over INTEGER NOT NULL DEFAULT 0;
ALTER TABLE totals ADD COLUMN outdated_spam INTEGER NOT NULL DEFAULT 0;
ALTER TABLE totals ADD COLUMN outdated_ham INTEGER NOT NULL DEFAULT 0;
UPDATE totals SET unfitted = spam + ham, outdated_spam = spam, outdated_ham = ham;
DROP TABLE places;
DROP TABLE sightings;
CREATE TABLE places (
    id INTEGER PRIMARY KEY,
    name BLOB NOT NULL,
    is_spam INTEGER NOT NULL,
    followed REAL,
    cursor BLOB NOT NULL,
    UNIQUE (name, is_spam)
);
CREATE TABLE sightings (
    place INTEGER NOT NULL,
    key BLOB NOT NULL,
    is_spam INTEGER NOT NULL,
    digest BLOB NOT NULL,
    trace INTEGER NOT NULL,
    arrived REAL NOT NULL,
    flags INTEGER NOT NULL,
    came REAL NOT NULL,
    gone REAL,
    is_away INTEGER NOT NULL,
    due REAL,
    is_contested INTEGER NOT NULL,
    PRIMARY KEY (place, key)
) WITHOUT ROWID;
CREATE INDEX sightings_by_digest ON sightings (digest);
CREATE INDEX sightings_waiting ON sightings (due) WHERE due IS NOT NULL;
CREATE INDEX sightings_gone ON sightings (gone) WHERE gone IS NOT NULL;
CREATE TABLE correspondents (address TEXT PRIMARY KEY, is_own INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE filing (seen REAL NOT NULL, sign TEXT NOT NULL, messages INTEGER NOT NULL);
CREATE TABLE heartbeat (time REAL NOT NULL);
INSERT INTO heartbeat VALUES (0);
CREATE TABLE filings (
    account TEXT NOT NULL,
    digest BLOB NOT NULL,
    trace INTEGER NOT NULL,
    arrived REAL NOT NULL,
    state TEXT NOT NULL,
    key BLOB NOT NULL,
    junk_from BLOB NOT NULL,
    PRIMARY KEY (account, digest, trace, arrived, key)
) WITHOUT ROWID;
"""
_FORMAT_3 = """
ALTER TABLE messages ADD COLUMN sender TEXT NOT NULL DEFAULT '';
ALTER TABLE messages ADD COLUMN is_doubted INTEGER NOT NULL DEFAULT 0;
UPDATE totals SET unfitted = spam + ham;
ALTER TABLE messages RENAME COLUMN is_outdated TO edition;
UPDATE messages SET edition = 2 - edition;
CREATE TABLE older (
    edition INTEGER NOT NULL,
    is_spam INTEGER NOT NULL,
    messages INTEGER NOT NULL,
    PRIMARY KEY (edition, is_spam)
) WITHOUT ROWID;
INSERT INTO older SELECT edition, is_spam, count(*) FROM messages GROUP BY edition, is_spam;
ALTER TABLE totals DROP COLUMN outdated_spam;
ALTER TABLE totals DROP COLUMN outdated_ham;
CREATE INDEX messages_by_sender ON messages (sender, is_spam, origin, decided) WHERE sender != '';

CREATE TABLE remembered (
    digest BLOB PRIMARY KEY,
    sender TEXT NOT NULL,
    is_spam INTEGER NOT NULL,
    origin TEXT NOT NULL,
    decided REAL NOT NULL,
    arrived REAL NOT NULL
) WITHOUT ROWID;
CREATE INDEX remembered_by_sender ON remembered (sender, is_spam, origin, decided);

CREATE TABLE waiting (
    digest BLOB NOT NULL,
    due REAL NOT NULL,
    account TEXT NOT NULL,
    sender TEXT NOT NULL,
    words TEXT NOT NULL,
    edition INTEGER NOT NULL,
    UNIQUE (digest, account)
);
CREATE INDEX waiting_by_time ON waiting (account, due);

DROP TABLE filing;
ALTER TABLE places RENAME COLUMN is_spam TO role;
ALTER TABLE places ADD COLUMN account TEXT NOT NULL DEFAULT '';
DROP INDEX sightings_waiting;
ALTER TABLE sightings DROP COLUMN is_away;
ALTER TABLE sightings DROP COLUMN due;
ALTER TABLE sightings DROP COLUMN is_contested;
ALTER TABLE sightings RENAME COLUMN is_spam TO role;
ALTER TABLE sightings ADD COLUMN mark TEXT;
ALTER TABLE sightings ADD COLUMN is_backlog INTEGER NOT NULL DEFAULT 1;
UPDATE sightings SET flags = flags & ~8;
UPDATE places SET account = 'imap' WHERE substr(name, 1, 5) = CAST('imap:' AS BLOB);
UPDATE sightings SET mark = 'spam'
    WHERE digest IN (SELECT digest FROM filings WHERE state IN ('moved', 'moving'));
ALTER TABLE sightings ADD COLUMN is_unjudged INTEGER NOT NULL DEFAULT 0;
CREATE INDEX sightings_unjudged ON sightings (place) WHERE is_unjudged;
UPDATE sightings SET is_unjudged = 1 WHERE role = 0
    AND (digest, key) IN (SELECT digest, key FROM filings WHERE state IN ('moving', 'due'));

CREATE TABLE accounts (
    name TEXT PRIMARY KEY,
    has_run INTEGER NOT NULL,
    problem TEXT,
    spent INTEGER NOT NULL,
    spent_from REAL NOT NULL,
    refusals INTEGER NOT NULL,
    refused_at REAL NOT NULL,
    login_tag INTEGER NOT NULL,
    digest_at REAL NOT NULL
) WITHOUT ROWID;
INSERT INTO accounts SELECT DISTINCT account, 1, NULL, 0, 0, 0, 0, 0, 0 FROM filings;

CREATE TABLE listed (sender TEXT PRIMARY KEY, is_blocked INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE seal (key BLOB NOT NULL);
INSERT INTO seal VALUES (randomblob(32));

ALTER TABLE filings RENAME TO moves;
ALTER TABLE moves RENAME COLUMN junk_from TO target_top;
ALTER TABLE moves ADD COLUMN folder TEXT NOT NULL DEFAULT 'INBOX';
ALTER TABLE moves ADD COLUMN target TEXT NOT NULL DEFAULT '';
ALTER TABLE moves ADD COLUMN run REAL NOT NULL DEFAULT 0;
DELETE FROM moves WHERE state IN ('passed', 'moved');
UPDATE moves SET state = 'copying', target_top = CAST('0:0' AS BLOB) WHERE state = 'moving';
"""

# A reader can't migrate, so it sees an older store through views that shadow its tables.
_NEW_IN_3 = """
CREATE TEMP VIEW listed AS SELECT '' AS sender, 0 AS is_blocked WHERE 0;
CREATE TEMP VIEW seal AS SELECT x'' AS key;
CREATE TEMP VIEW remembered AS SELECT x'' AS digest, address AS sender, 1 AS is_spam,
    'folder' AS origin, 0 AS decided, 0 AS arrived
    FROM correspondents JOIN words ON word = substr('from:' || address, 1, 48) WHERE spam;
"""
_OLD_ENTRY = "digest, is_spam, weight, origin, decided, arrived, repack(word_ids) AS word_ids"
_VIEWS = {
    1: f"""
CREATE TEMP VIEW messages AS SELECT {_OLD_ENTRY},
    1 AS edition, '' AS sender, 0 AS is_doubted, rowid AS rowid FROM main.messages;
CREATE TEMP VIEW totals AS SELECT revision, spam, ham, words, spam + ham AS unfitted, trained_at,
    0 AS fitted_over FROM main.totals;
CREATE TEMP VIEW older AS SELECT 1, 1, spam FROM totals UNION ALL SELECT 1, 0, ham FROM totals;
CREATE TEMP VIEW correspondents AS SELECT '' AS address, 0 AS is_own WHERE 0;
CREATE TEMP VIEW heartbeat AS SELECT 0 AS time;
CREATE TEMP VIEW dismissed AS SELECT *, NULL AS is_spam FROM main.dismissed;
{_NEW_IN_3}""",
    2: f"""
CREATE TEMP VIEW messages AS SELECT {_OLD_ENTRY},
    2 - is_outdated AS edition, '' AS sender, 0 AS is_doubted, rowid AS rowid FROM main.messages;
CREATE TEMP VIEW older AS SELECT 1, 1, outdated_spam FROM totals
    UNION ALL SELECT 1, 0, outdated_ham FROM totals
    UNION ALL SELECT 2, 1, spam - outdated_spam FROM totals
    UNION ALL SELECT 2, 0, ham - outdated_ham FROM totals;
{_NEW_IN_3}""",
}

# Format N is what the first N scripts make. Released scripts never change: append another.
MIGRATIONS = [_FORMAT_1, _FORMAT_2, _FORMAT_3]
FIRST_WITH_SENDERS = 3
FORMAT = len(MIGRATIONS)


def format_of(connection: sqlite3.Connection, path: str) -> int:
    """The store's format version. Refuses files that this release must not touch."""
    (application,) = connection.execute("PRAGMA application_id").fetchone()
    version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if application != APPLICATION_ID:
        raise StoreError(f"{path}: not a spamnb store")
    if version > FORMAT:
        raise StoreError(
            f"{path}: written by a newer spamnb (format {version}; this one reads up to {FORMAT})"
        )
    return version


def present_as_current(connection: sqlite3.Connection, version: int) -> None:
    if version in _VIEWS:
        connection.create_function("repack", 1, repack)
        connection.executescript(f"PRAGMA temp_store = MEMORY; {_VIEWS[version]}")


def migrate(connection: sqlite3.Connection, version: int) -> None:
    """Bring a store of format `version`, or an empty database at 0, up to date atomically."""
    steps = "".join(MIGRATIONS[version:])
    connection.executescript(
        f"BEGIN IMMEDIATE; {steps} PRAGMA application_id = {APPLICATION_ID};"
        f"PRAGMA user_version = {FORMAT};"
    )
    if 0 < version < FIRST_WITH_SENDERS:
        connection.create_function("repack", 1, repack)
        connection.execute("UPDATE messages SET word_ids = repack(word_ids)")
        senders.derive_from_words(connection)
    connection.execute("COMMIT")
