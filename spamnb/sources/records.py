"""Splitting the lines of CSV, TSV and JSON Lines into cells."""

import csv
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

from spamnb.sources.labels import is_label
from spamnb.sources.lines import MAX_LINE_CHARS

_DELIMITERS = "\t,;|"
_NESTING = 4
_ESCAPE = re.compile(r"\\(.)")


class Unreadable(str):
    """A JSON value that is no text, such as a list."""


class Dialect(NamedTuple):
    """How a table's lines are split.

    Tab-separated text often has quotation marks that quote nothing, and is read `by_line`.
    """

    delimiter: str
    by_line: bool

    @staticmethod
    def of(head: list[str], delimiter: str | None) -> "Dialect":
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARS))
        delimiter = delimiter or max(_DELIMITERS, key=lambda each: _fit(head, each))
        return Dialect(delimiter, delimiter == "\t" and not _has_quoted_lines(head))

    def records(self, lines: Iterable[str]) -> Iterator[list[str]]:
        if not self.by_line:
            yield from _quoted_records(iter(lines), self.delimiter)
            return
        for line in lines:
            try:
                (cells,) = csv.reader([line], delimiter=self.delimiter, strict=True)
            except csv.Error:
                cells = line.removesuffix("\n").split(self.delimiter)
            yield cells

    def sample(self, head: list[str]) -> list[list[str]]:
        rows = []
        with suppress(csv.Error):  # the head may end within a row
            for row in self.records(head):
                rows.append(row)
        return rows


def is_json(line: str) -> bool:
    return bool(re.match(r'\s*(\{\s*["}]|\{$|\[\s*(\{|$))', line))


def json_fields(line: str) -> dict[str, str] | None:
    """A JSON object's fields. Those of a nested object get names such as data.message."""
    with suppress(ValueError, RecursionError):
        if isinstance(found := json.loads(line), dict):
            return dict(_flattened(found, "", _NESTING))
    return None


def _flattened(fields: dict[str, Any], prefix: str, depth: int) -> Iterator[tuple[str, str]]:
    for name, value in fields.items():
        if isinstance(value, dict) and depth:
            yield from _flattened(value, f"{prefix}{name[:100]}.", depth - 1)
        elif isinstance(value, dict | list):
            yield prefix + name, Unreadable(value)
        else:
            yield prefix + name, "" if value is None else str(value)


def _quoted_records(lines: Iterator[str], delimiter: str) -> Iterator[list[str]]:
    """Split lines into records, heeding quotation marks.

    MySQL and PHP put a backslash before a quotation mark. The first such row gives them away.
    """
    options: dict[str, Any] = {"delimiter": delimiter, "strict": True, "skipinitialspace": True}
    taken: list[str] = []

    def noted() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line

    try:
        for cells in csv.reader(noted(), **options):
            # An escaped mark before a delimiter ends its cell early, and strands the closing one.
            if _has_escapes(taken) and _strands_a_mark(cells, "".join(taken)):
                break
            yield cells
            taken.clear()
    except csv.Error:
        if not _has_escapes(taken):
            raise
    # csv would only drop the backslash, and so join two words.
    spaced = (
        _ESCAPE.sub(lambda escape: " " if escape[1] in "nrt" else escape[0], line)
        for line in chain(taken, lines)
    )
    yield from csv.reader(spaced, escapechar="\\", **options)


def _has_escapes(lines: list[str]) -> bool:
    return any('\\"' in line for line in lines)


def _strands_a_mark(cells: list[str], written: str) -> bool:
    return any(cell.endswith('"') and cell.replace('"', '""') not in written for cell in cells)


def _fit(head: list[str], delimiter: str) -> tuple[bool, bool, bool]:
    """How well a delimiter fits.

    The answers say whether it splits most rows, whether that bares labels, and whether it is the
    usual one.
    """
    rows = Dialect(delimiter, False).sample(head[:50]) or Dialect(delimiter, True).sample(head[:50])
    splits = 2 * sum(len(row) > 1 for row in rows) > len(rows)
    labels = 2 * sum(any(map(is_label, row)) for row in rows) >= len(rows)
    return splits, splits and labels, delimiter == ("\t" if splits else ",")


def _has_quoted_lines(head: list[str]) -> bool:
    cells = chain.from_iterable(Dialect("\t", by_line=False).sample(head))
    return any("\n" in cell and "\t" not in cell for cell in cells)
