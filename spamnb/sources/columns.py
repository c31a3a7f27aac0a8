"""Finding a table's header, its text column and its label column."""

from collections.abc import Sequence
from typing import NamedTuple

from spamnb.errors import MailboxError

LABELS = {"spam": True, "1": True, "true": True, "ham": False, "0": False, "false": False}
_TEXT_NAMES = {"text", "message", "body", "content", "comment", "sms", "msg", "post", "v2"}
_LABEL_NAMES = {"label", "class", "category", "spam", "is_spam", "target", "type", "v1"}
# A column with so many times the words of any other is plainly the text.
_DOMINANCE = 5

Column = str | int | None


class Columns(NamedTuple):
    """Places count from 0. `skipped` rows, a header and any title, come before the data."""

    names: list[str]
    skipped: int
    text: int
    label: int | None


def label_of(cell: str) -> bool | None:
    return LABELS.get(cell.strip().lower())


def find_columns(
    sample: Sequence[list[str]], text: Column, label: Column, needs_label: bool, has_header: bool
) -> Columns:
    """From the table's first rows. `has_header` is set where the format always has one."""
    wanted = {
        _plain(each) for each in (text, label) if isinstance(each, str) and not each.isdecimal()
    }
    skipped = 1 if has_header else _header_rows(sample, wanted)
    rows = sample[skipped:]
    names = sample[skipped - 1] if skipped else []
    width = len(names) or min(map(len, rows))
    cells = [[row[n] for row in rows if n < len(row) and row[n].strip()] for n in range(width)]

    def chosen(given: Column, found: list[int], option: str) -> int:
        if given is not None:
            found = [n for n, name in enumerate(names) if _plain(name) == _plain(str(given))][:1]
            if not found and str(given).isdecimal() and 0 < int(given) <= width:
                found = [int(given) - 1]
        if len(found) == 1:
            return found[0]
        shown = ", ".join(f"{n} {name[:30]!r}" for n, name in enumerate((names or rows[0])[:30], 1))
        problem = "can't tell which column to use" if given is None else f"no column {given!r}"
        raise MailboxError(f"{problem}; give {option} one of: {shown}")

    def named(known: set[str], among: Sequence[int]) -> list[int]:
        return [n for n in among if n < len(names) and _plain(names[n]) in known]

    labelled = [n for n in range(width) if _are_labels(cells[n])]
    place = None
    if needs_label or label is not None:
        found = named(_LABEL_NAMES, labelled) or labelled or named(_LABEL_NAMES, range(width))
        place = chosen(label, found, "--label-column")
    others = [n for n in range(width) if n != place and (n not in labelled or width == 1)]
    words = {n: sum(len(cell.split()) for cell in cells[n]) for n in others}
    wordy = [n for n in others if words[n] * _DOMINANCE >= max(words.values())]
    return Columns(
        names, skipped, chosen(text, named(_TEXT_NAMES, others) or wordy, "--text-column"), place
    )


def _header_rows(sample: Sequence[list[str]], wanted: set[str]) -> int:
    """A header names a column that is asked for or well known, or stands above labels."""
    for number, row in enumerate(sample):
        names = set(map(_plain, row))
        labels_below = [
            n
            for n in range(len(row))
            if _are_labels([each[n] for each in sample[number + 1 :] if n < len(each)])
        ]
        has_label = any(label_of(cell) is not None for cell in row)
        is_title = sum(map(bool, names)) < 2 and any(len(each) > 1 for each in sample[number + 1 :])
        is_known = bool(names & (wanted | _TEXT_NAMES))
        if is_known and not (names & (LABELS.keys() - _LABEL_NAMES)) and not is_title:
            return number + 1
        if has_label:
            return 0
        if not is_title:
            # A mistyped label in the first row of data mustn't pass for a header.
            are_names = all(len(name.split()) <= 3 and name[-1:] not in {*".!?"} for name in names)
            return number + 1 if are_names and labels_below else 0
    return 0


def _are_labels(cells: list[str]) -> bool:
    return 2 * sum(label_of(cell) is not None for cell in cells) >= max(len(cells), 1)


def _plain(name: str) -> str:
    return name.strip().lower()
