"""One look at every followed mailbox of an account, and learning from what has changed."""

import math
import time
from collections.abc import Collection, Iterator, Sequence
from itertools import chain

from spamnb.engine.classifier import Classifier
from spamnb.engine.trust import Trust
from spamnb.jobs.follow.labelling import Context, Labelling
from spamnb.jobs.follow.looks import Followed, Look
from spamnb.jobs.follow.policy import MEMORY_SECONDS, RECENT_SECONDS
from spamnb.jobs.labelled import Prepared, batches, prepare
from spamnb.jobs.summary import Summary
from spamnb.settings import Settings
from spamnb.sources.flags import Flags
from spamnb.sources.folders import Postponed, Skipped
from spamnb.sources.pipeline import map_mail
from spamnb.store.session import Session
from spamnb.store.sightings import Copy, Role
from spamnb.store.store import Store

# A copy that has changed, with its message if that had to be read.
_Change = tuple[tuple[int, bytes], Prepared | Skipped | None]


class Run:
    """One run over an account's followed mailboxes.

    With `everything`, no mail waits. With `reread`, learnt mail is read again. Only one that
    `sees_all` the places of good mail takes mail that has gone for deleted.
    """

    def __init__(
        self,
        store: Store,
        settings: Settings,
        summary: Summary,
        account: str = "",
        everything: bool = False,
        reread: bool = False,
        sees_all: bool = True,
    ) -> None:
        self._sees_all = sees_all
        self._store, self._settings, self._summary = store, settings, summary
        self._account, self._everything, self._reread = account, everything, reread
        self._looks: dict[int, Look] = {}

    def follow(
        self,
        mailboxes: Sequence[Followed],
        is_whole: bool = True,
        in_transit: Collection[bytes] = (),
    ) -> list[bytes]:
        """Learn what has changed, and return the digests that now await a fit.

        A look is saved last, so the next run takes up whatever an interrupted one has left.
        Unless it `is_whole`, mail that has gone may lie in a mailbox that isn't among these.
        The digests `in_transit` are of mail that spamnb is still moving, and are left for later.
        """
        started = time.time()
        self._looks = self._look_at(sorted(mailboxes, key=lambda each: each.role))
        context, counted = self._context(), []
        for batch in batches(self._changes()):
            with self._store.writing(in_bulk=True) as session:
                labelling = Labelling(session, context)
                for (place, key), item in batch:
                    if isinstance(item, Prepared) and item.digest in in_transit:
                        continue
                    self._take(session, labelling, self._looks[place], key, item)
                counted += labelling.learn(refreshes_all=self._reread)
        with self._store.writing(in_bulk=True) as session:
            labelling, sightings = Labelling(session, context), session.sightings
            for look in self._looks.values():
                for key in sorted(look.gone()) if is_whole else ():
                    labelling.lose(look, key)
                sightings.save_look(look.place.id, look.listing.cursor, look.time)
            counted += self._learn_due(session, labelling, context)
            sightings.finish_run(self._account, started, started - MEMORY_SECONDS)
        return counted

    def learn_held(self) -> list[bytes]:
        """Learn the mail that was waiting only for its verdict."""
        self._looks = {}  # the sightings are up to date, and know of moves made since
        context = self._context()._replace(held_from=math.inf)
        with self._store.writing(in_bulk=True) as session:
            return self._learn_due(session, Labelling(session, context), context)

    def _learn_due(self, session: Session, labelling: Labelling, context: Context) -> list[bytes]:
        waiting = session.waiting
        for digest in waiting.due(self._account, context.patient_until):
            labelling.presume(digest)
        counted = labelling.learn(refreshes_all=False)
        self._summary.waiting = waiting.count(self._account)
        return counted

    def _look_at(self, mailboxes: Sequence[Followed]) -> dict[int, Look]:
        with self._store.writing() as session:
            sightings = session.sightings
            places = [sightings.place(it.source.name, it.role, self._account) for it in mailboxes]
            saved = [sightings.present(place.id) for place in places]
        looks = {}
        for mailbox, place, keys in zip(mailboxes, places, saved, strict=True):
            now = max(time.time(), math.nextafter(place.last_look, math.inf))
            listing = mailbox.source.listing(place.cursor)
            self._summary.skipped += listing.skipped
            if not listing.has_failed:
                looks[place.id] = Look(mailbox, place, now, listing, keys)
        return looks

    def _context(self) -> Context:
        junk = [look for look in self._looks.values() if look.mailbox.role == Role.SPAM]
        return Context(
            self._account,
            self._looks,
            last_look=max((look.place.last_look for look in self._looks.values()), default=0),
            patient_until=math.inf if self._everything else time.time(),
            held_from=time.time() - RECENT_SECONDS,
            is_junk_written=any(look.listing.cursor != look.place.cursor for look in junk),
            sees_all=self._sees_all,
            classifier=Classifier(self._settings._replace(scoring="weighted")),
            trust=Trust(self._settings),
            summary=self._summary,
        )

    def _changes(self) -> Iterator[_Change]:
        """What has changed since the last looks.

        Only mail whose words aren't in the store is read.
        """
        to_read: dict[int, list[bytes]] = {place: [] for place in self._looks}
        at_hand: list[_Change] = []
        with self._store.writing() as session:
            sightings, waiting = session.sightings, session.waiting
            for place, look in self._looks.items():
                _withdraw_fragments(session, look)
                if look.mailbox.role == Role.TRASH and not look.place.last_look:
                    sightings.record(*map(look.copy_at, look.listing.flags))
                    continue
                for key in look.listing.flags if self._reread else look.changed():
                    copy = None if self._reread else sightings.at(place, key)
                    if copy and (session.ledger.label(copy.digest) or copy.digest in waiting):
                        at_hand.append(((place, key), None))
                    else:
                        to_read[place].append(key)
        items = (
            ((place, key), item)
            for place, keys in to_read.items()
            for key, item in self._looks[place].mailbox.source.read(keys)
        )
        return chain(at_hand, map_mail(items, prepare))

    def _take(
        self,
        session: Session,
        labelling: Labelling,
        look: Look,
        key: bytes,
        item: Prepared | Skipped | None,
    ) -> None:
        sightings, copy = session.sightings, look.copy_at(key)
        saved = sightings.at(look.place.id, key)
        if isinstance(item, Prepared):
            item = item.unless_own_digest(session)
        if item is not None and not self._summary.admit(item, copy.role != Role.HAM):
            skipped = self._summary.skipped[-1]
            is_for_now = skipped.is_error or isinstance(skipped, Postponed)
            if not (saved and saved.digest) and not (is_for_now and copy.came):
                sightings.record(copy._replace(is_backlog=is_for_now))
            return
        if item:
            copy = _as_read(copy, item)
        if saved and saved.digest:
            came = copy.came if saved.gone is not None else saved.came
            copy = saved._replace(flags=copy.flags, came=came, gone=None, is_backlog=False)
            copy = copy._replace(mark=saved.mark or (item.mark if item else None))
        elif saved and saved.is_backlog:
            copy = copy._replace(came=0)
        labelling.see(look, copy, item)


def _as_read(copy: Copy, item: Prepared) -> Copy:
    if Flags.unpacked(copy.flags).read is None:
        copy = copy._replace(flags=item.mail.flags.packed())
    mark = "spam" if item.mail.flags.filed_by_us == "junk" else item.mark
    return copy._replace(digest=item.digest, trace=item.trace, arrived=item.mail.arrived, mark=mark)


def _withdraw_fragments(session: Session, look: Look) -> None:
    """Withdraw what was taken for an mbox's last message, but was only its start."""
    sightings = session.sightings
    for key in look.listing.withdrawn:
        if fragment := sightings.at(look.place.id, key):
            sightings.drop([fragment.address])
            session.waiting.remove(fragment.digest)
            if (entry := session.ledger.get(fragment.digest)) and not entry.decided:
                session.remove([entry])
