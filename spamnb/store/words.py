"""The vocabulary: loaded from SQLite as needed, changed in memory, and saved at commit."""

import sqlite3
from collections.abc import Collection, Iterator, Mapping
from itertools import chain, repeat
from typing import Any

from spamnb.model.counts import Totals, WordCounts

_UNSEEN: WordCounts = (0, 0, 0)
MISSING = "words are missing; run `spamnb check --repair`"
# Few sizes of query, so that SQLite compiles each once.
_QUERY_SIZES = (8, 16, 32, 64, 128, 256, 512)


class WordTable:
    """The vocabulary and its counts. It keeps `totals.count_sizes` in step with them."""

    def __init__(self, connection: sqlite3.Connection, totals: Totals) -> None:
        self._connection = connection
        self._totals = totals
        self._ids: dict[str, int] = {}
        self._counts: dict[int, WordCounts] = {}
        self._texts: dict[int, str] = {}
        self._unsaved: dict[int, str] = {}
        self._changed: set[int] = set()
        self._last_id: int | None = None
        # While true, a word that isn't in memory isn't in SQLite either.
        self._is_complete = totals.words == 0

    def __len__(self) -> int:
        return len(self._counts)

    def lookup(self, words: Collection[str]) -> list[tuple[str, WordCounts]]:
        """The counts of those words that have been learnt."""
        if not self._counts:
            rows = self._select("word, spam, ham, weight", "word", words)
            return [(row[0], row[1:]) for row in rows]
        if not self._is_complete:
            self._load_words(words)
        ids, counts = self._ids, self._counts
        rows = map(counts.get, map(ids.get, words, repeat(0)), repeat(_UNSEEN))
        return [(word, row) for word, row in zip(words, rows, strict=True) if row[0] or row[1]]

    def intern(self, words: Collection[str]) -> Mapping[str, int]:
        """Ids for these words. New ones last only if they are then counted."""
        if self._last_id is None:
            (self._last_id,) = self._connection.execute("SELECT max(id) FROM words").fetchone()
        first = (self._last_id or 0) + 1
        new = dict(enumerate(sorted(self._load_words(words)), first))
        self._last_id = first + len(new) - 1
        self._ids.update(zip(new.values(), new, strict=True))
        self._counts.update(dict.fromkeys(new, _UNSEEN))
        self._unsaved.update(new)
        self._changed.update(new)
        return self._ids

    def counts(self, ids: Collection[int]) -> list[WordCounts]:
        self._load_ids(ids)
        return list(map(self._counts.__getitem__, ids))

    def by_ids(self, ids: Collection[int]) -> list[tuple[str, WordCounts]]:
        texts, unsaved = self._texts, self._unsaved
        if missing := set(ids).difference(texts):
            texts.update((word, unsaved[word]) for word in missing if word in unsaved)
            for row in self._select("id, word, spam, ham, weight", "id", missing.difference(texts)):
                texts[row[0]] = row[1]
                self._counts.setdefault(row[0], row[2:])
        counts = self.counts(ids)
        return list(zip(map(texts.__getitem__, ids), counts, strict=True))

    def everything(self) -> Iterator[tuple[str, WordCounts]]:
        """Every counted word with its counts, as last saved."""
        rows = self._connection.execute(
            "SELECT word, spam, ham, weight FROM words WHERE spam OR ham"
        )
        return ((row[0], row[1:]) for row in rows)

    def in_batches(self, only_prefixed: bool) -> Iterator[dict[str, int]]:
        """The saved words with their ids."""
        query = "SELECT word, id FROM words WHERE NOT ? OR instr(word, ':')"
        rows = self._connection.execute(query, (only_prefixed,))
        while batch := rows.fetchmany(20_000):
            yield dict(batch)

    def texts(self, ids: Collection[int]) -> dict[int, str]:
        """The saved words that have these ids."""
        texts = dict(self._select("id, word", "id", ids))
        if len(texts) < len(ids):
            raise sqlite3.IntegrityError(MISSING)
        return texts

    def most_telling(self, is_spam: bool, count: int) -> list[tuple[str, int, int]]:
        """The words most lopsided towards a class, with their spam and ham counts."""
        own, other = ("spam", "ham") if is_spam else ("ham", "spam")
        sizes = {"spam": self._totals.spam, "ham": self._totals.ham, "count": count}
        return self._connection.execute(
            f"SELECT word, spam, ham FROM words WHERE {own} * :{other} > {other} * :{own} "
            f"ORDER BY {own} / ({other} + 1.0) DESC, word LIMIT :count",
            sizes,
        ).fetchall()

    def commonest_in_spam(self, prefix: str, holding: str) -> str | None:
        query = (
            "SELECT word FROM words WHERE word BETWEEN ? AND ? AND instr(word, ?) "
            "ORDER BY -spam LIMIT 1"
        )
        row = self._connection.execute(query, (prefix, prefix + "~", holding)).fetchone()
        return row[0] if row else None

    def add_counts(self, changes: Mapping[int, int], is_spam: bool) -> int:
        """Change words' counts in one class, and say by how many words the vocabulary grew."""
        counts, sizes = self._counts, self._totals.count_sizes[is_spam]
        size_of = sizes.get
        rows = self.counts(changes)
        growth = rows.count(_UNSEEN)
        for word, change, (spam, ham, weight) in zip(changes, changes.values(), rows, strict=True):
            if is_spam:
                before, counts[word] = spam, (spam + change, ham, weight)
            else:
                before, counts[word] = ham, (spam, ham + change, weight)
            sizes[before + change] = size_of(before + change, 0) + 1
            if (left := size_of(before, 0) - 1) > 0:
                sizes[before] = left
            elif before:
                sizes.pop(before, None)
            if change < 0 and spam + ham + change == 0:
                growth -= 1
        sizes.pop(0, None)
        self._changed.update(changes)
        return growth

    def add_weights(self, changes: Mapping[int, int]) -> None:
        pairs = zip(self.counts(changes), changes.values(), strict=True)
        moved = [(spam, ham, weight + change) for (spam, ham, weight), change in pairs]
        self._counts.update(zip(changes, moved, strict=True))
        self._changed.update(changes)

    def save(self) -> bool:
        """Save the changes, and say whether any word was erased."""
        counts, unsaved, run = self._counts, self._unsaved, self._connection.executemany
        changed = sorted(self._changed)
        gone = [word for word in changed if counts[word] == _UNSEEN]
        run(
            "UPDATE words SET spam = ?, ham = ?, weight = ? WHERE id = ?",
            [(*counts[word], word) for word in changed if word not in unsaved],
        )
        run(
            "INSERT INTO words VALUES (?, ?, ?, ?, ?)",
            [(word, text, *counts[word]) for word, text in unsaved.items()],
        )
        run("DELETE FROM words WHERE id = ?", [(word,) for word in gone])
        self._changed, self._unsaved = set(), {}
        if gone:
            self._ids, self._counts, self._texts, self._is_complete = {}, {}, {}, False
        return bool(gone)

    def _load_words(self, words: Collection[str]) -> set[str]:
        """Bring words into memory, and return those that SQLite doesn't have either."""
        missing = set(words).difference(self._ids)
        if missing and not self._is_complete:
            for row in self._select("word, id, spam, ham, weight", "word", missing):
                self._ids[row[0]] = row[1]
                self._counts.setdefault(row[1], row[2:])
            return missing.difference(self._ids)
        return missing

    def _load_ids(self, ids: Collection[int]) -> None:
        if not self._is_complete and (missing := set(ids).difference(self._counts)):
            rows = self._select("id, spam, ham, weight", "id", missing)
            self._counts.update((row[0], row[1:]) for row in rows)
            if not missing <= self._counts.keys():
                raise sqlite3.IntegrityError(MISSING)

    def _select(self, columns: str, key: str, values: Collection[Any]) -> Iterator[Any]:
        return chain.from_iterable(select_words(self._connection, columns, key, sorted(values)))


def select_words(
    connection: sqlite3.Connection, columns: str, key: str, values: list[Any]
) -> Iterator[list[Any]]:
    """The rows whose `key` is among the values, some at a time. Sorted values are quickest."""
    for start in range(0, len(values), _QUERY_SIZES[-1]):
        chunk = values[start : start + _QUERY_SIZES[-1]]
        size = next(size for size in _QUERY_SIZES if size >= len(chunk))
        yield connection.execute(
            f"SELECT {columns} FROM words WHERE {key} IN (?{',?' * (size - 1)})",
            chunk + chunk[-1:] * (size - len(chunk)),
        ).fetchall()
