"""Finding messages again, in the followed folders or on a server."""

import os
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from spamnb.jobs.follow.local import followed_before, mailboxes_of
from spamnb.jobs.summary import Summary
from spamnb.mail.enclosed import original
from spamnb.mail.identity import digest
from spamnb.settings import Settings
from spamnb.sources.pipeline import map_mail
from spamnb.sources.reader import Mail
from spamnb.sources.source import Source
from spamnb.store.sightings import Role
from spamnb.store.store import Store


class Found(NamedTuple):
    """A message and where it was found. `account` is None for local mail."""

    data: bytes
    folder: str
    account: str | None = None


def find_locally(
    store: Store, settings: Settings, wanted: Mapping[bytes, object]
) -> dict[bytes, Found]:
    """Find messages where `retrain` last saw them, and then among the mail that it hasn't seen."""
    with store.writing() as session:
        sightings = session.sightings
        mailboxes = followed_before(sightings)
        if settings.spam or settings.ham:
            mailboxes += mailboxes_of(settings, Summary())[0]
        sources = {each.source.name: each.source for each in mailboxes if each.role != Role.SENT}
        saved = {name: sightings.seen_in(name) for name in sources}
    to_read: list[tuple[Source, set[bytes]]] = []
    unseen = []
    for name, source in sources.items():
        cursor, digests = saved[name]
        keys = source.listing(cursor).flags.keys()
        to_read.append((source, {key for key in keys if digests.get(key) in wanted}))
        unseen.append((source, keys - digests.keys()))
    found: dict[bytes, Found] = {}
    for source, some in [*to_read, *unseen]:
        if len(found) == len(wanted):
            break
        for key, data in _wanted_in(source, some, frozenset(wanted)):
            found.setdefault(key, Found(data, os.fsdecode(source.name)))
    return found


def _wanted_in(
    source: Source, keys: set[bytes], wanted: frozenset[bytes]
) -> Iterator[tuple[bytes, bytes]]:
    def pick(mails: list[Mail]) -> list[dict[bytes, bytes]]:
        digests = ((digest(original(each.message)), each.data) for each in mails)
        return [{key: data} if key in wanted else {} for key, data in digests]

    for _, picked in map_mail(source.read(keys), pick, job_in_workers="none"):
        if isinstance(picked, dict):
            yield from picked.items()
