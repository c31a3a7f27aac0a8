"""Staying connected to accounts, and visiting each as mail arrives."""

import time
from collections.abc import Iterator, Sequence
from queue import SimpleQueue
from threading import Event, Thread

from spamnb.account import Account
from spamnb.jobs.imap.run import Job, Report, Visit, failure
from spamnb.sources.imap.connection import connected, idle
from spamnb.sources.imap.mailbox import Mailbox

# IDLE reports on the inbox alone, so the other folders are looked at this often.
_ROUND_SECONDS = 30
_POLL_SECONDS = 1
_LONGEST_PAUSE_SECONDS = 120


def watch(job: Job, accounts: Sequence[Account]) -> Iterator[Report]:
    reports: SimpleQueue[Report] = SimpleQueue()
    stop = Event()
    for account in accounts:
        Thread(target=_keep_watching, args=(job, account, reports, stop), daemon=True).start()
    try:
        while True:
            yield reports.get()
    finally:
        stop.set()


def _keep_watching(job: Job, account: Account, reports: SimpleQueue[Report], stop: Event) -> None:
    pause = 0.0
    while not stop.wait(pause):
        pause = min(max(2 * pause, _POLL_SECONDS), _LONGEST_PAUSE_SECONDS)
        try:
            with connected(account) as client:
                while not stop.is_set():
                    visit = Visit(job, account, client)
                    reports.put(report := visit.make())
                    end = time.monotonic() + _ROUND_SECONDS
                    while not report.is_busy and _changes(visit.inbox, end) and not stop.is_set():
                        reports.put(report := visit.make(with_archives=False))
                    pause = _POLL_SECONDS / 2
        except Exception as error:
            reports.put(failure(account, error))


def _changes(inbox: Mailbox, end: float) -> bool:
    """Wait for the inbox to change, and say whether it did before `end`."""
    client = inbox.client
    if inbox.reopen().get(b"UIDNEXT", 0) != inbox.look.next_uid:
        return time.monotonic() < end
    while (left := end - time.monotonic()) > 0:
        if client.has_capability("IDLE"):
            news = idle(client, left)
        else:
            time.sleep(_POLL_SECONDS)
            news = client.noop()[1]
        if any(b"EXISTS" in each for each in news):
            return True
    return False
