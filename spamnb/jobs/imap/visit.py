"""One visit to an account: learn from its folders, then give new mail its verdicts."""

import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Protocol

from spamnb.engine.classifier import Result
from spamnb.engine.delivery import or_unsure
from spamnb.engine.labels import Label
from spamnb.engine.weighing import fit_pending
from spamnb.errors import StoreError
from spamnb.jobs.follow.labelling import Run
from spamnb.jobs.follow.run import follow, learn_held
from spamnb.jobs.history import action_of_move
from spamnb.jobs.imap.folders import Folders
from spamnb.jobs.imap.moving import Mover
from spamnb.jobs.imap.new_mail import split_unjudged
from spamnb.jobs.imap.report import Moved, Report
from spamnb.jobs.retrain import conclude
from spamnb.jobs.sent import follow_sent
from spamnb.mail.envelope import sender_and_subject
from spamnb.mail.verdicts import Mark
from spamnb.settings import Settings
from spamnb.sources.imap.mailbox import Mailbox, split_key
from spamnb.sources.reader import Mail
from spamnb.store.history import History
from spamnb.store.moves import Move
from spamnb.store.session import Session
from spamnb.store.sightings import Copy, Role
from spamnb.store.store import Store
from spamnb.store.views import view_of

_HINDRANCES = {
    "spam": "nothing is filtered, since no spam is learnt yet; move some to {junk}",
    "ham": (
        "nothing is filtered, since no good mail is learnt yet; it is learnt once it is read and "
        "two days old, or with `spamnb train --ham`"
    ),
}
# Accounts share the store, and two fits at once would each undo part of the other.
_fitting = threading.Lock()


class Judge(Protocol):
    settings: Settings

    def classify(self, message: bytes) -> Result: ...

    def recorder(
        self, message: bytes, result: Result, *, account: str, action: str
    ) -> Callable[[], None]: ...


class Visit:
    def __init__(
        self, store: Store, judge: Judge, history: History, folders: Folders, dry_run: bool
    ) -> None:
        self._store, self._judge, self._history = store, judge, history
        self._folders, self._dry_run, self._mover = folders, dry_run, Mover(store, folders)
        self.account, self._account = folders.account, folders.account.name
        self.inbox, self.report = folders.inboxes[0], Report(self._account)
        self.report.learnt.folders = folders.described()
        filed_unseen = math.inf if folders.has_hideouts else -math.inf
        self._run = Run(judge.settings, self.report.learnt, lambda: filed_unseen, self._account)

    def filter(self, run: float, is_whole: bool = True) -> None:
        """Learn from the folders, and filter new mail.

        Unless it `is_whole`, only the folders that new mail needs are looked at.
        """
        if not self._learn(is_whole):
            return
        with self._store.reading() as session, view_of(session) as view:
            held = len(session.waiting.due(self._account, time.time()))
            needs_held = held > view.totals.ham
        if needs_held:  # it is most of the good mail that there is
            self._fit(learn_held(self._store, self._run))
        with self._store.reading() as session, view_of(session) as view:
            if missing := view.totals.missing_classes:
                junk = self._folders.junk.folder
                self.report.hindrance = _HINDRANCES[missing[0]].format(junk=junk)
        for inbox in self._folders.inboxes:
            self._filter(inbox, run)
        if held and is_whole and (self.report.hindrance or not self._dry_run):
            self._fit(learn_held(self._store, self._run))
        self._conclude(is_whole)

    def undo(self, since: float) -> None:
        """Put back what runs from that time on have moved, as far as it still lies there."""
        if not self._learn(is_whole=True):
            return
        with self._store.writing() as session:
            moves = session.moves.made_since(self._account, since)
        for names in sorted({(each.target, each.folder) for each in moves}):
            source, inbox = map(self._folders.named, names)
            own = [each for each in moves if (each.target, each.folder) == names]
            if source:
                self._put_back(own, source, inbox or self.inbox)
        self._conclude(is_whole=True)

    def put_right(self, labels: Mapping[bytes, bool]) -> None:
        """Move these messages to where their labels belong."""
        if not self._learn(is_whole=True):
            return
        for source, role in self._folders.roles.items():
            copies = self._copies_in(source, labels)
            for is_spam, target in ((True, self._folders.junk), (False, self.inbox)):
                misplaced = [each for each in copies if labels[each.digest] == is_spam]
                if misplaced and role not in (Role.of_label(is_spam), Role.TRASH):
                    self._move(misplaced, source, target, run=0)
        self._conclude(is_whole=False)

    def _learn(self, is_whole: bool) -> bool:
        if not self._dry_run:
            self._mover.finish()
        elif self._mover.unfinished():
            self.report.errors.append("a move was interrupted; run without --dry-run")
            return False
        summary = self.report.learnt
        for sent in self._folders.sent:
            follow_sent(self._store, sent, summary, self._account)
        in_transit = {each.digest for each in self._mover.unfinished()}
        self._fit(
            follow(self._store, self._run, self._folders.followed(is_whole), is_whole, in_transit)
        )
        return True

    def _fit(self, counted: list[bytes]) -> None:
        with _fitting:
            fit_pending(self._store, counted)

    def _conclude(self, is_whole: bool) -> None:
        report = self.report
        report.errors += dict.fromkeys(self._mover.errors)
        report.errors += (f"{each.source}: {each.reason}" for each in report.learnt.errors)
        if is_whole:
            with _fitting:
                conclude(self._store, self._judge.settings, report.learnt, not report.errors)

    def _filter(self, inbox: Mailbox, run: float) -> None:
        with self._store.writing() as session:
            sightings, moves = session.sightings, session.moves
            new, left = split_unjudged(sightings, self._folders.place(session, inbox))
            sightings.record(*(each._replace(is_unjudged=False) for each in left))
            stuck = {each.delivery for each in moves.unfinished(self._account)}
            tried = {each.delivery for each in moves.due(self._account)}
        listed = set(map(inbox.key, inbox.state.uids))
        new = [each for each in new if each.key in listed and each.delivery not in stuck]
        if self.report.hindrance:  # only rules can act, and that is worth no second download
            new = [each for each in new if each.key in inbox.kept]
        to_move: dict[Mark, dict[Copy, Moved]] = {"spam": {}, "suspect": {}}
        judged = []
        for copy, mail in _mails(new, inbox):
            result = or_unsure(partial(self._judge.classify, mail.data))
            if self.report.hindrance and not result.is_scored:
                continue
            mark = _mark(result)
            is_to_move = mark == "spam" or (mark == "suspect" and bool(self.account.unsure))
            if is_to_move:
                to_move[mark][copy] = _described(mail, result)
            judged.append(copy._replace(mark=mark, is_unjudged=is_to_move))
            if not self._dry_run and copy.delivery not in tried:
                action = f"left in {inbox.folder}"
                self._judge.recorder(mail.data, result, account=self._account, action=action)()
        inbox.kept.clear()
        if judged and not self._dry_run:
            with self._store.writing() as session:
                session.sightings.record(*judged)
                _unlearn(
                    session, [it for it in judged if it.mark == "spam"], Label(False, "folder")
                )
                session.moves.drop_unsighted()
        self.report.moved += self._moved(to_move["spam"], inbox, self._folders.junk, run)
        self.report.unsure += self._moved(to_move["suspect"], inbox, self._folders.unsure, run)

    def _put_back(self, moves: list[Move], source: Mailbox, inbox: Mailbox) -> None:
        deliveries = {each.delivery for each in moves}
        copies = self._copies_in(source, {each.digest for each in moves})
        with self._store.reading() as session:
            copies = [
                each
                for each in copies
                if each.delivery in deliveries and not _is_decided_spam(session, each)
            ]
        told = {
            copy: _described(mail, self._judge.classify(mail.data))
            for copy, mail in _mails(copies, source)
        }
        self.report.put_back += self._moved(told, source, inbox, run=0)
        if not self._dry_run and not self._mover.errors:
            with self._store.writing() as session:
                session.moves.record(each._replace(run=0) for each in moves)
                _unlearn(session, copies, Label(True, "auto"))

    def _moved(
        self, told: dict[Copy, Moved], source: Mailbox, target: Mailbox | None, run: float
    ) -> list[Moved]:
        """Move copies unless this is a dry run, and return what is `told` of those that went."""
        if self._dry_run or not told or not target:
            return list(told.values())
        return [told[each] for each in self._move(list(told), source, target, run)]

    def _move(self, copies: list[Copy], source: Mailbox, target: Mailbox, run: float) -> list[Copy]:
        keys = self._mover.move(copies, source, target, run)
        moved = [each for each in copies if each.key in keys]
        action = action_of_move(target.folder, self._folders.roles[target] != Role.HAM)
        with suppress(StoreError):  # `history` will say what is wrong with it
            self._history.set_action([each.digest for each in moved], self._account, action)
        return moved

    def _copies_in(self, mailbox: Mailbox, digests: Iterable[bytes]) -> list[Copy]:
        with self._store.writing() as session:
            place = self._folders.place(session, mailbox)
            copies = (it for key in digests for it in session.sightings.of(key, self._account))
            return [each for each in copies if each.place == place and each.gone is None]


def _mails(copies: list[Copy], mailbox: Mailbox) -> Iterator[tuple[Copy, Mail]]:
    """Each copy with its message. What this visit has already fetched isn't fetched again."""
    by_uid = dict(sorted((split_key(each.key)[1], each) for each in copies))
    yield from ((it, mailbox.kept[it.key]) for it in by_uid.values() if it.key in mailbox.kept)
    if missing := [uid for uid, copy in by_uid.items() if copy.key not in mailbox.kept]:
        mailbox.reopen()
        yield from (
            (by_uid[uid], it) for uid, it in mailbox.fetched(missing) if isinstance(it, Mail)
        )


def _mark(result: Result) -> Mark:
    if result.verdict == "spam":
        return "spam"
    return "suspect" if result.verdict == "unsure" and result.log_odds > 0 else "passed"


def _described(mail: Mail, result: Result) -> Moved:
    return Moved(*sender_and_subject(mail.message), result.probability)


def _is_decided_spam(session: Session, copy: Copy) -> bool:
    entry = session.ledger.get(copy.digest)
    return entry is not None and entry.is_spam and entry.origin == "hand"


def _unlearn(session: Session, copies: list[Copy], presumed: Label) -> None:
    """Take back this presumption from the copies that have it, since they lie there no longer."""
    entries = map(session.ledger.get, {each.digest for each in copies})
    session.remove([it for it in entries if it and Label(it.is_spam, it.origin) == presumed])
