"""Texts from CSV, TSV and JSON Lines, and from plain files."""

import csv
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from spamnb import limits
from spamnb.errors import MailboxError, SettingsError
from spamnb.mail.stream import read_stdin
from spamnb.settings import StrPath
from spamnb.sources import columns
from spamnb.sources.columns import Choice, Column
from spamnb.sources.folders import STDIN
from spamnb.sources.labels import Labels
from spamnb.sources.lines import Lines
from spamnb.sources.records import Dialect, Unreadable, is_json, json_fields
from spamnb.text import Text

_SAMPLE_LINES = 300
_BATCH_ROWS = 256


class Table(NamedTuple):
    """A table in a file, or "-" for stdin.

    Columns are names, or numbers from 1; None finds them. `label` is for a table that has none. The
    two sets of values say what its labels mean.
    """

    path: StrPath
    text_column: Choice = None
    label_column: Choice = None
    encoding: str | None = None
    label: str | None = None
    spam_values: Sequence[str] = ()
    ham_values: Sequence[str] = ()


class Row(NamedTuple):
    """One row of a table.

    `problem` says why a row that is to be scored couldn't be read, or one isn't learnt.
    """

    source: str
    text: Text
    is_spam: bool = False
    problem: str | None = None


class _Cells(NamedTuple):
    number: int
    text: str = ""
    label: str = ""
    problem: str | None = None


def row_batches(table: Table, needs_label: bool) -> Iterator[list[Row]]:
    """A table's rows, in batches.

    A batch never waits for more input. Where labels are needed, a bad row is an error.
    """
    path = os.fspath(table.path)
    if table.label not in (None, "spam", "ham"):
        raise SettingsError(f"a label is 'spam' or 'ham', not {table.label!r:.30}")
    if table.label and (table.label_column is not None or table.spam_values or table.ham_values):
        raise SettingsError("--label is for a table that has no label column")
    with _opened(path, table.encoding) as lines:
        # Nobody waits for an answer to labelled rows, so the columns can be told from more.
        if not (head := lines.peek(_SAMPLE_LINES if needs_label else 1, _SAMPLE_LINES)):
            return
        reader = _JsonLines(head) if is_json(head[0]) else _Delimited(head, table)
        label = _label_place(reader.columns, table, needs_label)
        text = columns.text_column(reader.columns, table.text_column, label)
        labels = None
        if needs_label and label is not None:
            name, sample = reader.columns[label]
            labels = Labels(name, sample, table.spam_values, table.ham_values)
        batch = []
        try:
            for cells in reader.rows(lines, text, label, skips_blanks=needs_label):
                row = Row(f"{path}:{cells.number}", Text(cells.text), problem=cells.problem)
                batch.append(_labelled(row, cells, labels, table.label) if needs_label else row)
                if len(batch) == _BATCH_ROWS or not any(map(str.strip, lines.waiting)):
                    yield batch
                    batch = []
        except MailboxError:
            if batch and not needs_label:  # the rows before it still get their answers
                yield batch
            raise
        if labels:
            labels.finish()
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


def _label_place(found: list[Column], table: Table, needs_label: bool) -> int | None:
    if table.label:  # labels that it has after all mustn't be contradicted
        places = (n for n, each in enumerate(found) if columns.may_hold_labels(each))
        return next(places, None) if len(found) > 1 else None
    if needs_label or table.label_column is not None:
        return columns.label_column(found, table.label_column)
    return None


def _labelled(row: Row, cells: _Cells, labels: Labels | None, for_all: str | None) -> Row:
    try:
        if cells.problem:
            raise MailboxError(cells.problem)
        is_spam = labels.of(cells.label) if labels else for_all == "spam"
        if for_all and is_spam != (for_all == "spam"):
            raise MailboxError(f"is labelled {cells.label[:30]!r}, against --label {for_all}")
    except MailboxError as error:
        raise MailboxError(f"row {cells.number}: {error}") from None
    if is_spam is None:
        return row._replace(problem="has a label that wasn't named")
    return row._replace(is_spam=is_spam)


class _JsonLines:
    def __init__(self, head: list[str]) -> None:
        if not json_fields(head[0]):
            raise MailboxError("not JSON Lines, which has one whole object on each line")
        found: dict[str, Column] = {}
        for fields in filter(None, map(json_fields, head)):
            for name, value in fields.items():
                column = found.setdefault(name, Column(name, []))
                if value.strip():
                    column.cells.append(value)
        self.columns = list(found.values())

    def rows(
        self, lines: Lines, text: int, label: int | None, skips_blanks: bool
    ) -> Iterator[_Cells]:
        name = self.columns[text].name
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            fields = json_fields(line) or {}
            if name not in fields or isinstance(fields[name], Unreadable):
                yield _Cells(number, problem=f"not a JSON object with a text in {name[:30]!r}")
            else:
                given = "" if label is None else fields.get(self.columns[label].name, "")
                yield _Cells(number, fields[name], given)


class _Delimited:
    def __init__(self, head: list[str], table: Table) -> None:
        hint = re.fullmatch(r"sep=(.)\n", head[0])  # as spreadsheets read it
        head = head[1:] if hint else head
        self._dialect = Dialect.of(head, hint[1] if hint else None)
        sample = list(filter(_is_filled, self._dialect.sample(head))) or [[""]]
        headers = columns.header_rows(sample, (table.text_column, table.label_column))
        names = sample[headers - 1] if headers else []
        self.columns = columns.columns_of(names, sample[headers:])
        self._leading_rows = headers + 1 if hint else headers

    def rows(
        self, lines: Lines, text: int, label: int | None, skips_blanks: bool
    ) -> Iterator[_Cells]:
        number, to_skip = 0, self._leading_rows
        try:
            for number, cells in enumerate(self._dialect.records(lines), 1):
                if not _is_filled(cells) and (cells != [""] or to_skip or skips_blanks):
                    continue
                if to_skip:
                    to_skip -= 1
                else:
                    yield self._picked(number, cells, text, label)
        except csv.Error as error:
            raise MailboxError(
                f"row {number + 1}: a quotation mark is out of place ({error})"
            ) from None

    def _picked(self, number: int, cells: list[str], text: int, label: int | None) -> _Cells:
        width = len(self.columns)
        if len(cells) <= max(text, label or 0):
            return _Cells(number, problem="has too few columns")
        given = "" if label is None else cells[label]
        if not _is_filled(cells[width:]):
            return _Cells(number, cells[text], given)
        if text == width - 1:  # the text has delimiters of its own, and no quotes
            return _Cells(number, self._dialect.delimiter.join(cells[text:]), given)
        return _Cells(number, problem="has too many columns; put its text in quotation marks")


def _is_filled(cells: list[str]) -> bool:
    return any(map(str.strip, cells))
