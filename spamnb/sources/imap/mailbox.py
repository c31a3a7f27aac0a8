"""One IMAP folder as a source. Nothing here changes anything on the server."""

import json
import math
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from spamnb.account import Account
from spamnb.batches import batched
from spamnb.sources.flags import Flags
from spamnb.sources.folders import Postponed, Skipped
from spamnb.sources.imap.client import Client, Dropped, Refused
from spamnb.sources.imap.fetching import MESSAGE_BYTES, UIDS_PER_COMMAND, Fetcher
from spamnb.sources.reader import Mail
from spamnb.sources.source import Listing

# Called with a folder, how many of its messages have been fetched, and how many will be.
Progress = Callable[[str, int, int], None]

DIGEST_KEYWORD = "$SpamnbDigest"
_OVER_BUDGET = "left for a later run (see daily_megabytes)"
_NOT_ARCHIVED = {b"\\Inbox", b"\\Sent", b"\\Draft", b"\\Drafts", b"\\Spam", b"\\Trash"}
_KEPT_BYTES = 32 << 20


class Server(NamedTuple):
    """What an account's mailboxes share. `allowance` is the bytes of older mail left for today."""

    account: Account
    client: Client
    fetcher: Fetcher
    allowance: float = math.inf
    progress: Progress | None = None


class _State(NamedTuple):
    """A folder at one moment, from UID `floor` up. `top` is the highest UID that it has had."""

    status: Sequence[int] = ()
    validity: int = -1
    top: int = 0
    newest: int = 0
    floor: int = 1
    uids: Sequence[int] = ()
    flags: Sequence[int] = ()


class Mailbox:
    """One IMAP folder as a source.

    Failing to open one that isn't `essential` is only reported. `hidden_labels` is set for Gmail's
    All Mail. One that `keeps` holds on to what it has fetched. With `since`, mail that arrived
    before that day isn't listed.
    """

    def __init__(
        self,
        server: Server,
        folder: str,
        *,
        essential: bool = False,
        keeps: bool = False,
        only_headers: bool = False,
        hidden_labels: Collection[str] | None = None,
        since: float | None = None,
    ) -> None:
        self.client, self.folder, self._server = server.client, folder, server
        self._essential, self._only_headers = essential, only_headers
        self._hidden_labels, self._since = hidden_labels, since
        self._title = f"{server.account.name}: {folder}"
        self.name = f"imap:{self._title}".encode()
        self.state, self._backlog_to = _State(), math.inf
        self.kept: dict[bytes, Mail] = {}
        self._room = _KEPT_BYTES if keeps else 0
        # As the server said when the folder was last opened.
        self.validity, self.size, self.allows_keywords, self._next_uid = 0, 0, False, 1

    def listing(self, cursor: bytes) -> Listing:
        before = _parsed(cursor)
        try:
            self.state = state = self._looked(before)
        except Refused as error:
            if self._essential or isinstance(error, Dropped):
                raise
            return Listing({}, cursor, [Skipped(self._title, str(error), True)], has_failed=True)
        self._backlog_to = before.top if state.validity == before.validity else math.inf
        if state is not before:
            cursor = zlib.compress(json.dumps(state._asdict()).encode(), 1)
        flags = zip(map(self.key, state.uids), map(Flags.unpacked, state.flags), strict=True)
        return Listing(dict(flags), cursor, was_replaced=self._has_other_validity)

    def _has_other_validity(self, key: bytes) -> bool:
        return is_key(key) and split_key(key)[0] != self.state.validity

    def key(self, uid: int) -> bytes:
        return joined_key(self.state.validity, uid)

    def read(self, keys: Collection[bytes]) -> Iterator[tuple[bytes, Mail | Skipped]]:
        """Read these messages, newest first.

        Older mail gets half of what is left of the allowance, to leave some.
        """
        if not keys:
            return
        fetcher, progress = self._server.fetcher, self._server.progress
        share = (self._server.allowance - fetcher.spent) / 2
        uids = sorted((split_key(key)[1] for key in keys), reverse=True)
        flags = dict(zip(self.state.uids, self.state.flags, strict=True))
        stop_at = fetcher.spent + (share if share > MESSAGE_BYTES else 0)
        mails = self._after_opening(uids)
        for done, uid in enumerate(uids, 1):
            mail: Mail | Skipped = Postponed(f"{self._title}: {uid}", _OVER_BUDGET)
            if uid > self._backlog_to or fetcher.spent < stop_at:
                mail = next(mails)[1]
            if isinstance(mail, Mail):
                mail = mail._replace(outer_flags=Flags.unpacked(flags[uid]))
                self._keep(self.key(uid), mail)
            if progress:
                progress(self.folder, done, len(uids))
            yield self.key(uid), mail

    def fetched(self, uids: Sequence[int]) -> Iterator[tuple[int, Mail | Skipped]]:
        """Download these messages from the open folder."""
        return self._server.fetcher.mails(self._title, uids, self._only_headers)

    def arrivals(self, uids: Sequence[int]) -> dict[int, float]:
        """When each of these messages of the open folder arrived."""
        return {
            uid: facts[b"INTERNALDATE"].timestamp()
            for some in batched(uids, UIDS_PER_COMMAND)
            for uid, facts in self._server.fetcher.facts(some, ["INTERNALDATE"]).items()
            if facts.get(b"INTERNALDATE")
        }

    def open(self, *, writable: bool = False) -> None:
        self.client.open_folder = self.folder
        said = self.client.select_folder(self.folder, readonly=not writable)
        self.validity, self.size = said.get(b"UIDVALIDITY", 0), said.get(b"EXISTS", 0)
        self.allows_keywords = b"\\*" in said.get(b"PERMANENTFLAGS", ())
        self._next_uid = said.get(b"UIDNEXT", 1)  # Courier doesn't say

    def reopen(self, *, writable: bool = False, validity: int | None = None) -> None:
        """Open the folder, and make sure that it has this `validity`, or the last listing's."""
        self.open(writable=writable)
        if self.validity != (self.state.validity if validity is None else validity):
            raise Dropped(f"{self.folder} was renumbered just now; the next run will catch up")

    def flags_from(self, first_uid: int) -> dict[int, Flags]:
        """The open folder's flags from this UID up, without what is marked as deleted."""
        found = self.client.flags(f"{max(first_uid, 1)}:*") if self.size else {}
        # A range that starts past the end still matches the last message.
        flags = {uid: _flags(found[uid]) for uid in sorted(found) if uid >= first_uid}
        return {uid: each for uid, each in flags.items() if not each.deleted}

    def _after_opening(self, uids: Sequence[int]) -> Iterator[tuple[int, Mail | Skipped]]:
        self.reopen()
        yield from self.fetched(uids)

    def _keep(self, key: bytes, mail: Mail) -> None:
        if len(mail.data) <= self._room:
            self.kept[key] = mail
            self._room -= len(mail.data)

    def _looked(self, before: _State) -> _State:
        newest, status = self._server.account.newest, self._status()
        if status and (status, newest) == (before.status, before.newest):
            return before
        self.open()
        is_same = self.validity == before.validity
        floor = before.floor
        if not is_same or newest != before.newest:
            first = self.client.uid_at(self.size - newest + 1) if 0 < newest < self.size else 1
            floor = min(first, floor) if is_same else first
        flags = self.flags_from(floor)
        top = max(self._next_uid - 1, before.top if is_same else 0, *flags)
        if self._hidden_labels is not None:
            flags = {uid: flags[uid] for uid in self._archived(list(flags))}
        if self._since is not None and flags:
            recent = set(self.client.arrived_since(self._since))
            flags = {uid: each for uid, each in flags.items() if uid in recent}
        packed = [each.packed() for each in flags.values()]
        return _State(status, self.validity, top, newest, floor, list(flags), packed)

    def _archived(self, uids: list[int]) -> Iterator[int]:
        hidden = _NOT_ARCHIVED.union(map(self.client.spelling, self._hidden_labels or ()))
        for some in batched(uids, UIDS_PER_COMMAND):
            for uid, facts in self._server.fetcher.facts(some, ["X-GM-LABELS"]).items():
                if hidden.isdisjoint(facts.get(b"X-GM-LABELS", ())):
                    yield uid

    def _status(self) -> list[int]:
        """What changes whenever the folder does. Of an open folder, servers may give stale ones."""
        has_modseq = self.client.has_capability("CONDSTORE")
        # Counts alone miss a keyword, and a message that a move has only marked as deleted.
        if self.client.open_folder == self.folder or (self._essential and not has_modseq):
            return []
        items = ["MESSAGES", "UIDNEXT", "UIDVALIDITY", "UNSEEN"]
        return self.client.counts(self.folder, [*items, "HIGHESTMODSEQ"] if has_modseq else items)


def joined_key(validity: int, uid: int) -> bytes:
    return b"%d:%d" % (validity, uid)


def is_key(key: bytes) -> bool:
    """Whether a sighting's key is one that `split_key` takes. An upgraded store has others."""
    return key[:1].isdigit()


def split_key(key: bytes) -> tuple[int, int]:
    """A key's UIDVALIDITY and UID."""
    validity, uid = key.split(b":")
    return int(validity), int(uid)


def _parsed(cursor: bytes) -> _State:
    saved = json.loads(zlib.decompress(cursor)) if cursor else {}
    if isinstance(saved, list):  # from format 2, of which only the range to follow is of use
        _, validity, next_uid, newest, floor, *_ = saved
        return _State((), validity, max(next_uid - 1, 0), newest, floor)
    return _State(**saved)


@lru_cache(maxsize=64)
def _flags(written: bytes) -> Flags:
    names = written.decode("latin-1").lower().split()
    flags = Flags("\\seen" in names, "\\answered" in names, "\\flagged" in names)
    is_hidden = not {"\\deleted", "\\draft", DIGEST_KEYWORD.lower()}.isdisjoint(names)
    return flags._replace(deleted=is_hidden).with_keywords(names)
