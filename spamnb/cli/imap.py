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
    reports = open_filter(options).imap(
        dry_run=dry_run,
        watch=watch,
        undo=undo,
        days=days,
        progress=show_progress,
        insist=has_terminal,
    )
    if not watch:
        return _tell(reports, dry_run, undo, verbose, has_terminal)
    with suppress(KeyboardInterrupt):  # as SIGTERM is too; that is how watching ends
        _tell(reports, dry_run, undo, verbose, has_terminal)
    if isinstance(reports, Generator):
        reports.close()
    return 0


def _tell(
    reports: Iterator[Report], dry_run: bool, undo: bool, verbose: bool, has_terminal: bool
) -> int:
    """Print the reports as they come, and return the exit status."""
    status = 0
    last_troubles: dict[str, list[str]] = {}
    for report in reports:
        learnt = report.learnt
        is_news = report.account not in last_troubles or learnt.new or learnt.relabelled
        if learnt.folders and (report.is_first or (verbose and is_news)):
            click.echo(printable(report.account))
            show_summary(learnt)
        in_full = verbose or dry_run or report.is_first
        if in_full or undo:
            _tell_moves(report, dry_run, undo)
        troubles = list(report.problems if in_full or has_terminal else report.errors)
        for trouble in troubles:
            if trouble not in last_troubles.get(report.account, ()):  # an outage is told once
                click.echo(printable(f"spamnb: {report.account}: {trouble}"), err=True)
        last_troubles[report.account] = troubles
        if report.errors:
            status = EXIT_ERROR
    return status


def _tell_moves(report: Report, dry_run: bool, undo: bool) -> None:
    show_moves(report, dry_run)
    move, put_back = _verbs(dry_run)
    if undo and not report.errors:
        click.echo(printable(f"{report.account}: {put_back} {len(report.put_back)}"))
    elif report.is_first:
        count = len(report.moved) + len(report.unsure)
        advice = "; `spamnb imap --undo` puts them back" if count and not dry_run else ""
        click.echo(f"{move} {count} of the last seven days' messages{advice}")


def show_moves(report: Report, dry_run: bool) -> None:
    move, put_back = _verbs(dry_run)
    kinds = {move: report.moved, f"{move} to Unsure": report.unsure, put_back: report.put_back}
    for done, mails in kinds.items():
        for sender, subject, probability in mails:
            click.echo(printable(f"{done}  {probability:.4f}  {sender}  {subject}"))


def show_progress(folder: str, done: int, total: int) -> None:
    is_due = total >= _MANY and (done == total or done % _STEP == 0)
    if is_due and sys.stderr and sys.stderr.isatty():
        bar = ("#" * (_BAR_CHARS * done // total)).ljust(_BAR_CHARS, "-")
        line = f"\rReading {printable(folder)[:30]}  [{bar}]  {done} of {total}"
        click.echo(line, nl=done == total, err=True)


def _verbs(dry_run: bool) -> tuple[str, str]:
    return ("would move", "would put back") if dry_run else ("moved", "put back")
