"""Texts from CSV, TSV and JSON Lines, and from plain files."""

import csv
import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from typing import NamedTuple

from spamnb import limits
from spamnb.errors import MailboxError
from spamnb.mail.stream import read_stdin
from spamnb.settings import StrPath
from spamnb.sources.columns import Column, Columns, find_columns, label_of
from spamnb.sources.folders import STDIN
from spamnb.sources.lines import MAX_LINE_CHARS, Lines
from spamnb.text import Text

_DELIMITERS = "\t,;|"
_SAMPLE_LINES = 300
_BATCH_ROWS = 256


class Table(NamedTuple):
    """A file, or "-" for stdin. Columns are names, or numbers from 1; None finds them."""

    path: StrPath
    text_column: Column = None
    label_column: Column = None
    encoding: str | None = None


class Row(NamedTuple):
    """`problem` says why a row that is to be scored couldn't be read."""

    source: str
    text: Text
    is_spam: bool = False
    problem: str | None = None


def row_batches(table: Table, needs_label: bool) -> Iterator[list[Row]]:
    """A batch never waits for more input. Where labels are needed, any problem is an error."""
    path = os.fspath(table.path)
    with _opened(path, table.encoding) as lines:
        while not any(map(str.strip, lines.waiting)) and lines.read_more():
            pass
        # Nobody waits for an answer to labelled rows, so the columns can be told from more.
        while needs_label and len(lines.waiting) < _SAMPLE_LINES and lines.read_more():
            pass
        if not (head := [line for line in islice(lines.waiting, _SAMPLE_LINES) if line.strip()]):
            return
        read = (
            _json_rows if re.match(r'\s*(\{\s*["}]|\{$|\[\s*(\{|$))', head[0]) else _delimited_rows
        )
        batch = []
        for number, text, label, problem in read(lines, head, table, needs_label):
            if needs_label and not problem and label_of(label) is None:
                problem = f"the label {label[:30]!r} is not spam, ham, 1, 0, true or false"
            if needs_label and problem:
                raise MailboxError(f"row {number}: {problem}")
            batch.append(Row(f"{path}:{number}", Text(text), bool(label_of(label)), problem))
            if batch and (len(batch) == _BATCH_ROWS or not any(map(str.strip, lines.waiting))):
                yield batch
                batch = []
        if batch:
            yield batch


def text_in(path: str, encoding: str | None) -> Text:
    """A whole file as one text, as far as any is read."""
    with _opened(path, encoding) as lines:
        kept, size = [], 0
        for line in lines:
            if size < limits.PLAIN_TEXT_BYTES:
                kept.append(line)
                size += len(line)
    return Text("".join(kept))


@contextmanager
def _opened(path: str, encoding: str | None) -> Iterator[Lines]:
    try:
        if path == STDIN:
            yield Lines(read_stdin, encoding)
        else:
            with open(path, "rb", buffering=0) as file:
                yield Lines(file.read, encoding)
    except (MailboxError, OSError) as error:
        raise MailboxError(f"{path}: {getattr(error, 'strerror', None) or error}") from error


# A row's number in the file, its text, its label, and any problem.
_Cells = Iterator[tuple[int, str, str, str | None]]


def _json_rows(lines: Lines, head: list[str], table: Table, needs_label: bool) -> _Cells:
    objects = list(filter(None, map(_json_object, head)))
    if not objects or not _json_object(head[0]):
        raise MailboxError("not JSON Lines, which has one whole object on each line")
    names = list({name: None for each in objects for name in each})
    sample = [names, *([each.get(name, "") for name in names] for each in objects)]
    columns = find_columns(sample, table.text_column, table.label_column, needs_label, True)
    text, label = names[columns.text], names[columns.label or 0]
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        if (found := _json_object(line)) is None or text not in found:
            yield number, "", "", f"not a JSON object with {text[:30]!r}"
        else:
            yield number, found[text], found.get(label, ""), None


def _json_object(line: str) -> dict[str, str] | None:
    with suppress(ValueError, RecursionError):
        if isinstance(found := json.loads(line), dict):
            return {key: "" if value is None else str(value) for key, value in found.items()}
    return None


def _delimited_rows(lines: Lines, head: list[str], table: Table, needs_label: bool) -> _Cells:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARS))
    if hint := re.fullmatch(r"sep=(.)\n", head[0]):  # as spreadsheets read it
        delimiter, head = hint[1], head[1:]
    else:
        delimiter = max(_DELIMITERS, key=lambda each: _fit(head, each))
    # Tab-separated text often has quotation marks that quote nothing.
    by_line = delimiter == "\t" and not _has_quoted_lines(head)
    sample = list(filter(_is_filled, _sample(head, delimiter, by_line)))
    columns = find_columns(
        sample or [[""]], table.text_column, table.label_column, needs_label, False
    )
    least = min(map(len, sample), default=1)
    number, to_skip = 0, columns.skipped + bool(hint)
    try:
        for number, cells in enumerate(_records(lines, delimiter, by_line), 1):
            if not _is_filled(cells) and (cells != [""] or to_skip or needs_label):
                continue
            if to_skip:
                to_skip -= 1
            else:
                yield number, *_picked(cells, columns, delimiter, least)
    except csv.Error as error:
        raise MailboxError(
            f"row {number + 1}: a quotation mark is out of place ({error})"
        ) from None


def _picked(
    cells: list[str], columns: Columns, delimiter: str, least: int
) -> tuple[str, str, str | None]:
    width = len(columns.names) or least
    if len(cells) <= max(columns.text, columns.label or 0):
        return "", "", "has too few columns"
    label = cells[columns.label or 0]
    if not _is_filled(cells[width:]):
        return cells[columns.text], label, None
    if columns.text == width - 1:  # the text has delimiters of its own, and no quotes
        return delimiter.join(cells[columns.text :]), label, None
    return "", "", "has too many columns; put its text in quotation marks"


def _records(lines: Iterable[str], delimiter: str, by_line: bool) -> Iterator[list[str]]:
    if not by_line:
        yield from csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=True)
        return
    for line in lines:
        try:
            (cells,) = csv.reader([line], delimiter=delimiter, strict=True)
        except csv.Error:
            cells = line.removesuffix("\n").split(delimiter)
        yield cells


def _sample(head: list[str], delimiter: str, by_line: bool) -> list[list[str]]:
    rows = []
    with suppress(csv.Error):  # the head may end within a row
        for row in _records(head, delimiter, by_line):
            rows.append(row)
    return rows


def _fit(head: list[str], delimiter: str) -> tuple[bool, bool, bool]:
    """Whether it splits most rows, whether that bares labels, and whether it is the usual one."""
    rows = _sample(head[:50], delimiter, by_line=False) or _sample(head[:50], delimiter, True)
    splits = 2 * sum(len(row) > 1 for row in rows) > len(rows)
    labels = 2 * sum(any(label_of(cell) is not None for cell in row) for row in rows) >= len(rows)
    return splits, splits and labels, delimiter == ("\t" if splits else ",")


def _has_quoted_lines(head: list[str]) -> bool:
    cells = (cell for row in _sample(head, "\t", by_line=False) for cell in row)
    return any("\n" in cell and "\t" not in cell for cell in cells)


def _is_filled(cells: list[str]) -> bool:
    return any(map(str.strip, cells))
