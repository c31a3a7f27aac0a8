"""Labelled paths to labelled mail, ready to learn."""

import os
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple, TypeVar
from zlib import crc32

from spamnb.batches import batched
from spamnb.engine.classifier import Rule
from spamnb.engine.learner import Lesson
from spamnb.errors import SettingsError
from spamnb.features import Reading, read_many
from spamnb.features.lexicon import Lexicon
from spamnb.mail.enclosed import original
from spamnb.mail.identity import digest
from spamnb.mail.message import Message
from spamnb.mail.seal import Seal
from spamnb.mail.verdicts import Mark, delivery_mark
from spamnb.settings import Settings
from spamnb.sources.folders import Folder, Skipped, require_paths, walk
from spamnb.sources.reader import Mail
from spamnb.store.ledger import Origin
from spamnb.store.session import Session

Item = TypeVar("Item")

# Takes under half a second to commit, which is as long as another learner then waits.
_BATCH_MESSAGES = 4000


class Prepared(NamedTuple):
    """A message less its bytes. `trace` sums up its Received lines, and is 0 without any."""

    mail: Mail
    size: int
    digest: bytes
    words: Collection[str]
    sender: str = ""
    mark: Mark | None = None
    trace: int = 0
    reading: Reading | None = None
    seal: Seal | None = None

    def unless_own_digest(self, session: Session) -> "Prepared | Skipped":
        if self.seal and self.seal.is_made_with(session.seal_key):
            return Skipped(self.mail.source, Rule.DIGEST)
        return self

    def lesson(self, is_spam: bool, origin: Origin, decided: float) -> Lesson:
        arrived = self.mail.arrived
        return Lesson(self.digest, self.words, is_spam, origin, decided, arrived, self.sender)

    def to_score(self) -> Reading:
        assert self.reading
        return self.reading._replace(features=self.words, digest=lambda: self.digest)

    def unpacked(self) -> "Prepared":
        """A copy that is free of the lexicon that this one shares with other messages."""
        reading = self.reading and self.reading._replace(frame=list(self.reading.frame))
        return self._replace(words=list(self.words), reading=reading)

    def refusal(self, is_spam: bool) -> Skipped | None:
        """Why this message can't be learnt under that label, if it can't."""
        if not is_spam and self.mail.flags.is_discarded:
            return Skipped(self.mail.source, "labelled spam, trash or draft by Gmail")
        return None


def batches(items: Iterable[Item]) -> Iterator[list[Item]]:
    return batched(items, _BATCH_MESSAGES)


def prepare(mails: list[Mail], in_full: bool = False) -> list[Prepared]:
    """Make messages ready to learn. `in_full` adds what it takes to score them."""
    messages, lexicon = [original(each.message) for each in mails], Lexicon()
    return [
        _prepared(mail, message, reading, lexicon, in_full)
        for mail, message, reading in zip(mails, messages, read_many(messages), strict=True)
    ]


def labelled_folders(settings: Settings) -> Iterator[tuple[bool, Folder | Skipped]]:
    """Each folder with whether it holds spam. Ham comes first, and so wins a conflict."""
    every_path = [*settings.spam, *settings.ham]
    if not every_path and not settings.sent:
        raise SettingsError("no mail to learn from: give spam or ham paths (--spam, --ham)")
    require_paths([*every_path, *settings.sent])
    given = _real_paths(settings)
    for is_spam, paths in ((False, settings.ham), (True, settings.spam)):
        for path in {os.path.realpath(path): path for path in paths}.values():
            found = walk(path, is_spam=is_spam, excluded=given, subfolders=settings.subfolders)
            yield from ((is_spam, each) for each in found)


def sent_folders(settings: Settings) -> Iterator[Folder | Skipped]:
    for path in settings.sent:
        yield from walk(path, excluded=_real_paths(settings))


def _real_paths(settings: Settings) -> frozenset[str]:
    """Walks leave these out, so that a path inside another keeps its own meaning."""
    return frozenset(map(os.path.realpath, [*settings.spam, *settings.ham, *settings.sent]))


def trace_of(message: Message) -> int:
    return crc32("".join(message.headers.get("received", "").split()).encode())


def _prepared(
    mail: Mail, message: Message, reading: Reading, lexicon: Lexicon, in_full: bool
) -> Prepared:
    rest = reading._replace(features=(), frame=lexicon.pack(reading.frame)) if in_full else None
    return Prepared(
        mail.with_data(b""),
        len(mail.data),
        digest(message),
        lexicon.pack(reading.features),
        reading.sender,
        delivery_mark(mail.message),
        trace_of(message),
        rest,
        reading.seal,
    )
