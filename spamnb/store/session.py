"""The model as one transaction sees it. Changes made here keep the counts equal to the ledger."""

import os
import sqlite3
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any

from spamnb import store
from spamnb.model.counts import Totals
from spamnb.model.kinds import EDITION
from spamnb.store import replicas
from spamnb.store.correspondents import Correspondents
from spamnb.store.ledger import Entry, Ledger
from spamnb.store.senders import Senders
from spamnb.store.words import WordTable

if TYPE_CHECKING:
    from spamnb.model.refit import Messages

# For fewer messages, numpy takes longer to load than it saves.
_MANY = 200
_COLUMNS = "revision, spam, ham, words, unfitted, trained_at, fitted_over"


class Session:
    """The model as one transaction sees it.

    `revision` differs whenever the model does. `unfitted` counts the changes since the last full
    fit, and `fitted_over` the shared messages under a personal store at that time. They say when
    the next is due. No score depends on them.
    """

    revision: int
    unfitted: int
    trained_at: float | None
    fitted_over: int
    # Set for a personal store.
    read_shared: "Callable[[], AbstractContextManager[Session]] | None" = None

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        if (row := self._saved_row()) is None:
            raise sqlite3.IntegrityError("the totals are missing; run `spamnb check --repair`")
        self.revision, spam, ham, words, self.unfitted, self.trained_at, self.fitted_over = row
        self.totals = Totals(spam, ham, words)
        for edition, is_spam, messages in connection.execute("SELECT * FROM older"):
            self.totals.older[edition, is_spam] = messages
        self._saved_sizes = set(connection.execute("SELECT * FROM count_sizes"))
        for is_spam, count, size in self._saved_sizes:
            self.totals.count_sizes[is_spam][count] = size
        self.words = WordTable(connection, self.totals)
        self._has_erased = False
        self.ledger = Ledger(connection)
        self.correspondents = Correspondents(connection)
        self.senders = Senders(connection)

    @cached_property
    def sightings(self) -> "store.sightings.Sightings":
        return store.sightings.Sightings(self._connection)

    @cached_property
    def waiting(self) -> "store.waiting.Waiting":
        return store.waiting.Waiting(self._connection)

    @cached_property
    def moves(self) -> "store.moves.Moves":
        return store.moves.Moves(self._connection)

    @cached_property
    def accounts(self) -> "store.accounts.Accounts":
        return store.accounts.Accounts(self._connection)

    @property
    def format(self) -> int:
        """The store's format. A reader may find an older one than a writer would leave."""
        return int(self._connection.execute("PRAGMA user_version").fetchone()[0])

    def seconds_behind(self, path: str) -> float | None:
        return replicas.seconds_behind(self._connection, path)

    def spelt_entries(self) -> Iterator[tuple[Entry, str]]:
        """Each entry of the ledger with its words, sorted, and a space before each."""
        return store.spelling.Spelling(self._connection).of(self.ledger)

    def batches_to_fit(self) -> "Iterator[Messages]":
        return store.bulk.messages_in(self._connection, "messages ORDER BY digest")

    @cached_property
    def listed(self) -> dict[str, bool]:
        """The senders that commands have listed, each with whether it is blocked."""
        rows = self._connection.execute("SELECT * FROM listed ORDER BY sender")
        return {sender: bool(is_blocked) for sender, is_blocked in rows}

    def set_listed(self, senders: Iterable[str], is_blocked: bool | None) -> None:
        """Block or allow these senders, or with None, take them off the lists."""
        for sender in senders:
            self._connection.execute("DELETE FROM listed WHERE sender = ?", (sender,))
            if is_blocked is not None:
                self._connection.execute("INSERT INTO listed VALUES (?, ?)", (sender, is_blocked))
        vars(self).pop("listed", None)
        self.revision = new_revision()

    @property
    def seal_key(self) -> bytes:
        return bytes(self._connection.execute("SELECT key FROM seal").fetchone()[0])

    def add(self, entries: Sequence[Entry], words: Sequence[Collection[str]]) -> None:
        """Count messages that aren't in the ledger. They get their word ids here."""
        if len(entries) >= _MANY:
            with self._in_bulk():
                ids = store.bulk.add_counts(self._connection, self.totals, entries, words)
            entries = _with_ids(entries, ids)
        else:
            id_of = self.words.intern(set[str]().union(*words)).__getitem__
            entries = _with_ids(entries, [list(map(id_of, each)) for each in words])
            self._count(entries, 1)
            self._add_weights([(each.word_ids, each.weight) for each in entries if each.weight])
        self._record_change(entries, 1)
        self.ledger.add(entries)

    def remove(self, entries: Sequence[Entry]) -> None:
        # Weights go first, since a word is erased only once nothing at all is left of it.
        self._add_weights([(each.word_ids, -each.weight) for each in entries if each.weight])
        self._count(entries, -1)
        self._record_change(entries, -1)
        for entry in entries:
            self.ledger.remove(entry.digest)

    def set_weights(self, weights: Iterable[tuple[Entry, int]]) -> None:
        changed = [(entry, weight) for entry, weight in weights if weight != entry.weight]
        self._add_weights([(entry.word_ids, weight - entry.weight) for entry, weight in changed])
        for entry, weight in changed:
            self.ledger.set_weight(entry.digest, weight)
            self.revision = new_revision()

    def save(self) -> bool:
        """Save the changes, and say whether any word was erased."""
        has_erased = self.words.save() or self._has_erased
        self._has_erased = False
        sizes = {
            (is_spam, count, size)
            for is_spam, tally in enumerate(self.totals.count_sizes)
            for count, size in tally.items()
        }
        run = self._connection.executemany
        stale_rows = [(is_spam, count) for is_spam, count, _ in self._saved_sizes - sizes]
        run("DELETE FROM count_sizes WHERE is_spam = ? AND count = ?", stale_rows)
        run("INSERT INTO count_sizes VALUES (?, ?, ?)", sizes - self._saved_sizes)
        self._saved_sizes = sizes
        self._connection.execute(f"UPDATE totals SET ({_COLUMNS}) = (?{', ?' * 6})", self._row())
        return has_erased

    def is_current(self) -> bool:
        """Whether the store still holds the model that this session has in memory."""
        return self._saved_row() == self._row()

    def _saved_row(self) -> tuple[Any, ...] | None:
        return self._connection.execute(f"SELECT {_COLUMNS} FROM totals").fetchone() or None

    def _row(self) -> tuple[Any, ...]:
        sizes = (self.totals.spam, self.totals.ham, self.totals.words)
        return (self.revision, *sizes, self.unfitted, self.trained_at, self.fitted_over)

    def _count(self, entries: Sequence[Entry], sign: int) -> None:
        for is_spam in {entry.is_spam for entry in entries}:
            held = [entry.word_ids for entry in entries if entry.is_spam == is_spam]
            tally = Counter(chain.from_iterable(held))
            changes = tally if sign > 0 else {word: -count for word, count in tally.items()}
            growth = self.words.add_counts(changes, is_spam)
            self.totals.add_messages(is_spam, sign * len(held), growth)

    def _record_change(self, entries: Sequence[Entry], sign: int) -> None:
        older = Counter((each.edition, each.is_spam) for each in entries if each.edition < EDITION)
        for key, messages in older.items():
            self.totals.older[key] += sign * messages
            row = (*key, self.totals.older[key])
            self._connection.execute("INSERT OR REPLACE INTO older VALUES (?, ?, ?)", row)
        self.unfitted += len(entries)
        if entries:
            self.revision = new_revision()

    @contextmanager
    def _in_bulk(self) -> Iterator[None]:
        """Make way for changes that go straight to SQLite, past the words in memory."""
        self._has_erased |= self.words.save()
        yield
        self.words = WordTable(self._connection, self.totals)

    def _add_weights(self, changes: Sequence[tuple[Sequence[int], int]]) -> None:
        if len(changes) >= _MANY:
            with self._in_bulk():
                store.bulk.add_weights(self._connection, changes)
            return
        sums: dict[int, int] = {}
        for word_ids, change in changes:
            if not sums:
                sums = dict.fromkeys(word_ids, change)
                continue
            for word in word_ids:
                sums[word] = sums.get(word, 0) + change
        if sums:
            self.words.add_weights(sums)


def _with_ids(entries: Sequence[Entry], ids: Sequence[Sequence[int]]) -> list[Entry]:
    return [entry._replace(word_ids=own) for entry, own in zip(entries, ids, strict=True)]


def new_revision() -> int:
    """A random revision, so that a restored or replaced store isn't taken for the one before."""
    return int.from_bytes(os.urandom(7))
