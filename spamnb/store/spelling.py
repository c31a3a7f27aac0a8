"""Turning every message's word ids back into text, with the vocabulary held as one run of bytes."""

import sqlite3
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise

import numpy as np

from spamnb.store.ledger import Entry
from spamnb.store.words import MISSING

_WORDS_AT_ONCE, _MESSAGES_AT_ONCE = 20_000, 64


class Spelling:
    def __init__(self, connection: sqlite3.Connection) -> None:
        # Not through the index, so that export outlives damage to that.
        rows = connection.execute("SELECT id, word FROM words NOT INDEXED ORDER BY word")
        ids, text = [np.zeros(0, np.uint32)], bytearray()
        while batch := rows.fetchmany(_WORDS_AT_ONCE):
            ids.append(np.array([row[0] for row in batch], np.uint32))
            text += "".join([f" {row[1]}" for row in batch]).encode()
        in_order = np.concatenate(ids)
        self._text = np.frombuffer(text, np.uint8)
        self._starts = np.append(np.flatnonzero(self._text == ord(" ")), len(text))
        self._ranks = np.full(int(in_order.max(initial=0)) + 2, -1, np.int32)
        self._ranks[in_order] = np.arange(len(in_order))

    def of(self, entries: Iterable[Entry]) -> Iterator[tuple[Entry, str]]:
        """Each entry with its words, sorted, and a space before each."""
        stream = iter(entries)
        while batch := list(islice(stream, _MESSAGES_AT_ONCE)):
            held = [self._ranks.take(np.asarray(each.word_ids), mode="clip") for each in batch]
            ranks = np.concatenate(list(map(np.sort, held)))
            if ranks.min(initial=0) < 0:
                raise sqlite3.IntegrityError(MISSING)
            starts = self._starts.take(ranks)
            sizes = self._starts.take(ranks + 1) - starts
            places = np.append(0, sizes.cumsum())
            taken = np.repeat(starts - places[:-1], sizes) + np.arange(places[-1])
            text = self._text.take(taken).tobytes()
            cuts = places.take(np.cumsum([0, *map(len, held)])).tolist()
            yield from zip(batch, [text[a:b].decode() for a, b in pairwise(cuts)], strict=True)
