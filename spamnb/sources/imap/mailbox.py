"""One IMAP folder as a source. Nothing here changes anything on the server."""

import json
import time
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, NamedTuple

from imapclient import IMAPClient

from spamnb import limits
from spamnb.account import Account
from spamnb.batches import batched
from spamnb.mail.content import refusal
from spamnb.sources.flags import Flags
from spamnb.sources.folders import Skipped
from spamnb.sources.imap.connection import Dropped, Refused
from spamnb.sources.reader import VANISHED, Mail
from spamnb.sources.source import Listing

# Called with a folder, how many of its messages have been fetched, and how many will be.
Progress = Callable[[str, int, int], None]

# Keeps a command within the 8,192 bytes that RFC 7162 asks of clients.
UIDS_PER_COMMAND = 700
_BATCH_BYTES = 8 << 20
_NOT_ARCHIVED = {b"\\Inbox", b"\\Sent", b"\\Draft", b"\\Drafts", b"\\Spam", b"\\Trash"}


class _Look(NamedTuple):
    """A folder at one moment, from UID `floor` up. `older` counts the messages below that."""

    status: Sequence[int] = ()
    validity: int = -1
    next_uid: int = 0
    newest: int = 0
    floor: int = 1
    older: int = 0
    uids: Sequence[int] = ()
    unread: Sequence[int] = ()
    answered: Sequence[int] = ()
    hidden: Sequence[int] = ()


class Departures(NamedTuple):
    """How many left between two looks: listed ones, older ones, and ones that came meanwhile."""

    listed: int = 0
    older: int = 0
    passing: int = 0


class Mailbox:
    """Failing to open one that isn't `essential` is reported, and it counts as unchanged."""

    def __init__(
        self,
        client: IMAPClient,
        account: Account,
        folder: str,
        progress: Progress | None = None,
        *,
        essential: bool = False,
        is_all_mail: bool = False,
    ) -> None:
        self.client, self.folder, self._account = client, folder, account
        self._progress, self._essential, self._is_all_mail = progress, essential, is_all_mail
        self._title = f"{account.name}: {folder}"
        self.name = f"imap:{self._title}".encode()
        self.look, self.departures = _Look(), Departures()
        self._flags: dict[bytes, Flags] = {}
        self._was_opened = False

    def listing(self, cursor: bytes) -> Listing:
        before = _Look(*json.loads(zlib.decompress(cursor))) if cursor else _Look()
        skipped = []
        try:
            self.look = self._looked(before)
        except Refused as error:
            if self._essential or isinstance(error, Dropped):
                raise
            self.look = before
            skipped.append(Skipped(self._title, str(error), is_error=True))
        look = self.look
        self.departures = _departures(before, look)
        unread, answered, hidden = set(look.unread), set(look.answered), set(look.hidden)
        kinds = {(r, a): Flags(r, a) for r in (False, True) for a in (False, True)}
        self._flags = {
            self.key(uid): kinds[uid not in unread, uid in answered]
            for uid in look.uids
            if uid not in hidden
        }
        if look is not before:
            cursor = zlib.compress(json.dumps(look).encode(), 1)
        return Listing(self._flags, cursor, skipped)

    def key(self, uid: int) -> bytes:
        return b"%d:%d" % (self.look.validity, uid)

    def unread(self) -> list[bytes]:
        return [key for key, flags in self._flags.items() if not flags.read]

    def read(self, keys: Collection[bytes]) -> Iterator[tuple[bytes, Mail | Skipped]]:
        if not keys:
            return
        self.reopen()
        uids = sorted(split_key(key)[1] for key in keys)
        for done, (uid, mail) in enumerate(self.fetched(uids), 1):
            if self._progress:
                self._progress(self.folder, done, len(uids))
            key = self.key(uid)
            yield key, mail._replace(flags=self._flags[key]) if isinstance(mail, Mail) else mail

    def open(self, *, writable: bool = False) -> dict[bytes, Any]:
        self._was_opened = True
        return dict(self.client.select_folder(self.folder, readonly=not writable))

    def reopen(self, *, writable: bool = False) -> dict[bytes, Any]:
        """Open it, and make sure that the UIDs of the last listing still mean the same."""
        opened = self.open(writable=writable)
        if opened.get(b"UIDVALIDITY", 0) != self.look.validity:
            raise Dropped(f"{self.folder} was renumbered just now; the next run will catch up")
        return opened

    def search(self, first_uid: int, *criteria: str) -> list[int]:
        # A range that starts past the end still matches the last message.
        found = self.client.search(["UID", f"{first_uid}:*", *criteria])
        return sorted(uid for uid in found if uid >= first_uid)

    def fetched(self, uids: Sequence[int]) -> Iterator[tuple[int, Mail | Skipped]]:
        """From the open folder, a bounded batch at a time."""
        for some in in_commands(uids):
            facts = self._fetch(some, ["RFC822.SIZE", "INTERNALDATE"])
            sizes = {uid: facts.get(uid, {}).get(b"RFC822.SIZE") or 0 for uid in some}
            for batch in _batches(sizes):
                part = f"<0.{limits.MESSAGE_BYTES}>" * (sizes[batch[0]] > limits.MESSAGE_BYTES)
                bodies = self._fetch(batch, [f"BODY.PEEK[]{part}"])
                for uid in batch:
                    yield uid, self._mail(uid, facts.get(uid, {}) | bodies.pop(uid, {}))

    def _mail(self, uid: int, facts: dict[bytes, Any]) -> Mail | Skipped:
        source, date = f"{self._title}: {uid}", facts.get(b"INTERNALDATE")
        if not (data := facts.get(b"BODY[]") or facts.get(b"BODY[]<0>")):
            return Skipped(source, VANISHED)
        if refused := refusal(data):
            return Skipped(source, refused.reason)
        return Mail(source, data, date.timestamp() if date else time.time(), None)

    def _fetch(self, uids: Sequence[int], items: list[str]) -> dict[int, dict[bytes, Any]]:
        """Some servers list messages that they then refuse, along with all asked for at once."""
        try:
            return dict(self.client.fetch(uids, items))
        except Dropped:
            raise
        except Refused:
            if len(uids) == 1:
                return {}
            half = len(uids) // 2
            return self._fetch(uids[:half], items) | self._fetch(uids[half:], items)

    def _looked(self, before: _Look) -> _Look:
        newest, status = self._account.newest, self._status()
        if status and (status, newest) == (before.status, before.newest):
            return before
        opened = self.open()
        validity, exists = opened.get(b"UIDVALIDITY", 0), opened.get(b"EXISTS", 0)
        floor = before.floor
        if (validity, newest) != (before.validity, before.newest):
            first = self.client.search([str(exists - newest + 1)]) if 0 < newest < exists else []
            floor = min([*first, *([floor] if validity == before.validity else [])]) if first else 1
        uids, unread, answered, hidden = (
            self.search(floor, *criteria) if exists else []
            for criteria in ([], ["UNSEEN"], ["ANSWERED"], ["OR", "DELETED", "DRAFT"])
        )
        for some in in_commands(uids if self._is_all_mail else []):
            labelled = self._fetch(some, ["X-GM-LABELS"]).items()
            hidden += [u for u, it in labelled if _NOT_ARCHIVED & {*it.get(b"X-GM-LABELS", ())}]
        next_uid, older = opened.get(b"UIDNEXT", 0), exists - len(uids)
        return _Look(
            status, validity, next_uid, newest, floor, older, uids, unread, answered, hidden
        )

    def _status(self) -> list[int]:
        """What changes whenever the folder does. Of an open folder, servers may give stale ones."""
        has_modseq = self.client.has_capability("CONDSTORE")
        # Counts alone miss a message that a move has only marked as deleted.
        if self._essential and (self._was_opened or not has_modseq):
            return []
        items = ["MESSAGES", "UIDNEXT", "UIDVALIDITY", "UNSEEN"]
        items += ["HIGHESTMODSEQ"] * has_modseq
        status = self.client.folder_status(self.folder, items)
        values = [status.get(item.encode()) for item in items]
        return [] if None in values else values


def split_key(key: bytes) -> tuple[int, int]:
    """Its UIDVALIDITY and its UID."""
    validity, uid = key.split(b":")
    return int(validity), int(uid)


def in_commands(uids: Sequence[int]) -> Iterator[Sequence[int]]:
    return batched(uids, UIDS_PER_COMMAND)


def _batches(sizes: dict[int, int]) -> Iterator[list[int]]:
    batch: list[int] = []
    total = 0
    for uid, size in sizes.items():
        if batch and total + size > _BATCH_BYTES:
            yield batch
            batch, total = [], 0
        batch.append(uid)
        total += size
    yield batch


def _departures(before: _Look, now: _Look) -> Departures:
    if now is before or (before.validity, before.floor) != (now.validity, now.floor):
        return Departures()
    stayed = sum(before.next_uid <= uid < now.next_uid for uid in now.uids)
    return Departures(
        len({*before.uids} - {*now.uids}),
        max(0, before.older - now.older),
        max(0, now.next_uid - before.next_uid - stayed),
    )
