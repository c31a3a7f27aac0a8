"""Learning and forgetting whole mailboxes."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import TypeVar

from spamnb.engine import learner
from spamnb.engine.learner import Lesson
from spamnb.engine.settling import settle
from spamnb.jobs.labelled import labelled_folders, prepare
from spamnb.jobs.summary import Summary
from spamnb.mail.identity import digest
from spamnb.mail.message import parse
from spamnb.settings import Settings
from spamnb.sources.folders import Skipped
from spamnb.sources.pipeline import map_mail, sources_under
from spamnb.sources.reader import Mail, MailFile, files_in
from spamnb.store.store import Store

# Told how many bytes of mail have been read, and how many there are.
Progress = Callable[[int, int], None]
Item = TypeVar("Item")

# Takes under half a second to commit, which is as long as another learner then waits.
_BATCH_MESSAGES = 2000
# Up to so many messages, each named by its own path, are corrections by hand.
_HAND_PATHS = 20


def batches(items: Iterable[Item]) -> Iterator[list[Item]]:
    stream = iter(items)
    while batch := list(islice(stream, _BATCH_MESSAGES)):
        yield batch


def train(
    store: Store, settings: Settings, spam: list[str], ham: list[str], progress: Progress | None
) -> Summary:
    summary = Summary()
    counted: list[bytes] = []
    in_bulk = True
    for batch in batches(_lessons(spam, ham, summary, progress)):
        from_folders = [lesson for lesson in batch if lesson.origin == "folder"]
        with store.writing() as session:
            outcomes = learner.count(session, from_folders)
            by_hand = [learner.learn(session, x, settings) for x in batch if x.origin == "hand"]
        summary.record(outcomes + by_hand)
        counted += [
            x.digest for x, got in zip(from_folders, outcomes, strict=True) if got != "known"
        ]
        in_bulk = bool(counted or from_folders)
    if in_bulk:  # a single correction never waits for a refit
        settle(store, counted)
    return summary


def forget(store: Store, paths: list[str], is_spam: bool | None) -> Summary:
    summary = Summary()
    sources = ((None, source) for source in sources_under(paths))
    for batch in batches(product for _, product in map_mail(sources, _digests)):
        summary.skipped += [item for item in batch if isinstance(item, Skipped)]
        digests = {item for item in batch if isinstance(item, bytes)}
        forgotten = dismiss(store, digests, time.time(), is_spam)
        summary.forgotten += forgotten
        summary.unknown += len(digests) - forgotten
    if summary.forgotten > 1:
        settle(store, [])
    return summary


def dismiss(store: Store, digests: Iterable[bytes], decided: float, is_spam: bool | None) -> int:
    if not store.exists():
        return 0
    with store.writing() as session:
        return learner.dismiss(session, digests, decided, is_spam)


def _digests(mails: list[Mail]) -> list[bytes]:
    return [digest(parse(mail.data)) for mail in mails]


def _lessons(
    spam: list[str], ham: list[str], summary: Summary, progress: Progress | None
) -> Iterator[Lesson]:
    files: list[tuple[tuple[bool, bool], MailFile]] = []
    for is_spam, found in labelled_folders(spam, ham):
        if summary.take(found, is_spam):
            tag = (is_spam, not found.path and len(spam) + len(ham) <= _HAND_PATHS)
            files += ((tag, file) for file in files_in(found))
    done, total = 0, sum(_size(file) for _, file in files) if progress else 0
    ham_digests = set()
    for (is_spam, is_named), item in map_mail(files, prepare):
        if not summary.admit(item, is_spam):
            continue
        if progress:
            done += item.size
            progress(min(done, total), total)
        is_alone = item.mail.is_last and not item.mail.offset
        if item.mail.offset == 0 and not is_alone:
            summary.folders.append(("spam" if is_spam else "ham", item.mail.source[:-2]))
        if is_spam and item.digest in ham_digests:
            summary.conflicts.append(item.mail.source)
            continue
        if not is_spam:
            ham_digests.add(item.digest)
        yield item.lesson(is_spam, "hand" if is_named and is_alone else "folder", time.time())


def _size(file: MailFile) -> int:
    with suppress(OSError):
        return os.path.getsize(file.path)
    return 0
