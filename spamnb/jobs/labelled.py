"""Labelled paths to labelled mail, ready to learn."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from spamnb.engine.learner import Lesson
from spamnb.errors import SettingsError
from spamnb.features import features
from spamnb.mail.identity import digest
from spamnb.mail.message import parse
from spamnb.sources.flags import marked_spam
from spamnb.sources.folders import Folder, Skipped, is_not_ham, require_paths, walk
from spamnb.sources.reader import Mail
from spamnb.store.ledger import Origin


class Prepared(NamedTuple):
    """A message less its bytes."""

    mail: Mail
    size: int
    digest: bytes
    words: list[str]
    marked_spam: bool

    def lesson(self, is_spam: bool, origin: Origin, decided: float) -> Lesson:
        return Lesson(self.digest, self.words, is_spam, origin, decided, self.mail.arrived)

    def refusal(self, is_spam: bool) -> Skipped | None:
        """Why this message can't be learnt under that label, if it can't."""
        if not self.size:
            return Skipped(self.mail.source, "empty")
        labels = self.mail.flags.gmail_labels
        if not is_spam and any(" " not in label and is_not_ham(label) for label in labels):
            return Skipped(self.mail.source, "labelled spam, trash or draft by Gmail")
        return None


def prepare(mails: list[Mail]) -> list[Prepared]:
    # One copy of each word, so that it passes between cores and is hashed only once.
    shared: dict[str, str] = {}
    return [_prepare(mail, shared) for mail in mails]


def labelled_folders(spam: list[str], ham: list[str]) -> Iterator[tuple[bool, Folder | Skipped]]:
    """Each folder with whether it holds spam. Ham comes first, since it wins any conflict."""
    if not spam and not ham:
        raise SettingsError("no mail to learn from: give spam or ham paths (--spam, --ham)")
    require_paths(spam + ham)
    # A path inside another is left to its own label.
    given = frozenset(map(os.path.realpath, spam + ham))
    for is_spam, paths in ((False, ham), (True, spam)):
        for path in {os.path.realpath(path): path for path in paths}.values():
            for found in walk(path, for_ham=not is_spam, excluded=given):
                yield is_spam, found


def _prepare(mail: Mail, shared: dict[str, str]) -> Prepared:
    message = parse(mail.data)
    words = features(message)
    # Parsing drops X-Spamnb, and so shortens the data.
    is_marked = len(message.data) < len(mail.data) or not message.headers.keys().isdisjoint(
        ("x-bogosity", "x-spam-status")
    )
    return Prepared(
        mail._replace(data=b""),
        0 if mail.data.isspace() else len(mail.data),
        digest(message),
        list(map(shared.setdefault, words, words)),
        is_marked and marked_spam(mail.data),
    )
