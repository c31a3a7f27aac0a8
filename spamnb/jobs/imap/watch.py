"""Staying connected to accounts, and visiting each as mail arrives."""

import time
from collections.abc import Iterator, Sequence
from functools import partial
from queue import SimpleQueue
from threading import Event, Thread

from spamnb.account import Account
from spamnb.jobs.imap.report import Report
from spamnb.jobs.imap.run import Runner
from spamnb.sources.imap.mailbox import Mailbox

# IDLE reports on the inbox alone, so the other folders are looked at this often.
_ROUND_SECONDS = 30
_POLL_SECONDS = 1
_LONGEST_PAUSE_SECONDS = 300
# A visit that takes longer is cut short, and the next run finishes its work.
_STOP_SECONDS = 5


def keep_watching(runner: Runner, accounts: Sequence[Account]) -> Iterator[Report]:
    reports: SimpleQueue[Report] = SimpleQueue()
    stop = Event()
    threads = [
        Thread(target=_watch_one, args=(runner, account, reports, stop), daemon=True)
        for account in accounts
    ]
    try:
        for thread in threads:
            thread.start()
        while True:
            yield reports.get()
    finally:
        stop.set()
        end = time.monotonic() + _STOP_SECONDS
        for thread in filter(Thread.is_alive, threads):
            thread.join(max(0, end - time.monotonic()))


def _watch_one(runner: Runner, account: Account, reports: SimpleQueue[Report], stop: Event) -> None:
    pause = 0.0
    while not stop.wait(pause):
        pause = min(max(2 * pause, _POLL_SECONDS), _LONGEST_PAUSE_SECONDS)
        try:
            with runner.logged_in(account) as client:
                next_round = 0.0
                while not stop.is_set():
                    if is_whole := time.monotonic() >= next_round:
                        next_round = time.monotonic() + _ROUND_SECONDS
                    work = partial(runner.filter_one, run=time.time(), is_whole=is_whole)
                    visit = runner.visit(account, client, work)
                    reports.put(visit.report)
                    _wait_for_mail(visit.inbox, next_round, stop)
                    pause = _POLL_SECONDS / 2
        except Exception as error:
            reports.put(runner.failure(account, error))


def _wait_for_mail(inbox: Mailbox, end: float, stop: Event) -> None:
    client = inbox.client
    inbox.reopen()
    client.has_gained_mail()  # opening it has just said so
    if inbox.flags_from(inbox.state.top + 1):
        return
    while (left := end - time.monotonic()) > 0 and not stop.is_set():
        if client.has_capability("IDLE"):
            has_mail = client.wait_for_mail(left, stop.is_set)
        else:
            stop.wait(_POLL_SECONDS)
            client.noop()
            has_mail = client.has_gained_mail()
        if has_mail:
            return
