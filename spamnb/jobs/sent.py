"""Learning whom a person writes to."""

import time
from collections.abc import Iterable
from itertools import chain

from spamnb.jobs.labelled import batches, sent_folders
from spamnb.jobs.summary import Summary
from spamnb.mail.addresses import mailboxes
from spamnb.mail.automatic import is_automatic
from spamnb.mail.message import Message
from spamnb.settings import Settings
from spamnb.sources.folders import Skipped
from spamnb.sources.pipeline import map_mail, sources_of
from spamnb.sources.reader import Mail
from spamnb.sources.source import Item, Source
from spamnb.store.sightings import Copy, Role
from spamnb.store.store import Store

# Each address, with whether it is the person's own.
_Addresses = list[tuple[str, bool]]


def learn_sent(store: Store, settings: Settings, summary: Summary) -> None:
    items = chain.from_iterable(map(sources_of, sent_folders(settings)))
    _learn(store, ((None, item) for item in items), summary)


def follow_sent(store: Store, source: Source, summary: Summary, account: str = "") -> None:
    """Learn whom a person writes to from a mailbox of sent mail, reading only what is new."""
    with store.writing() as session:
        sightings = session.sightings
        place = sightings.place(source.name, Role.SENT, account)
        known = sightings.present(place.id).keys()
    listing = source.listing(place.cursor)
    summary.skipped += listing.skipped
    if listing.has_failed:
        return
    items = source.read(listing.flags.keys() - known)
    _learn(store, ((Copy(place.id, key, Role.SENT), item) for key, item in items), summary)
    with store.writing() as session:
        session.sightings.drop((place.id, key) for key in known - listing.flags.keys())
        session.sightings.save_look(place.id, listing.cursor, time.time())


def learn_recipients(store: Store, message: Message, recipients: Iterable[str]) -> int:
    """Learn the addresses of outgoing mail, and say how many were new.

    Its envelope knows of blind copies.
    """
    addresses = [(address, True) for address, is_own in _addresses_in(message) if is_own]
    if _is_written(message):
        found = (address for each in recipients for _, address in mailboxes(f"<{each}>"))
        addresses += [(address, False) for address in found if address.isprintable()]
    with store.reading() as session:
        new = [each for each in addresses if not session.correspondents.knows(*each)]
    if new:
        with store.writing() as session:
            session.correspondents.add(new)
    return sum(not is_own for _, is_own in new)


def _learn(store: Store, items: Iterable[tuple[Copy | None, Item]], summary: Summary) -> None:
    for batch in batches(map_mail(items, _addresses)):
        summary.skipped += [found for _, found in batch if isinstance(found, Skipped)]
        read = [(seen, found) for seen, found in batch if not isinstance(found, Skipped)]
        with store.writing() as session:
            session.correspondents.add(set(chain.from_iterable(found for _, found in read)))
            session.sightings.record(*(seen for seen, _ in read if seen))
    with store.reading() as session:
        summary.correspondents = len(session.correspondents)


def _addresses(mails: list[Mail]) -> list[_Addresses]:
    return [_addresses_in(mail.message) for mail in mails]


def _is_written(message: Message) -> bool:
    return "resent-from" not in message.headers and not is_automatic(message)


def _addresses_in(message: Message) -> _Addresses:
    if "resent-from" in message.headers:  # redirected mail keeps its author's From and To
        names = ["resent-from"]
    else:
        names = ["from", "to", "cc", "bcc"] if _is_written(message) else ["from"]
    return [
        (address, name.endswith("from"))
        for name in names
        for _, address in mailboxes(message.headers.get(name, ""))
        if address.isprintable()
    ]
