"""Learning whom a person writes to."""

from collections.abc import Iterable, Sequence
from itertools import chain

from spamnb.jobs.labelled import batches
from spamnb.jobs.summary import Summary
from spamnb.mail.addresses import mailboxes
from spamnb.mail.automatic import is_automatic
from spamnb.mail.message import Message, parse
from spamnb.sources.folders import Skipped
from spamnb.sources.pipeline import map_mail, sources_under
from spamnb.sources.reader import Mail
from spamnb.sources.source import Item, Source
from spamnb.store.sightings import SENT, Sighting, Sightings
from spamnb.store.store import Store

# Each address, with whether it is the person's own.
_Addresses = list[tuple[str, bool]]


def learn_sent(store: Store, paths: Sequence[str], summary: Summary) -> None:
    _learn(store, ((None, item) for item in sources_under(list(paths))), summary)


def follow_sent(store: Store, source: Source, summary: Summary) -> None:
    """Likewise, reading only what is new."""
    with store.writing() as session:
        sightings = Sightings(session.connection)
        place = sightings.place(source.name, SENT)
        known = sightings.keys(place.id) if place else set()
    listing = source.listing(place.cursor if place else b"")
    summary.skipped += listing.skipped
    with store.writing() as session:
        sightings = Sightings(session.connection)
        place = sightings.save_cursor(source.name, SENT, listing.cursor)
        sightings.set_gone(place.id, known - listing.flags.keys(), 0, away=False)
    items = source.read(listing.flags.keys() - known)
    _learn(
        store, ((Sighting(place.id, key, False, b"", 0, 0, 0, 0), it) for key, it in items), summary
    )


def _learn(store: Store, items: Iterable[tuple[Sighting | None, Item]], summary: Summary) -> None:
    for batch in batches(map_mail(items, _addresses)):
        summary.skipped += [found for _, found in batch if isinstance(found, Skipped)]
        read = [(seen, found) for seen, found in batch if not isinstance(found, Skipped)]
        with store.writing() as session:
            session.correspondents.add(set(chain.from_iterable(found for _, found in read)))
            Sightings(session.connection).record(seen for seen, _ in read if seen)
    with store.reading() as session:
        summary.correspondents = len(session.correspondents)


def _addresses(mails: list[Mail]) -> list[_Addresses]:
    return [_addresses_in(parse(mail.data)) for mail in mails]


def _addresses_in(message: Message) -> _Addresses:
    if "resent-from" in message.headers:  # redirected mail keeps its author's From and To
        names = ["resent-from"]
    else:
        names = ["from"] if is_automatic(message) else ["from", "to", "cc", "bcc"]
    return [
        (address, name.endswith("from"))
        for name in names
        for _, address in mailboxes(message.headers.get(name, ""))
        if address.isprintable()
    ]
