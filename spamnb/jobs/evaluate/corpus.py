"""Labelled mail in order of arrival, from an index or from folders."""

import os
from collections.abc import Iterable, Iterator
from email.utils import mktime_tz, parsedate_tz
from functools import partial

from spamnb.errors import MailboxError, describe
from spamnb.jobs.labelled import Prepared, labelled_folders, prepare
from spamnb.mail.message import parse
from spamnb.settings import Settings, StrPath
from spamnb.sources.folders import Skipped, require_paths
from spamnb.sources.pipeline import map_mail, sources_of
from spamnb.sources.reader import Mail, MailFile

Labelled = tuple[bool, Prepared | Skipped]


def read_index(index: StrPath) -> list[tuple[bool, str]]:
    """Each line's label (True for spam) and path."""
    try:
        with open(index, encoding="utf-8-sig", errors="surrogateescape") as file:
            lines = [line.split(None, 1) for line in file]
    except OSError as error:
        raise MailboxError(describe(error)) from error
    entries = []
    for number, fields in enumerate(lines, 1):
        if not fields or fields[0].startswith("#"):
            continue
        if len(fields) != 2 or fields[0].lower() not in ("spam", "ham") or "\0" in fields[1]:
            raise MailboxError(
                f"{index}, line {number}: expected `spam PATH` or `ham PATH` in UTF-8"
            )
        path = os.path.join(os.path.dirname(index) or os.curdir, fields[1].strip())
        entries.append((fields[0].lower() == "spam", path))
    return entries


def from_index(index: StrPath) -> Iterator[Labelled]:
    entries = read_index(index)
    require_paths([path for _, path in entries])
    return map_mail(
        ((label, MailFile(path, is_single=True)) for label, path in entries),
        partial(prepare, to_score=True),
    )


def from_folders(settings: Settings) -> Iterable[Labelled]:
    sources = (
        (is_spam, source)
        for is_spam, found in labelled_folders(settings)
        for source in sources_of(found)
    )
    usable: list[tuple[bool, Prepared]] = []
    skipped: list[Labelled] = []
    for is_spam, item in map_mail(sources, _prepare_dated):
        if isinstance(item, Skipped):
            skipped.append((is_spam, item))
        elif refusal := item.refusal(is_spam):
            skipped.append((is_spam, refusal))
        else:
            usable.append((is_spam, item))
    # The digest breaks ties without regard to the label.
    usable.sort(key=lambda pair: (int(pair[1].mail.arrived), pair[1].digest))
    return [*skipped, *usable]


def _prepare_dated(mails: list[Mail]) -> list[Prepared]:
    return prepare(
        [mail._replace(arrived=_received(mail) or mail.arrived) for mail in mails], to_score=True
    )


def _received(mail: Mail) -> int | None:
    """When the last server took the message. Copying a folder resets its files' times, not this."""
    for hop in parse(mail.data).headers.get("received", "").split("\n")[:10]:
        try:
            if date := parsedate_tz(hop.rpartition(";")[2][:100]):
                return mktime_tz(date)
        except (ValueError, OverflowError, IndexError):
            continue
    return None
