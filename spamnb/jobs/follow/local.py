"""Which local folders are followed, and in what role."""

import math
import os
from collections.abc import Iterator

from spamnb.jobs.follow.looks import Followed
from spamnb.jobs.labelled import labelled_folders, sent_folders
from spamnb.jobs.summary import Summary
from spamnb.settings import Settings
from spamnb.sources.files import FilesSource
from spamnb.sources.folders import Folder, walk
from spamnb.sources.maildir import MaildirSource
from spamnb.sources.neighbours import last_written, mailboxes_in, neighbours
from spamnb.sources.roles import role_of_folder
from spamnb.sources.source import Source
from spamnb.store.sightings import Role, Sightings


def mailboxes_of(settings: Settings, summary: Summary) -> tuple[list[Followed], list[Source]]:
    """The mailboxes that teach labels, and those of sent mail."""
    found: dict[tuple[Role, bytes], Source] = {}
    for is_spam, folder in labelled_folders(settings):
        if summary.take(folder, is_spam):
            source = _source(folder)
            found[Role.of_label(is_spam), source.name] = source
    for role, folder in _special_folders(settings):
        source = _source(folder)
        if (Role.HAM, source.name) not in found and (Role.SPAM, source.name) not in found:
            found[role, source.name] = source
            summary.follow(role.name.lower(), folder.path or folder.names[0])
    sent = []
    for each in sent_folders(settings):
        if isinstance(each, Folder):
            sent.append(_source(each))
        elif each.is_error:
            summary.skipped.append(each)
    inboxes = _inboxes(found)
    return [Followed(role, it, name in inboxes) for (role, name), it in found.items()], sent


def last_filed_unseen(settings: Settings) -> float:
    """When a mailbox was last written that lies near the ham folders, but isn't followed."""
    unseen = neighbours(settings.ham)
    for _, folder in labelled_folders(settings):
        if isinstance(folder, Folder):
            unseen.difference_update(mailboxes_in(folder))
    return max(map(last_written, unseen), default=-math.inf)


def followed_before(sightings: Sightings) -> list[Followed]:
    """The mailboxes that `retrain` has been given, as far as they are still there."""
    found = []
    for name, role in sightings.places(account=""):
        if os.path.exists(path := os.fsdecode(name)) and isinstance(it := next(walk(path)), Folder):
            found.append(Followed(Role(role), _source(it)))
    return found


def _special_folders(settings: Settings) -> Iterator[tuple[Role, Folder]]:
    """The trash and unsure folders in a ham path, and further junk ones if subfolders count."""
    roles = {"trash": Role.TRASH, "unsure": Role.UNSURE}
    if settings.subfolders and settings.spam:
        roles["junk"] = Role.SPAM
    for path in filter(os.path.isdir, settings.ham):
        for name in sorted(os.listdir(path)):
            role, child = roles.get(role_of_folder(name) or ""), os.path.join(path, name)
            if role and (os.path.isdir(child) or "." not in name):  # not an index, as Trash.msf
                yield from ((role, each) for each in walk(child) if isinstance(each, Folder))


def _inboxes(found: dict[tuple[Role, bytes], Source]) -> set[bytes]:
    """The ham folders that are called inbox or hold a spam folder, or else the first."""
    ham = [name for role, name in found if role == Role.HAM]
    above_junk = {os.path.dirname(name) for role, name in found if role == Role.SPAM}
    named = {name for name in ham if os.path.basename(name).lower() == b"inbox"}
    return named or above_junk.intersection(ham) or set(ham[:1])


def _source(folder: Folder) -> Source:
    return MaildirSource(folder) if folder.kind == "maildir" else FilesSource(folder)
