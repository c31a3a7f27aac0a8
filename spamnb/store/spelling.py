"""Turning every message's word ids back into text, with the vocabulary held as one run of bytes."""

import sqlite3
from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np

from spamnb.batches import batched
from spamnb.store.ledger import Entry
from spamnb.store.words import MISSING

_WORDS_AT_ONCE, _MESSAGES_AT_ONCE = 20_000, 64
_MOST_IDS = 1 << 32


class Spelling:
    def __init__(self, connection: sqlite3.Connection) -> None:
        # Not through the index, so that export outlives damage to that.
        rows = connection.execute("SELECT id, word FROM words NOT INDEXED ORDER BY word")
        ids, sizes, text = [np.zeros(0, np.int64)], [np.zeros(1, np.int64)], bytearray()
        while batch := rows.fetchmany(_WORDS_AT_ONCE):
            spelt = [f" {row[1]}".encode() for row in batch]
            ids.append(np.array([row[0] for row in batch]))
            sizes.append(np.array(list(map(len, spelt))))
            text += b"".join(spelt)
        self._text, self._starts = np.frombuffer(text, np.uint8), np.concatenate(sizes).cumsum()
        in_order = np.concatenate(ids)
        sound = np.flatnonzero((in_order > 0) & (in_order < _MOST_IDS))
        # Only the pages that are written take memory. A rank of 0 means that the word is missing.
        self._ranks = np.zeros(int(in_order[sound].max(initial=0)) + 2, np.uint32)
        self._ranks[in_order[sound]] = sound + 1

    def of(self, entries: Iterable[Entry]) -> Iterator[tuple[Entry, str]]:
        """Each entry with its words, sorted, and a space before each."""
        for batch in batched(entries, _MESSAGES_AT_ONCE):
            held = [self._ranks.take(np.asarray(each.word_ids, int), mode="clip") for each in batch]
            ranks = np.concatenate(list(map(np.sort, held)))
            if not ranks.all():
                raise sqlite3.IntegrityError(MISSING)
            starts = self._starts.take(ranks - 1)
            sizes = self._starts.take(ranks) - starts
            places = np.append(0, sizes.cumsum())
            taken = np.repeat(starts - places[:-1], sizes) + np.arange(places[-1])
            text = self._text.take(taken).tobytes()
            cuts = places.take(np.cumsum([0, *map(len, held)])).tolist()
            yield from zip(batch, [text[a:b].decode() for a, b in pairwise(cuts)], strict=True)
