"""Finding a table's header, its text column and its label column. Any doubt is an error."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from spamnb.errors import MailboxError
from spamnb.sources.labels import is_class, is_label, words_of

_TEXT_NAMES = {"text", "message", "body", "content", "comment", "sms", "msg", "v2"}
_TEXT_FILLERS = {"your", "the", "mail", "email", "data"}
_SPAM_NAMES = ({"spam"}, {"junk"})
_LABEL_NAMES = ({"label"}, {"labels"}, {"class"}, {"target"}, {"v1"})
_SPAM_FILLERS = {"is", "marked", "as", "flag", "flagged", "label"}
# A column with more different values holds no labels.
_MOST_LABELS = 8
# Letters between spaces, or a few characters of a script that has none. Ids and URLs aren't words.
_WORD = re.compile(
    r"[\u0e00-\u0eff\u3040-\u9fff]{1,3}|(?<!\S)\W?[^\W\d_]++['’]?\w{0,2}[.,:!?]*+(?!\S)"
)
_ALSO_NAMES = {"spam", "junk", "y", "n", "t", "f"}
# A column with so many times the words of any other is plainly the text.
_DOMINANCE = 5
# A column's name counts for nothing against one with so many times its words, if that is prose.
_DOUBT, _PROSE_WORDS = 2, 5

# What a person has asked for: a name, or a number from 1.
Choice = str | int | None


class Column(NamedTuple):
    """A table's column. `cells` are those of the table's first rows that aren't blank."""

    name: str
    cells: list[str]


def label_column(columns: Sequence[Column], choice: Choice) -> int:
    found = [n for n, each in enumerate(columns) if _is_named_label(each) or _holds_classes(each)]
    if len(found) == 1:
        (first,) = found
        found += (
            n for n, each in enumerate(columns) if n != first and _rivals(each, columns[first])
        )
    if not found and len(columns) == 2 and not columns[0].name:  # nothing but texts and labels
        found = [place for place, column in enumerate(columns) if _holds_labels(column)]
    return _chosen(columns, choice, found, "--label-column", "; or, if it has none, --label")


def _rivals(other: Column, found: Column) -> bool:
    """Whether another column might hold the labels instead."""
    # A column that never varies may be some other filter's guess.
    is_constant = len(found.cells) > 1 and len(set(found.cells)) == 1
    varies = len(set(other.cells)) > 1
    return may_hold_labels(other) or (is_constant and varies and _holds_labels(other))


def _holds_classes(column: Column) -> bool:
    return 4 * sum(map(is_class, column.cells)) > 3 * len(column.cells)


def may_hold_labels(column: Column) -> bool:
    values = set(column.cells)
    are_few = len(values) <= _MOST_LABELS and all(len(each.split()) <= 2 for each in values)
    return _is_named_label(column) or (are_few and any(map(is_class, values)))


def text_column(columns: Sequence[Column], choice: Choice, label: int | None) -> int:
    words = {
        place: sum(len(_WORD.findall(cell)) for cell in column.cells)
        for place, column in enumerate(columns)
        if place != label
        and (len(columns) == 1 or not (column.cells and all(map(is_label, column.cells))))
    }
    most = max(words.values(), default=0)
    wordy = [place for place, count in words.items() if count * _DOMINANCE >= most]
    has_prose = any(words[n] == most >= _PROSE_WORDS * len(columns[n].cells) for n in wordy)
    named = [n for n in words if _is_text_name(columns[n].name) and _is_plain(columns[n].name)]
    leading = [place for place in words if words[place] * _DOUBT >= most]
    if len(named) > 1:
        named = [place for place in named if place in leading] or named
    # A name such as "Status message" or "Link text" only settles a clear lead.
    if not named and len(leading) == 1 and _is_text_name(columns[leading[0]].name):
        cells = columns[leading[0]].cells
        named = leading if len(set(cells)) == len(cells) else []
    if has_prose:
        named = [place for place in named if place in leading]
    return _chosen(columns, choice, named or wordy, "--text-column")


def header_rows(sample: Sequence[list[str]], choices: Collection[Choice]) -> int:
    """How many rows, a header and any title, come before the data.

    A header names a column that is asked for or well known, or stands above labels.
    """
    wanted = {each.strip().lower() for each in choices if isinstance(each, str)}
    wanted = {each for each in wanted if not each.isdecimal()}
    last_wide = max((number for number, row in enumerate(sample) if len(row) > 1), default=0)
    for number, row in enumerate(sample):
        names = {cell.strip().lower() for cell in row}
        if sum(map(bool, names)) < 2 and number < last_wide and not any(map(is_label, row)):
            continue  # a title
        # A mistyped label in the first row of data mustn't pass for a header.
        are_names = all(len(name.split()) <= 3 and not name.endswith((".", "!")) for name in names)
        below = columns_of([], sample[number + 1 :])
        # "spam" and "y" are names too, unless they come again further down.
        again = {cell.strip().lower() for column in below for cell in column.cells}
        has_label = any(is_label(name) for name in names - (_ALSO_NAMES - again))
        if names & wanted or (names & _TEXT_NAMES and not any(map(is_class, names - _ALSO_NAMES))):
            return number + 1
        if has_label or not are_names or ("spam" in names and any(map(_holds_classes, below))):
            return 0
        has_labels = any(2 * sum(map(is_label, cells)) >= len(cells) > 0 for _, cells in below)
        is_named = len(row) > 1 and any(map(_is_text_name, row))
        return number + 1 if has_labels or is_named else 0
    return 0


def columns_of(names: list[str], rows: Sequence[list[str]]) -> list[Column]:
    width = len(names) or min(map(len, rows), default=0)
    columns = [Column(name, []) for name in names or [""] * width]
    for row in rows:
        for column, cell in zip(columns, row, strict=False):
            if cell.strip():
                column.cells.append(cell)
    return columns


def _holds_labels(column: Column) -> bool:
    return 2 * sum(map(is_label, column.cells)) > len(column.cells)


def _is_named_label(column: Column) -> bool:
    name = set(words_of(column.name))
    is_named = name in _LABEL_NAMES or name - _SPAM_FILLERS in _SPAM_NAMES
    return is_named and _holds_labels(column)


def _is_plain(name: str) -> bool:
    return set(words_of(name)) <= _TEXT_NAMES | _TEXT_FILLERS


def _is_text_name(name: str) -> bool:
    words = words_of(name)
    return bool(words) and words[-1] in _TEXT_NAMES


def _chosen(
    columns: Sequence[Column], choice: Choice, found: list[int], option: str, or_else: str = ""
) -> int:
    if choice is not None:
        wanted = str(choice).strip().lower()
        found = [n for n, each in enumerate(columns) if each.name.strip().lower() == wanted]
        if not found and wanted.isdecimal() and 0 < int(wanted) <= len(columns):
            found = [int(wanted) - 1]
    if len(found) == 1:
        return found[0]
    shown = ", ".join(
        f"{number} {(name or next(iter(cells), ''))[:30]!r}"
        for number, (name, cells) in enumerate(columns[:30], 1)
    )
    problem = (
        "can't tell which column to use" if found or choice is None else f"no column {choice!r}"
    )
    raise MailboxError(f"{problem}; give {option} one of: {shown}{or_else}")
