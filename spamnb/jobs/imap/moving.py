"""Moving mail to Junk so that no failure loses or doubles it. All writing to a server is here."""

from collections import Counter
from collections.abc import Sequence

from imapclient import DELETED

from spamnb.mail.enclosed import as_learnt
from spamnb.mail.identity import digest
from spamnb.sources.imap.connection import Dropped, Refused
from spamnb.sources.imap.mailbox import Mailbox, in_commands, split_key
from spamnb.sources.reader import Mail
from spamnb.store.filings import Filing, Filings
from spamnb.store.sightings import Sightings
from spamnb.store.store import Store


class Mover:
    def __init__(self, store: Store, account: str, inbox: Mailbox, junk: Mailbox) -> None:
        self._store, self._account, self._inbox, self._junk = store, account, inbox, junk
        self._client = inbox.client

    def move(self, spam: Sequence[Filing]) -> tuple[set[bytes], str | None]:
        """The keys of those that were moved, and the server's reason if it refused any."""
        junk_from = self._junk.key(self._junk.look.next_uid)
        with self._store.writing() as session:
            intents = (each._replace(state="moving", junk_from=junk_from) for each in spam)
            Filings(session.connection).record(intents)
        self._inbox.reopen(writable=True)
        send = self._client.move if self._client.has_capability("MOVE") else self._client.copy
        uids, refusal = sorted(split_key(each.key)[1] for each in spam), None
        # Somebody may have read one while it was being scored.
        unread = {*self._inbox.search(uids[0], "UNSEEN", "UNDELETED")} & {*uids}
        with self._store.writing() as session:
            Filings(session.connection).record(
                each._replace(state="passed")
                for each in spam
                if split_key(each.key)[1] not in unread
            )
        try:
            for some in in_commands(sorted(unread)):
                send(some, self._junk.folder)
        except Dropped:
            raise
        except Refused as error:
            refusal = str(error)
        return self.finish(), refusal

    def unfinished(self) -> list[Filing]:
        with self._store.writing() as session:
            return Filings(session.connection).moving(self._account)

    def finish(self) -> set[bytes]:
        """Find out what became of each move that was begun, and return the keys of those made."""
        if not (begun := self.unfinished()):
            return set()
        opened = self._inbox.open()
        validity = opened.get(b"UIDVALIDITY", 0)
        uids = {each: uid for each in begun for v, uid in [split_key(each.key)] if v == validity}
        present = set()
        if uids and opened.get(b"EXISTS"):
            present = set(self._inbox.search(min(uids.values())))
        moved = [each for each, uid in uids.items() if uid not in present]
        doubtful = [each for each in begun if each not in uids or uids[each] in present]
        copied = self._copied(doubtful) if doubtful else []
        if originals := [uids[each] for each in copied if each in uids]:
            self._remove(originals, validity)
        self._record(begun, {*moved, *copied})
        return {each.key for each in (*moved, *copied)}

    def _copied(self, filings: list[Filing]) -> list[Filing]:
        """Those whose copy has been read back from Junk."""
        opened = self._junk.open()
        starts = [split_key(each.junk_from) for each in filings]
        first = min(uid if v == opened.get(b"UIDVALIDITY", 0) else 1 for v, uid in starts)
        uids = self._junk.search(max(first, 1), "UNDELETED") if opened.get(b"EXISTS") else []
        mails = (mail for _, mail in self._junk.fetched(uids) if isinstance(mail, Mail))
        copies, copied = Counter(digest(as_learnt(mail.data)) for mail in mails), []
        for each in filings:
            if copies[each.digest]:
                copies[each.digest] -= 1
                copied.append(each)
        return copied

    def _remove(self, uids: list[int], validity: int) -> None:
        if self._inbox.open(writable=True).get(b"UIDVALIDITY", 0) != validity:
            raise Dropped("the inbox was renumbered just now; the next run will catch up")
        for some in in_commands(uids):
            self._client.add_flags(some, [DELETED], silent=True)
            # A plain EXPUNGE would destroy what others have marked, so these may have to stay.
            if self._client.has_capability("UIDPLUS"):
                self._client.uid_expunge(some)

    def _record(self, begun: list[Filing], moved: set[Filing]) -> None:
        """A moved message counts as delivered to Junk, so that the move is nobody's decision."""
        with self._store.writing() as session:
            Filings(session.connection).record(
                each._replace(state="moved" if each in moved else "due") for each in begun
            )
            sightings = Sightings(session.connection)
            inbox = sightings.place(self._inbox.name, False)
            junk = sightings.place(self._junk.name, True)
            for each in moved:
                if inbox and junk and (copy := sightings.at(inbox.id, each.key)):
                    sightings.drop([copy])
                    key = b"from " + each.key
                    sightings.record(
                        [copy._replace(place=junk.id, key=key, is_spam=True, due=None)]
                    )
