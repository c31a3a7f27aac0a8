"""One look at every followed mailbox of an account, and learning from what has changed."""

import math
import time
from collections.abc import Collection, Iterator, Sequence
from itertools import chain

from spamnb.jobs.follow.labelling import Labelling, Run
from spamnb.jobs.follow.looks import Followed, Look
from spamnb.jobs.follow.policy import MEMORY_SECONDS
from spamnb.jobs.labelled import Prepared, batches, prepare
from spamnb.sources.folders import Postponed, Skipped
from spamnb.sources.pipeline import map_mail
from spamnb.store.session import Session
from spamnb.store.sightings import Role
from spamnb.store.store import Store
from spamnb.units import DAY_SECONDS

# Another account may be about to run after the same long pause, so what it has seen is kept longer.
_OTHER_ACCOUNTS_GRACE_SECONDS = 365 * DAY_SECONDS

# The place and key of a copy that has changed, with its message if that had to be read.
_Change = tuple[tuple[int, bytes], Prepared | Skipped | None]


def follow(
    store: Store,
    run: Run,
    mailboxes: Sequence[Followed],
    is_whole: bool = True,
    in_transit: Collection[bytes] = (),
) -> list[bytes]:
    """Learn what has changed, and return the digests that now await a fit.

    A look is saved last, so the next run takes up whatever an interrupted one has left.
    Unless it `is_whole`, mail that has gone may lie in a mailbox that isn't among these.
    The digests `in_transit` are of mail that spamnb is still moving, and are left for later.
    """
    started, counted = time.time(), []
    looks = _look_at(store, run, sorted(mailboxes, key=lambda each: each.role))
    if len(looks) < len(mailboxes):  # one that can't be read may hold anything
        run = run._replace(filed_unseen=lambda: math.inf)
    for batch in batches(_changes(store, looks, run.reread)):
        with store.writing(in_bulk=True) as session:
            labelling = Labelling(session, run, looks)
            for (place, key), item in batch:
                if isinstance(item, Prepared):
                    if item.digest in in_transit:
                        continue
                    item = item.unless_own_digest(session)
                look, saved = looks[place], session.sightings.at(place, key)
                if item is None or run.summary.admit(item, look.mailbox.role != Role.HAM):
                    labelling.see(look.copy_at(key, saved, item), item)
                elif not (saved and saved.digest):
                    _pass_over(session, look, key, run.summary.skipped[-1])
            counted += labelling.learn()
    with store.writing(in_bulk=True) as session:
        labelling = Labelling(session, run, looks)
        for look in looks.values():
            if is_whole:
                for key in sorted(look.saved.keys() - look.listing.flags.keys()):
                    labelling.lose(look, key)
            session.sightings.save_look(look.place.id, look.listing.cursor, look.time)
        counted += labelling.learn_due()
        session.sightings.finish_run(
            run.account, started, started - MEMORY_SECONDS, _OTHER_ACCOUNTS_GRACE_SECONDS
        )
    return counted


def learn_held(store: Store, run: Run) -> list[bytes]:
    """Learn the mail that was waiting only for its verdict."""
    with store.writing(in_bulk=True) as session:
        # It needs no looks: the sightings are up to date, and know of moves made since.
        return Labelling(session, run._replace(holds=False), {}).learn_due()


def _look_at(store: Store, run: Run, mailboxes: Sequence[Followed]) -> dict[int, Look]:
    with store.writing() as session:
        sightings = session.sightings
        places = [sightings.place(it.source.name, it.role, run.account) for it in mailboxes]
        saved = [sightings.present(place.id) for place in places]
    looks = {}
    for mailbox, place, keys in zip(mailboxes, places, saved, strict=True):
        now = max(time.time(), math.nextafter(place.last_look, math.inf))
        listing = mailbox.source.listing(place.cursor)
        run.summary.skipped += listing.skipped
        if not listing.has_failed:
            looks[place.id] = Look(mailbox, place, now, listing, keys)
    return looks


def _changes(store: Store, looks: dict[int, Look], reread: bool) -> Iterator[_Change]:
    """What has changed since the last looks. Only mail whose words aren't in the store is read."""
    to_read: dict[int, list[bytes]] = {place: [] for place in looks}
    at_hand: list[_Change] = []
    with store.writing() as session:
        sightings, waiting = session.sightings, session.waiting
        for place, look in looks.items():
            _withdraw_fragments(session, look)
            if look.mailbox.role == Role.TRASH and not look.place.last_look:
                sightings.record(*map(look.copy_at, look.listing.flags))
            elif reread:
                to_read[place] += look.listing.flags
            else:
                for key in look.changed():
                    copy = sightings.at(place, key)
                    if copy and (session.ledger.label(copy.digest) or copy.digest in waiting):
                        at_hand.append(((place, key), None))
                    else:
                        to_read[place].append(key)
    items = (
        ((place, key), item)
        for place, keys in to_read.items()
        for key, item in looks[place].mailbox.source.read(keys)
    )
    return chain(at_hand, map_mail(items, prepare))


def _pass_over(session: Session, look: Look, key: bytes, skipped: Skipped) -> None:
    """Record what can't be learnt, so that it is read again only if the cause may pass."""
    if not (skipped.is_error or isinstance(skipped, Postponed)):
        session.sightings.record(look.copy_at(key))
    elif not look.place.last_look:  # or the next look would take it for new mail
        session.sightings.record(look.copy_at(key)._replace(is_backlog=True))


def _withdraw_fragments(session: Session, look: Look) -> None:
    """Withdraw what was taken for an mbox's last message, but was only its start."""
    sightings = session.sightings
    for key in look.listing.withdrawn:
        if fragment := sightings.at(look.place.id, key):
            sightings.drop([fragment.address])
            session.waiting.remove(fragment.digest)
            if (entry := session.ledger.get(fragment.digest)) and not entry.decided:
                session.remove([entry])
