"""Labelled mail in order of arrival, from an index or from folders."""

import os
import pickle
import re
from collections.abc import Iterator
from email.utils import mktime_tz, parsedate_tz
from tempfile import TemporaryFile
from typing import NamedTuple

from spamnb.errors import MailboxError, describe
from spamnb.jobs.labelled import Prepared, labelled_folders, prepare
from spamnb.jobs.texts import prepared_row
from spamnb.mail.enclosed import original
from spamnb.mail.envelope import sender_and_subject
from spamnb.mail.message import Message
from spamnb.settings import Settings, StrPath
from spamnb.sources.folders import Skipped, require_paths
from spamnb.sources.pipeline import map_mail, sources_of
from spamnb.sources.reader import Mail, MailFile
from spamnb.sources.table import Table, row_batches

_SHOWN_CHARS = 80
_ENTRY = re.compile(r"(?P<label>(?ai:spam|ham))\s++(?P<path>[^\0]+)")


class Described(NamedTuple):
    prepared: Prepared
    sender: str
    subject: str
    received: int | None


Labelled = tuple[bool, Described | Skipped]


def read_index(index: StrPath) -> list[tuple[bool, str]]:
    """Each line's label (True for spam) and path."""
    try:
        with open(index, encoding="utf-8-sig", errors="surrogateescape") as file:
            lines = [line.strip() for line in file]
    except OSError as error:
        raise MailboxError(describe(error)) from error
    entries = []
    folder = os.path.dirname(index) or os.curdir
    for number, line in enumerate(lines, 1):
        if not line or line.startswith("#"):
            continue
        if not (entry := _ENTRY.fullmatch(line)):
            expected = "`spam PATH` or `ham PATH` in UTF-8"
            raise MailboxError(f"{index}, line {number}: expected {expected}")
        entries.append((entry["label"].lower() == "spam", os.path.join(folder, entry["path"])))
    return entries


def from_index(index: StrPath) -> Iterator[Labelled]:
    entries = read_index(index)
    require_paths([path for _, path in entries])
    return map_mail(((label, MailFile(path, is_single=True)) for label, path in entries), _prepare)


def from_table(table: Table) -> Iterator[Labelled]:
    for rows in row_batches(table, needs_label=True):
        for row in rows:
            if row.text.strip() and not row.problem:
                yield row.is_spam, Described(prepared_row(row), "", row.text[:_SHOWN_CHARS], None)


def from_folders(settings: Settings) -> Iterator[Labelled]:
    """The folders' mail in order of arrival.

    The features wait in a private temporary file until their order is known.
    """
    sources = (
        (is_spam, source)
        for is_spam, found in labelled_folders(settings)
        for source in sources_of(found)
    )
    places: dict[bytes, tuple[int, int]] = {}
    with TemporaryFile() as spool:
        for is_spam, item in map_mail(sources, _prepare):
            if isinstance(item, Skipped):
                yield is_spam, item
            elif refusal := item.prepared.refusal(is_spam):
                yield is_spam, refusal
            elif (digest := item.prepared.digest) not in places:  # ham comes first, and so wins
                places[digest] = item.received or int(item.prepared.mail.arrived), spool.tell()
                pickle.dump((is_spam, item._replace(prepared=item.prepared.unpacked())), spool)
        # The digest breaks ties without regard to the label.
        order = sorted((arrived, digest, offset) for digest, (arrived, offset) in places.items())
        for _, _, offset in order:
            spool.seek(offset)
            yield pickle.load(spool)


def _prepare(mails: list[Mail]) -> list[Described]:
    messages = [original(each.message) for each in mails]
    return [
        Described(prepared, *sender_and_subject(message), _received(message))
        for prepared, message in zip(prepare(mails, in_full=True), messages, strict=True)
    ]


def _received(message: Message) -> int | None:
    """When the last server took the message. Copying a folder resets its files' times, not this."""
    for hop in message.headers.get("received", "").split("\n")[:10]:
        try:
            if date := parsedate_tz(hop.rpartition(";")[2][:100]):
                return mktime_tz(date)
        except (ValueError, OverflowError, IndexError):
            continue
    return None
