"""Learning and forgetting whole mailboxes."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from spamnb import jobs
from spamnb.engine import learner
from spamnb.engine.labels import stands
from spamnb.engine.learner import Lesson
from spamnb.engine.weighing import fit_pending
from spamnb.jobs.labelled import Prepared, batches, labelled_folders, prepare
from spamnb.jobs.summary import Summary
from spamnb.mail.enclosed import original
from spamnb.mail.identity import digest
from spamnb.settings import Settings
from spamnb.sources.folders import Skipped
from spamnb.sources.pipeline import attachments_of, map_mail, sources_under
from spamnb.sources.reader import Mail, MailFile, files_in
from spamnb.store.history import History
from spamnb.store.session import Session
from spamnb.store.store import Store

# Told how many bytes of mail have been read, and how many there are.
Progress = Callable[[int, int], None]

_OVERRULED = "labelled otherwise or forgotten earlier (see --force)"
_MARKED = "marked as spam on delivery (see --force)"
# Up to so many messages, each named by its own path, are corrections by hand.
HAND_PATHS = 20


class Found(NamedTuple):
    item: Prepared
    is_spam: bool
    is_by_hand: bool


def train(
    store: Store, settings: Settings, progress: Progress | None, attached: bool, force: bool
) -> Summary:
    summary = Summary()
    learn_found(store, _found(settings, summary, progress, attached), summary, force)
    if settings.sent:
        jobs.sent.learn_sent(store, settings, summary)
    summary.note_shortcomings(store)
    return summary


def learn_found(store: Store, found: Iterable[Found], summary: Summary, force: bool) -> None:
    counted: list[bytes] = []
    taken_as_ham: set[bytes] = set()
    in_bulk = True
    for batch in batches(found):
        with store.writing(in_bulk=len(batch) > HAND_PATHS) as session:
            now, from_folders, corrections = time.time(), [], []
            for item, is_spam, is_by_hand in batch:
                if not summary.admit(item.unless_own_digest(session), is_spam):
                    continue
                if is_spam and item.digest in taken_as_ham:
                    summary.conflicts.append(item.mail.source)
                    continue
                lesson: Lesson | None
                if is_by_hand:
                    lesson = item.lesson(is_spam, "hand", now)
                    corrections.append(lesson)
                elif lesson := _from_folder(session, item, is_spam, now, force, summary):
                    from_folders.append(lesson)
                if lesson and not lesson.is_spam:
                    taken_as_ham.add(item.digest)
            outcomes = learner.count(session, from_folders)
            for lesson, outcome in zip(from_folders, outcomes, strict=True):
                summary.record(lesson.is_spam, outcome)
                if outcome != "known":
                    counted.append(lesson.digest)
            for lesson in corrections:
                summary.record(lesson.is_spam, learner.learn(session, lesson))
            session.trained_at = now
        in_bulk = bool(counted or from_folders)
    if in_bulk:  # a single correction never waits for a refit
        fit_pending(store, counted)


def forget(
    store: Store, history: History, paths: list[str], is_spam: bool | None, attached: bool
) -> Summary:
    summary = Summary()
    sources = ((None, source) for source in sources_under(paths))
    products = map_mail(attachments_of(sources) if attached else sources, _digests)
    for batch in batches(product for _, product in products):
        summary.skipped += [item for item in batch if isinstance(item, Skipped)]
        digests = {item for item in batch if isinstance(item, bytes)}
        forgotten = dismiss(store, digests, time.time(), is_spam)
        history.remove(digests)
        summary.forgotten += forgotten
        summary.unknown += len(digests) - forgotten
    if summary.forgotten > 1:
        fit_pending(store)
    return summary


def dismiss(store: Store, digests: Iterable[bytes], decided: float, is_spam: bool | None) -> int:
    if not store.exists():
        return 0
    with store.writing() as session:
        return learner.dismiss(session, digests, decided, is_spam)


def _from_folder(
    session: Session, item: Prepared, is_spam: bool, now: float, force: bool, summary: Summary
) -> Lesson | None:
    """The lesson, if any, that a message gives by lying in a named folder.

    Naming a folder overrules what another folder said, but not what a person did.
    """
    flags, lesson = item.mail.flags, item.lesson(is_spam, "folder", now)
    if force:
        return lesson
    entry = session.ledger.get(item.digest)
    if flags.says_spam == is_spam:
        lesson = item.lesson(is_spam, "hand", 0)
    elif flags.says_spam:  # a drag leaves keywords as they are, so it may be older than the move
        lesson = item.lesson(True, "folder", now)
    elif flags.says_spam is not None:
        summary.skipped.append(Skipped(item.mail.source, "a mail program calls it not junk"))
        return None
    elif not is_spam and item.mark == "spam" and not flags.answered:
        if not entry or entry.is_spam:
            summary.skipped.append(Skipped(item.mail.source, _MARKED))
            return None
    elif not is_spam and flags.read is False and entry and entry.arrived != item.mail.arrived:
        lesson = lesson._replace(decided=0)  # an unread repeat says nothing new
    if entry and entry.is_spam == lesson.is_spam and lesson.origin == "folder":
        return lesson
    if stands(session, item.digest, lesson.label):
        return lesson
    if entry and entry.is_spam == lesson.is_spam:
        summary.record(entry.is_spam, "known")
    else:
        summary.skipped.append(Skipped(item.mail.source, _OVERRULED))
    return None


def _digests(mails: list[Mail]) -> list[bytes]:
    return [digest(original(mail.message)) for mail in mails]


def _found(
    settings: Settings, summary: Summary, progress: Progress | None, attached: bool
) -> Iterator[Found]:
    files: list[tuple[tuple[bool, bool], MailFile]] = []
    are_few = len(settings.spam) + len(settings.ham) <= HAND_PATHS
    for is_spam, found in labelled_folders(settings):
        if summary.take(found, is_spam):
            is_named = are_few and not found.path
            files += [((is_spam, is_named), file) for file in files_in(found)]
    done = 0
    total = sum(_size(file) for _, file in files) if progress else 0
    sources = attachments_of(files) if attached else files
    for (is_spam, is_named), item in map_mail(sources, prepare):
        if not summary.admit(item, is_spam):
            continue
        if progress:
            done += item.size
            progress(min(done, total), total)
        is_alone = item.mail.is_last and not item.mail.offset
        if item.mail.offset == 0 and not is_alone:
            mbox = item.mail.source.removesuffix(":1")
            summary.folders.append(("spam" if is_spam else "ham", mbox))
        yield Found(item, is_spam, is_named and is_alone)


def _size(file: MailFile) -> int:
    with suppress(OSError):
        return os.path.getsize(file.path)
    return 0
