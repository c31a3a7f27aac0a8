"""`spamnb imap`."""

import sys
from collections.abc import Generator, Iterator
from contextlib import suppress
from typing import Any

import click

from spamnb.cli.learning import show_summary
from spamnb.cli.options import open_filter, store_options
from spamnb.cli.process import EXIT_ERROR
from spamnb.errors import printable
from spamnb.jobs.imap.report import Report

# Fewer are fetched too soon for progress to be worth showing.
_MANY = 50
_STEP, _BAR_CHARS = 10, 24


@click.command("imap")
@store_options
@click.option("--dry-run", is_flag=True, help="List what would move; change nothing on the server.")
@click.option("--watch", is_flag=True, help="Stay connected, and filter mail as it arrives.")
@click.option("--undo", is_flag=True, help="Put back what the last run that moved anything moved.")
@click.option("--days", type=click.FloatRange(0), help="With --undo: all moved in so many days.")
@click.option("-v", "--verbose", is_flag=True, help="Print the folders, what was learnt and moved.")
def imap_command(
    dry_run: bool, watch: bool, undo: bool, days: float | None, verbose: bool, **options: Any
) -> int:
    """Learn from the [[imap]] accounts, and move new spam to Junk. Made for cron.

    \b
    Example:
      spamnb imap --dry-run
    """
    has_terminal = any(stream and stream.isatty() for stream in (sys.stdout, sys.stderr))
    progress = show_progress if sys.stderr and sys.stderr.isatty() else None
    reports = open_filter(options).imap(
        dry_run=dry_run, watch=watch, undo=undo, days=days, progress=progress, insist=has_terminal
    )
    teller = _Teller(dry_run, undo, verbose, has_terminal)
    if not watch:
        return teller.tell(reports)
    with suppress(KeyboardInterrupt):  # as SIGTERM is too; that is how watching ends
        teller.tell(reports)
    if isinstance(reports, Generator):
        reports.close()
    return 0


class _Teller:
    def __init__(self, dry_run: bool, undo: bool, verbose: bool, has_terminal: bool) -> None:
        self._dry_run, self._undo, self._verbose = dry_run, undo, verbose
        self._has_terminal = has_terminal
        self._latest: dict[str, Report] = {}

    def tell(self, reports: Iterator[Report]) -> int:
        has_failed = False
        for report in reports:
            before = self._latest.get(report.account)
            self._latest[report.account] = report
            learnt = report.learnt
            is_news = not before or learnt.new or learnt.relabelled
            if learnt.folders and (report.is_first or (self._verbose and is_news)):
                click.echo(printable(report.account))
                show_summary(learnt)
            if self._verbose or self._dry_run or self._undo or report.is_first:
                self._tell_moves(report)
            for trouble in self._troubles(report):
                if not before or trouble not in self._troubles(before):  # an outage is told once
                    click.echo(printable(f"spamnb: {report.account}: {trouble}"), err=True)
            has_failed |= bool(report.errors)
        return EXIT_ERROR if has_failed else 0

    def _tell_moves(self, report: Report) -> None:
        show_moves(report, self._dry_run)
        move, put_back = _verbs(self._dry_run)
        if self._undo and not report.errors:
            click.echo(printable(f"{report.account}: {put_back} {len(report.put_back)}"))
        elif report.is_first:
            count = len(report.moved) + len(report.unsure)
            advice = "; `spamnb imap --undo` puts them back" if count and not self._dry_run else ""
            click.echo(f"{move} {count} of the last seven days' messages{advice}")

    def _troubles(self, report: Report) -> list[str]:
        is_told = self._has_terminal or self._verbose or self._dry_run or report.is_first
        return report.problems if is_told else report.errors


def show_moves(report: Report, dry_run: bool) -> None:
    move, put_back = _verbs(dry_run)
    kinds = {move: report.moved, f"{move} to Unsure": report.unsure, put_back: report.put_back}
    for done, mails in kinds.items():
        for sender, subject, probability in mails:
            click.echo(printable(f"{done}  {probability:.4f}  {sender}  {subject}"))


def show_progress(folder: str, done: int, total: int) -> None:
    if total >= _MANY and (done == total or done % _STEP == 0):
        bar = ("#" * (_BAR_CHARS * done // total)).ljust(_BAR_CHARS, "-")
        line = f"\rReading {printable(folder)[:30]}  [{bar}]  {done} of {total}"
        click.echo(line, nl=done == total, err=True)


def _verbs(dry_run: bool) -> tuple[str, str]:
    return ("would move", "would put back") if dry_run else ("moved", "put back")
