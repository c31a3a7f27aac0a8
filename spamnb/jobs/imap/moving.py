"""Moving mail so that no failure loses or doubles it. All writing to messages is here."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from imapclient import DELETED

from spamnb.batches import batched
from spamnb.errors import MailboxError
from spamnb.jobs.imap.folders import Folders
from spamnb.jobs.labelled import trace_of
from spamnb.mail.enclosed import original
from spamnb.mail.identity import digest
from spamnb.sources.flags import OWN_KEYWORDS, Filed, Flags
from spamnb.sources.folders import Postponed
from spamnb.sources.imap.client import Dropped, Refused
from spamnb.sources.imap.mailbox import Mailbox, joined_key, split_key
from spamnb.sources.reader import Mail
from spamnb.store.moves import Move, State
from spamnb.store.session import Session
from spamnb.store.sightings import Copy, Role
from spamnb.store.store import Store

_UIDS_PER_MOVE = 100
_FILED: dict[Role, Filed] = {Role.SPAM: "junk", Role.UNSURE: "unsure", Role.HAM: "back"}


class Mover:
    """Moves mail between an account's folders. `errors` says why mail has stayed where it was."""

    def __init__(self, store: Store, folders: Folders) -> None:
        self._store, self._folders, self._client = store, folders, folders.client
        self._account = folders.account.name
        self.errors: list[str] = []

    def move(
        self, copies: Sequence[Copy], source: Mailbox, target: Mailbox, run: float
    ) -> set[bytes]:
        """Move copies, and return the keys of those moved. `run` is 0 where a person has asked."""
        by_uid = {split_key(each.key)[1]: each for each in copies}
        state: State = "moving" if self._client.has_capability("MOVE") else "copying"
        route = (target.key(target.state.top), source.folder, target.folder)
        moved = set()
        for uids in batched(sorted(by_uid), _UIDS_PER_MOVE):
            source.reopen(writable=True)
            flags = source.flags_from(uids[0])  # somebody may have dealt with one meanwhile
            moves = {}
            for uid in uids:
                if uid in flags and (not run or not flags[uid].is_wanted):
                    copy = by_uid[uid]
                    moves[uid] = Move(self._account, *copy.delivery, state, copy.key, *route, run)
            if moves:
                moved |= self._send(moves, state, source, target)
        return moved

    def unfinished(self) -> list[Move]:
        with self._store.writing() as session:
            return session.moves.unfinished(self._account)

    def finish(self) -> None:
        """Find out what became of each move that an earlier run began."""
        begun = self.unfinished()
        for names in {(each.folder, each.target) for each in begun}:
            moves = [each for each in begun if (each.folder, each.target) == names]
            source, target = map(self._folders.named, names)
            if source and target:
                self._finish(moves, source, target, {})
            else:
                self._save(moves, "due")

    def _send(
        self, moves: Mapping[int, Move], state: State, source: Mailbox, target: Mailbox
    ) -> set[bytes]:
        uids, begun = list(moves), self._save(list(moves.values()), state)
        if source.allows_keywords:
            keyword = OWN_KEYWORDS[_FILED[self._folders.roles[target]]]
            with suppress(Refused):  # if the connection has failed, the move will say so
                self._client.add_flags(uids, [keyword], silent=True)
        try:
            if state == "moving":
                self._client.move(uids, target.folder)
            else:
                self._client.copy(uids, target.folder)
                begun = self._save(begun, "copied")
        except Dropped:
            raise
        except Refused as error:
            self.errors.append(f"mail stays in {source.folder}: {error}")
        new_keys = {source.key(uid): joined_key(*it) for uid, it in self._client.new_uids().items()}
        return self._finish(begun, source, target, new_keys)

    def _finish(
        self, begun: list[Move], source: Mailbox, target: Mailbox, new_keys: dict[bytes, bytes]
    ) -> set[bytes]:
        """Complete these moves. An original is removed only once its copy has been read back."""
        try:
            originals = self._originals(begun, source)
            validity = source.validity
            # The person may have been quicker, so an original that has gone proves nothing.
            unproven = [it for it in begun if it not in originals and it.key not in new_keys]
            sought = [each for each in originals if each.state != "moving"] + unproven
            copies = self._copies(sought, target) if sought else {}
        except MailboxError as error:  # they stay unfinished, so that nothing is copied again
            self.errors.append(f"mail stays in {source.folder}: {error}")
            return set()
        if doubled := [originals[each] for each in copies if each in originals]:
            self._remove(doubled, source, validity)
        stayed = {*originals, *unproven} - copies.keys()
        new_keys = new_keys | {move.key: key for move, key in copies.items()}
        with self._store.writing() as session:
            session.moves.record(
                it._replace(state="due" if it in stayed else "moved") for it in begun
            )
            sightings, place = session.sightings, self._folders.place(session, source)
            for move in begun:
                copy = sightings.at(place, move.key)
                if copy and move not in stayed:
                    self._follow_move(session, copy, target, new_keys[move.key])
                elif copy and move in unproven:  # wherever it turns up, a person has put it there
                    sightings.record(copy._replace(is_unjudged=False))
        return {each.key for each in begun if each not in stayed}

    def _originals(self, moves: list[Move], source: Mailbox) -> dict[Move, int]:
        """The UIDs of the originals that are still where they were."""
        source.open()
        keys = {each: split_key(each.key) for each in moves}
        if all(validity == source.validity for validity, _ in keys.values()):
            present = source.flags_from(min(uid for _, uid in keys.values()))
            return {each: uid for each, (_, uid) in keys.items() if uid in present}
        times = {each.arrived for each in moves}
        arrivals = source.arrivals(list(source.flags_from(1)))
        return dict(_matched(moves, source, [uid for uid in arrivals if arrivals[uid] in times]))

    def _copies(self, moves: list[Move], target: Mailbox) -> dict[Move, bytes]:
        target.open()
        validity = target.validity
        tops = [split_key(each.target_top) for each in moves]
        first = min(top + 1 if own == validity else 1 for own, top in tops)
        arrivals = target.arrivals(uids := list(target.flags_from(first)))
        times = {each.arrived for each in moves}
        # A server may give a copy a new time. That is accepted only if it said that it made one.
        uids.sort(key=lambda uid: arrivals.get(uid) not in times)
        if not any(each.state == "copied" for each in moves):
            uids = [uid for uid in uids if uid not in arrivals or arrivals[uid] in times]
        return {move: joined_key(validity, uid) for move, uid in _matched(moves, target, uids)}

    def _remove(self, uids: list[int], source: Mailbox, validity: int) -> None:
        source.reopen(writable=True, validity=validity)
        self._client.add_flags(uids, [DELETED], silent=True)
        # A plain EXPUNGE would destroy what others have marked, so these may have to stay.
        if self._client.has_capability("UIDPLUS"):
            self._client.uid_expunge(uids)

    def _follow_move(self, session: Session, copy: Copy, target: Mailbox, key: bytes) -> None:
        """Move the sighting too, so that the next look takes it for nobody's decision."""
        place, role = self._folders.place(session, target), self._folders.roles[target]
        flags = Flags.unpacked(copy.flags)._replace(filed_by_us=_FILED[role]).packed()
        session.sightings.drop([copy.address])
        session.sightings.record(
            copy._replace(place=place, key=key, role=role, flags=flags, is_unjudged=False)
        )
        session.waiting.make_due(copy.digest)

    def _save(self, moves: list[Move], state: State) -> list[Move]:
        moves = [each._replace(state=state) for each in moves]
        with self._store.writing() as session:
            session.moves.record(moves)
        return moves


def _matched(moves: list[Move], mailbox: Mailbox, uids: list[int]) -> Iterator[tuple[Move, int]]:
    """Pair moves with those of these messages in the open folder that are the same delivery."""
    unmatched, was_refused = list(moves), False
    for uid, mail in mailbox.fetched(uids):
        was_refused |= isinstance(mail, Postponed)
        if not isinstance(mail, Mail):
            continue
        found = digest(message := original(mail.message)), trace_of(message)
        for each in unmatched:
            if (each.digest, each.trace) == found and (
                each.arrived == mail.arrived
                or (each.state == "copied" and each.target == mailbox.folder)
            ):
                unmatched.remove(each)
                yield each, uid
                break
        if not unmatched:
            return
    if was_refused:
        raise MailboxError(f"the server won't hand over a message in {mailbox.folder}")
