"""Reading and changing the words of many messages at once, with numpy. Nothing stays in memory."""

import sqlite3
from array import array
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import count

import numpy as np

from spamnb.features.lexicon import Lexicon, PackedWords
from spamnb.model.counts import Totals
from spamnb.model.refit import MESSAGES_AT_ONCE, Messages, Numbers
from spamnb.store import packing
from spamnb.store.ledger import Entry
from spamnb.store.words import select_words


def add_counts(
    connection: sqlite3.Connection,
    totals: Totals,
    entries: Sequence[Entry],
    words: Sequence[Collection[str]],
) -> list[Sequence[int]]:
    """Count each entry's words, keep the totals in step, and return the words' ids."""
    numbers, held = _numbered(words)
    size, texts = len(numbers), list(numbers)
    gains = np.zeros((3, size), np.int64)
    for row, is_spam in enumerate((True, False)):
        if same := [own for e, own in zip(entries, held, strict=True) if e.is_spam == is_spam]:
            gains[row] = np.bincount(np.concatenate(same), minlength=size)
    for entry, own in zip(entries, held, strict=True):
        if entry.weight:
            gains[2, own] += entry.weight
    used = sorted(map(texts.__getitem__, np.flatnonzero(gains[0] + gains[1]).tolist()))
    ids, before = _saved(connection, numbers, used if totals.words else [])

    old = np.flatnonzero(ids)
    old = old[ids[old].argsort()]
    connection.executemany(
        "UPDATE words SET spam = spam + ?, ham = ham + ?, weight = weight + ? WHERE id = ?",
        zip(*gains[:, old].tolist(), ids[old].tolist(), strict=True),
    )
    new = np.fromiter(map(numbers.__getitem__, used), np.intp, len(used))
    new = new[ids[new] == 0]
    (last,) = connection.execute("SELECT coalesce(max(id), 0) FROM words").fetchone()
    # Common words get neighbouring ids, which pack tightly. Each rank stays in the index's order.
    new = new[np.argsort(-np.log2(gains[0, new] + gains[1, new]).astype(int), kind="stable")]
    ids[new] = np.arange(len(new)) + last + 1
    connection.executemany(
        "INSERT INTO words VALUES (?, ?, ?, ?, ?)",
        zip(
            ids[new].tolist(),
            map(texts.__getitem__, new.tolist()),
            *gains[:, new].tolist(),
            strict=True,
        ),
    )

    for row, is_spam in enumerate((True, False)):
        _move_sizes(totals.count_sizes[is_spam], before[row], before[row] + gains[row])
        messages = sum(entry.is_spam == is_spam for entry in entries)
        totals.add_messages(is_spam, messages, len(new) * is_spam)
    return [array("I", np.sort(ids.take(own)).tobytes()) for own in held]


def messages_in(connection: sqlite3.Connection, source: str) -> Iterator[Messages]:
    """Read many messages' labels, weights and word ids, in batches.

    `source` is what follows FROM. This is `packing.unpack` for many rows at once.
    """
    rows = connection.execute(f"SELECT is_spam, origin = 'hand', weight, word_ids FROM {source}")
    while batch := rows.fetchmany(MESSAGES_AT_ONCE):
        is_spam, is_decided, weights, packed = zip(*batch, strict=True)
        each = list(map(packing.steps_in, packed))
        steps = np.frombuffer(bytes(4).join([b"", *each]), np.uint32)
        sizes = np.array(list(map(len, each))) // 4 + 1
        ids = steps.cumsum(dtype=np.uint32)  # if this overflows, the next line undoes it
        ids -= np.repeat(ids.take(sizes.cumsum() - sizes), sizes)
        ids[steps == packing.SKIP] = 0
        yield Messages(np.array(is_spam, bool), np.array(is_decided, bool), weights, ids, sizes)


def add_weights(
    connection: sqlite3.Connection, changes: Sequence[tuple[Sequence[int], int]]
) -> None:
    """Change the words' weights. Each change is to all the words with those ids."""
    held = [np.asarray(word_ids, np.uint32) for word_ids, _ in changes]
    sums = np.zeros(int(np.concatenate(held).max(initial=0)) + 1, np.int64)
    for own, (_, change) in zip(held, changes, strict=True):
        sums[own] += change
    ids = np.flatnonzero(sums)
    connection.executemany(
        "UPDATE words SET weight = weight + ? WHERE id = ?",
        zip(sums[ids].tolist(), ids.tolist(), strict=True),
    )


def _numbered(words: Sequence[Collection[str]]) -> tuple[dict[str, int], list[Numbers]]:
    """One numbering of all the words, and each message's numbers in it."""
    numbers: defaultdict[str, int] = defaultdict(count().__next__)
    loose = Lexicon()
    packed = [each if type(each) is PackedWords else loose.pack(each) for each in words]
    renumbered = {
        lexicon: np.fromiter(map(numbers.__getitem__, lexicon.text.split(" ")), np.uint32)
        for lexicon in dict.fromkeys(each.lexicon for each in packed)
    }
    return numbers, [
        renumbered[each.lexicon].take(np.frombuffer(each.numbers, np.uint32)) for each in packed
    ]


def _saved(
    connection: sqlite3.Connection, numbers: dict[str, int], words: list[str]
) -> tuple[Numbers, Numbers]:
    """Each word's id, or 0 if it is new, and its spam and ham counts, by the word's number."""
    table = np.zeros((3, len(numbers)), np.int64)
    for rows in select_words(connection, "word, id, spam, ham", "word", words):
        if rows:
            found, *columns = zip(*rows, strict=True)
            table[:, list(map(numbers.__getitem__, found))] = columns
    return table[0].astype(np.uint32), table[1:]


def _move_sizes(sizes: dict[int, int], before: Numbers, after: Numbers) -> None:
    changes = np.bincount(after)
    changes -= np.bincount(before, minlength=len(changes))
    for n in (np.flatnonzero(changes[1:]) + 1).tolist():
        if size := sizes.pop(n, 0) + int(changes[n]):
            sizes[n] = size
