"""What each From address has sent, by the ledger and by the labels that outlive their messages."""

import sqlite3
from collections.abc import Iterator
from math import inf
from typing import NamedTuple

from spamnb import limits
from spamnb.store.ledger import Entry, Origin
from spamnb.store.packing import unpack

# The second test lets SQLite use an index that leaves out mail with no sender.
_OF_SENDER = "sender = :sender AND sender != '' AND is_spam = :is_spam"
_DECISIONS = f"""
    SELECT decided, arrived FROM messages WHERE {_OF_SENDER} AND origin = 'hand' UNION ALL
    SELECT decided, arrived FROM remembered WHERE {_OF_SENDER} AND origin = 'hand'
    ORDER BY decided DESC, arrived DESC LIMIT 2"""


class Remembered(NamedTuple):
    """The label of a message that isn't in the ledger."""

    digest: bytes
    sender: str
    is_spam: bool
    origin: Origin
    decided: float
    arrived: float


class Decision(NamedTuple):
    """When a message was labelled and when it arrived. These sort from earliest to latest."""

    time: float
    arrived: float


class Senders:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._run = connection.execute

    def decisions(self, address: str, is_spam: bool) -> list[Decision]:
        """The sender's latest two decisions for this class, latest first."""
        rows = self._run(_DECISIONS, {"sender": address, "is_spam": is_spam})
        return list(map(Decision._make, rows))

    def has_sent_spam(self, address: str) -> bool:
        return self._has_any(address, is_spam=True)

    def has_sent_ham(self, address: str, after: float = -inf, before: float = inf) -> bool:
        """Whether ham from this address arrived between these times. Doubted ham doesn't count."""
        within = "arrived > :after AND arrived < :before"
        trusted = f"{within} AND NOT is_doubted"
        return self._has_any(address, False, trusted, within, after=after, before=before)

    def is_known(self, address: str) -> bool:
        return self.has_sent_spam(address) or self.has_sent_ham(address)

    def has_other_ham(self, entry: Entry) -> bool:
        """Whether this message's sender has sent any other ham."""
        others = "digest != :digest AND NOT is_doubted"
        return self._has_any(entry.sender, False, others, digest=entry.digest)

    def remember(self, label: Remembered) -> None:
        self._run("INSERT OR REPLACE INTO remembered VALUES (?, ?, ?, ?, ?, ?)", label)

    def outlive(self, entry: Entry) -> None:
        """Keep what a message that is pruned says of its sender. Ordinary ham says too little."""
        if entry.sender and (entry.origin == "hand" or (entry.is_spam and entry.origin != "auto")):
            self.remember(Remembered._make(getattr(entry, name) for name in Remembered._fields))

    def forget(self, digest: bytes, is_spam: bool | None) -> None:
        query = "DELETE FROM remembered WHERE digest = ? AND is_spam = coalesce(?, is_spam)"
        self._run(query, (digest, is_spam))

    def remembered(self) -> Iterator[Remembered]:
        return map(Remembered._make, self._run("SELECT * FROM remembered ORDER BY digest"))

    def _has_any(
        self,
        address: str,
        is_spam: bool,
        if_learnt: str = "TRUE",
        if_remembered: str = "TRUE",
        **values: object,
    ) -> bool:
        """Whether the sender has mail of this class. The filter's own verdicts don't count."""
        labelled = f"{_OF_SENDER} AND origin IN ('hand', 'folder')"
        query = (
            f"SELECT 1 FROM messages WHERE {labelled} AND {if_learnt} UNION ALL "
            f"SELECT 1 FROM remembered WHERE {labelled} AND {if_remembered} LIMIT 1"
        )
        return bool(self._run(query, {"sender": address, "is_spam": is_spam, **values}).fetchone())


def derive_from_words(connection: sqlite3.Connection) -> None:
    """Derive each message's sender from its words.

    Before format 3, a message's sender was only among its words, and cut to their length.
    """
    run, size = connection.execute, limits.FEATURE_CHARS
    whole = {f"from:{each}"[:size]: each for (each,) in run("SELECT address FROM correspondents")}
    words = run("SELECT id, word FROM words WHERE word GLOB 'from:*'")
    address_of = {
        number: whole.get(word) or word.removeprefix("from:")
        for number, word in words
        if word in whole or ("@" in word and len(word) < size)
    }
    if not address_of:
        return
    forged = {row[0] for row in run("SELECT id FROM words WHERE word = 'relation:dmarc=fail'")}
    found = []
    for row, packed in run("SELECT rowid, word_ids FROM messages"):
        ids = unpack(packed)
        if forged.isdisjoint(ids) and (number := next(filter(address_of.get, ids), None)):
            found.append((address_of[number], row))
    connection.executemany("UPDATE messages SET sender = ? WHERE rowid = ?", found)
