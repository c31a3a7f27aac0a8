"""One visit to an account: learn from its folders, then give new mail its verdicts."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple, Protocol

from imapclient import IMAPClient

from spamnb.account import Account
from spamnb.engine.classifier import Result
from spamnb.engine.delivery import or_unsure
from spamnb.engine.weighing import settle
from spamnb.errors import SpamnbError, describe
from spamnb.jobs.follow.run import Run
from spamnb.jobs.imap.moving import Mover
from spamnb.jobs.labelled import Prepared
from spamnb.jobs.retrain import conclude
from spamnb.jobs.sent import follow_sent
from spamnb.jobs.summary import Summary
from spamnb.mail.envelope import sender_and_subject
from spamnb.mail.message import parse
from spamnb.mail.verdicts import Mark
from spamnb.settings import Settings
from spamnb.sources.imap.connection import connected
from spamnb.sources.imap.layout import INBOX, layout_of
from spamnb.sources.imap.mailbox import Mailbox, Progress
from spamnb.sources.reader import Mail
from spamnb.store.filings import Filing, Filings
from spamnb.store.session import Session
from spamnb.store.sightings import Sightings
from spamnb.store.store import Store
from spamnb.store.views import view_of

_TURN_SECONDS, _TURN_POLL_SECONDS = 30, 0.05
# How far the server's clock may be from this one.
_SKEW_SECONDS = 3600


class Judge(Protocol):
    settings: Settings

    def classify(self, message: bytes) -> Result: ...

    def recorder(self, message: bytes, result: Result) -> Callable[[], None]: ...


class Spam(NamedTuple):
    sender: str
    subject: str
    probability: float


class Report(NamedTuple):
    """`moved` is what went to Junk, or in a dry run would have. `is_busy`: another run had it."""

    account: str
    learnt: Summary
    moved: list[Spam]
    errors: list[str]
    is_busy: bool = False


class Job(NamedTuple):
    store: Store
    judge: Judge
    dry_run: bool
    progress: Progress | None

    def once(self, account: Account) -> Report:
        try:
            with connected(account) as client:
                return Visit(self, account, client).make()
        except SpamnbError as error:
            return failure(account, error)


def failure(account: Account, error: Exception) -> Report:
    return Report(account.name, Summary(), [], [describe(error)])


class Visit:
    def __init__(self, job: Job, account: Account, client: IMAPClient) -> None:
        self._store, self._judge, self._dry_run = job.store, job.judge, job.dry_run
        self._account = account.name
        layout = layout_of(client, account)
        mailbox = partial(Mailbox, client, account, progress=job.progress)
        self.inbox, self._junk = (mailbox(name, essential=True) for name in (INBOX, layout.junk))
        self._sent = mailbox(layout.sent) if layout.sent else None
        self._archives = [mailbox(n, is_all_mail=n == layout.all_mail) for n in layout.archives]
        self._mover = Mover(self._store, self._account, self.inbox, self._junk)

    def make(self, with_archives: bool = True) -> Report:
        report = Report(self._account, Summary(), [], [])
        with self._turn() as is_alone:
            if not is_alone:
                return report._replace(is_busy=True)
            if not self._dry_run:
                self._mover.finish()
            elif self._mover.unfinished():  # learning now would take them for a person's moves
                return report._replace(errors=["a move was interrupted; run without --dry-run"])
            looked_before = self._follow(self._archives if with_archives else [], report.learnt)
            if self._sent:
                follow_sent(self._store, self._sent, report.learnt)
            self._file(report, looked_before)
            if report.moved and not self._dry_run:
                self._follow([], report.learnt)
            report.errors.extend(f"{each.source}: {each.reason}" for each in report.learnt.errors)
            if with_archives:
                conclude(self._store, self._judge.settings, report.learnt, not report.errors)
        report.learnt.folders = [("spam", self._junk.folder)]
        report.learnt.folders += [("ham", each.folder) for each in (self.inbox, *self._archives)]
        report.learnt.folders += [("sent", self._sent.folder)] if self._sent else []
        return report

    @contextmanager
    def _turn(self) -> Iterator[bool]:
        """It waits a little, or a `retrain` at the same minute in cron would always win."""
        deadline = time.monotonic() + _TURN_SECONDS
        while True:
            with self._store.sole_run() as is_alone:
                if is_alone or time.monotonic() > deadline:
                    yield is_alone
                    return
            time.sleep(_TURN_POLL_SECONDS)

    def _follow(self, archives: list[Mailbox], summary: Summary) -> float:
        """Learn, and return when the run before had started."""
        run = Run(self._store, self._judge.settings, summary, marks=self._mark)
        ham = [(False, each) for each in (self.inbox, *archives)]
        settle(self._store, run.follow([*ham, (True, self._junk)]))
        return run.last_run

    def _mark(self, session: Session, item: Prepared, in_spam: bool) -> Mark | None:
        """Outside Junk, a repeat of a message mustn't pass for the copy that was moved."""
        states = {
            each.state
            for each in Filings(session.connection).of(self._account, item.digest)
            if in_spam or (each.trace, each.arrived) == (item.trace, item.mail.arrived)
        }
        return "spam" if "moved" in states else "passed" if "passed" in states else item.mark

    def _file(self, report: Report, looked_before: float) -> None:
        with self._store.reading() as session, view_of(session) as view:
            if view.totals.missing_classes and not self._judge.settings.block:
                return  # the mail gets its verdict once there can be one
        new, seen_to = self._awaiting_verdict()
        spam: dict[Filing, Spam] = {}
        records = []
        for key, mail in self.inbox.read(new):
            if not isinstance(mail, Mail):
                continue
            result = or_unsure(partial(self._judge.classify, mail.data))
            if new[key].state != "due" and not self._dry_run:
                records.append(self._judge.recorder(mail.data, result))
            if result.verdict == "spam":
                spam[new[key]] = Spam(*sender_and_subject(parse(mail.data)), result.probability)
            else:
                seen_to.append(new[key])
        rescued = self._maybe_rescued(list(spam), looked_before)
        for each in rescued:
            del spam[each]
        # The signs of a rescue show only once, so even a dry run has to note it.
        seen_to = rescued if self._dry_run else seen_to + rescued
        for record in records:
            record()
        if seen_to or spam:
            with self._store.writing() as session:
                filings = Filings(session.connection)
                filings.record(each._replace(state="passed") for each in seen_to)
                filings.drop_unsighted()
        if self._dry_run:
            report.moved.extend(spam.values())
        elif spam:
            moved, refusal = self._mover.move(list(spam))
            report.moved.extend(told for each, told in spam.items() if each.key in moved)
            if refusal:
                report.errors.append(f"spam stays in the inbox: {refusal}")

    def _awaiting_verdict(self) -> tuple[dict[bytes, Filing], list[Filing]]:
        """The unread mail in the inbox: what needs a verdict, and what is to be left there."""
        new, left = {}, []
        with self._store.writing() as session:
            sightings, filings = Sightings(session.connection), Filings(session.connection)
            place = sightings.place(self.inbox.name, False)
            assert place
            for key in sorted({*self.inbox.unread()} - filings.keys(self._account)):
                if not (copy := sightings.at(place.id, key)) or not copy.digest:
                    continue
                filing = Filing(self._account, copy.digest, copy.trace, copy.arrived, "passed", key)
                earlier = [e for e in filings.of(self._account, copy.digest) if e[:4] == filing[:4]]
                entry = session.ledger.get(copy.digest)
                is_ham = entry and not entry.is_spam and entry.origin != "auto"
                state_at = {each.key: each.state for each in earlier}
                if state_at.get(key) == "moved":
                    continue  # undeleted
                is_back = key not in state_at and any(s != "due" for s in state_at.values())
                if is_ham or is_back:
                    left.append(filing)
                else:
                    new[key] = filing._replace(state="due") if earlier else filing
        return new, left

    def _maybe_rescued(self, spam: list[Filing], looked_before: float) -> list[Filing]:
        """Mail that left Junk before any run had read it there may be among these."""
        gone = self._junk.departures
        # Some servers number a whole account in one sequence, and so gaps mean nothing.
        if self._junk.look.next_uid == self.inbox.look.next_uid:
            return []
        was_emptied = gone.listed and not self._junk.look.uids
        if gone.passing and spam and not was_emptied:
            # A rescued message has had to wait for its reader, so it is among the oldest.
            latest = sorted(each.arrived for each in spam)[: gone.passing][-1]
            return [each for each in spam if each.arrived <= latest]
        return [
            each for each in spam if gone.older and each.arrived < looked_before - _SKEW_SECONDS
        ]
