"""Visiting accounts, so that none holds up another, and keeping how each stands."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from functools import partial
from threading import Thread
from typing import NamedTuple
from zlib import crc32

from spamnb.account import Account
from spamnb.errors import MailboxError, StoreError, describe
from spamnb.jobs.advice import Habit
from spamnb.jobs.digest import digest
from spamnb.jobs.history import delivered
from spamnb.jobs.imap.finding import find_on_server
from spamnb.jobs.imap.folders import Folders
from spamnb.jobs.imap.report import Report
from spamnb.jobs.imap.visit import Judge, Visit
from spamnb.jobs.review.finding import Found
from spamnb.jobs.status import status
from spamnb.sources.imap.client import Client
from spamnb.sources.imap.connection import LoginError, connected
from spamnb.sources.imap.fetching import Fetcher
from spamnb.sources.imap.layout import INBOX
from spamnb.sources.imap.mailbox import DIGEST_KEYWORD, Progress, Server
from spamnb.sources.imap.secret import secret_of
from spamnb.store.accounts import Standing
from spamnb.store.history import History
from spamnb.store.store import Store
from spamnb.units import DAY_SECONDS

_TURN_SECONDS, _TURN_POLL_SECONDS = 30, 0.05
# An account that takes longer goes on beside the next.
_HEAD_START_SECONDS = 5
# Providers lock an account whose password keeps failing. The pause doubles with each refusal.
_FREE_REFUSALS, _FIRST_PAUSE_SECONDS = 3, 15 * 60


class Runner(NamedTuple):
    """Visits accounts. One that `insists` tries a password again however often it was refused."""

    store: Store
    judge: Judge
    history: History
    dry_run: bool = False
    progress: Progress | None = None
    insists: bool = False

    def filter(self, accounts: Sequence[Account]) -> Iterator[Report]:
        run = time.time()
        return self._on_each(accounts, partial(self.filter_one, run=run))

    def filter_one(self, visit: Visit, run: float, is_whole: bool = True) -> None:
        visit.filter(run, is_whole)
        if is_whole and not self.dry_run:
            self._send_digest(visit)

    def put_right(self, account: Account, labels: Mapping[bytes, bool]) -> list[str]:
        """Move an account's messages to where their labels belong, and return any errors."""
        (report,) = self._on_each([account], lambda visit: visit.put_right(labels))
        return report.errors

    def find(self, account: Account, wanted: Mapping[bytes, str | None]) -> dict[bytes, Found]:
        try:
            with self.logged_in(account) as client:
                folders = Folders(Server(account, client, Fetcher(client)), may_create=False)
                return find_on_server(self.store, folders, wanted)
        except MailboxError as error:
            raise MailboxError(f"{account.name}: {error}") from None

    def undo(self, accounts: Sequence[Account], days: float | None) -> Iterator[Report]:
        with self.store.writing() as session:
            last_run = max(session.moves.last_run(each.name) for each in accounts)
        since = last_run if days is None else time.time() - days * DAY_SECONDS
        return self._on_each(accounts, lambda visit: visit.undo(since))

    @contextmanager
    def logged_in(self, account: Account) -> Iterator[Client]:
        secret, standing = secret_of(account), self._standing(account)
        # Far too short to give the secret away, but it shows when another is being tried.
        # Tokens differ every time, so there it is the command that counts.
        tag = crc32((account.token_command or secret).encode()) & 0xFFF
        refusals = standing.refusals if tag == standing.login_tag else 0
        pause = _pause_after(refusals)
        if pause and time.time() < standing.refused_at + pause and not self.insists:
            raise MailboxError(
                f"login failed {refusals} times, so it is tried less and less often; "
                "correct the password, or run `spamnb imap` in a terminal to try now"
            )
        try:
            with connected(account, secret) as client:
                if standing.refusals:
                    self._update(account, refusals=0, login_tag=0)
                yield client
        except LoginError:
            self._update(account, refusals=refusals + 1, refused_at=time.time(), login_tag=tag)
            raise

    def visit(self, account: Account, client: Client, work: Callable[[Visit], None]) -> Visit:
        with self._sole_use(account):
            standing, fetcher = self._standing(account), Fetcher(client)
            if not 0 <= time.time() - standing.spent_from < DAY_SECONDS:
                standing = standing._replace(spent=0, spent_from=time.time())
            allowance = account.daily_megabytes * 10**6 - standing.spent
            server = Server(account, client, fetcher, allowance, self.progress)
            folders = Folders(server, may_create=not self.dry_run)
            visit = Visit(self.store, self.judge, self.history, folders, self.dry_run)
            try:
                work(visit)
            finally:
                spent = standing.spent + fetcher.spent
                self._update(account, spent=spent, spent_from=standing.spent_from)
            report = visit.report
            report.is_first = not standing.has_run
            problem = next(iter(report.problems), None)
            has_run = standing.has_run or not self.dry_run
            if (problem, has_run) != (standing.problem, standing.has_run):
                self._update(account, problem=problem, has_run=has_run)
        return visit

    def failure(self, account: Account, error: Exception) -> Report:
        with suppress(StoreError):  # then that is the error
            self._update(account, problem=describe(error))
        return Report(account.name, [describe(error)])

    def _send_digest(self, visit: Visit) -> None:
        """Send the account its digest, if one is due.

        It tells of this account alone, since no provider should see another's mail.
        """
        account, settings = visit.account, self.judge.settings
        days = settings.digest_days if account.digest_days is None else account.digest_days
        if not days or time.time() < self._standing(account).digest_at + days * DAY_SECONDS:
            return
        own = settings._replace(imap=())
        entries = [
            it for it in delivered(self.history, self.store, days) if it.account == account.name
        ]
        problems = visit.report.problems
        problems += status(self.store, own, self.history, habit=Habit.IMAP).problems
        message = digest(self.store, account.user, entries, problems, days, for_imap=True)
        # This comes first, since no digest is better than one a minute.
        self._update(account, digest_at=time.time())
        inbox = visit.inbox
        inbox.open(writable=True)
        inbox.client.append(INBOX, message, [DIGEST_KEYWORD] if inbox.allows_keywords else [])

    def _on_each(
        self, accounts: Sequence[Account], work: Callable[[Visit], None]
    ) -> Iterator[Report]:
        reports: list[Future[Report]] = []
        for account in accounts:
            reports.append(report := Future[Report]())
            Thread(target=self._once, args=(account, work, report), daemon=True).start()
            wait([report], _HEAD_START_SECONDS)
            while reports and reports[0].done():
                yield reports.pop(0).result()
        yield from (each.result() for each in reports)

    def _once(
        self, account: Account, work: Callable[[Visit], None], report: Future[Report]
    ) -> None:
        try:
            with self.logged_in(account) as client:
                visit = self.visit(account, client, work)
            report.set_result(visit.report)
        except Exception as error:
            report.set_result(self.failure(account, error))
        except BaseException as error:
            report.set_exception(error)

    @contextmanager
    def _sole_use(self, account: Account) -> Iterator[None]:
        deadline = time.monotonic() + _TURN_SECONDS
        while time.monotonic() < deadline:
            with self.store.sole_run(account.name) as is_alone:
                if is_alone:
                    yield
                    return
            time.sleep(_TURN_POLL_SECONDS)
        raise MailboxError(
            f"not filtered, since another run was still at work after {_TURN_SECONDS} s"
        )

    def _standing(self, account: Account) -> Standing:
        with self.store.reading() as session:
            return session.accounts.get(account.name)

    def _update(self, account: Account, **changes: object) -> None:
        with self.store.writing() as session:
            session.accounts.update(account.name, **changes)


def _pause_after(refusals: int) -> int:
    if refusals < _FREE_REFUSALS:
        return 0
    return min(_FIRST_PAUSE_SECONDS << (refusals - _FREE_REFUSALS), DAY_SECONDS)
