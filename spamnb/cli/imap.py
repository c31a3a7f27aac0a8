"""`spamnb imap`."""

import sys
from typing import Any

import click

from spamnb.cli.learning import show_summary
from spamnb.cli.options import open_filter, store_options
from spamnb.cli.process import EXIT_ERROR
from spamnb.errors import printable

# Fewer are fetched too soon for progress to be worth showing.
_MANY = 50


@click.command("imap")
@store_options
@click.option("--dry-run", is_flag=True, help="List what would move; change nothing on the server.")
@click.option("--watch", is_flag=True, help="Stay connected, and filter mail as it arrives.")
@click.option("-v", "--verbose", is_flag=True, help="Print the folders, what was learnt and moved.")
def imap_command(dry_run: bool, watch: bool, verbose: bool, **options: Any) -> int:
    """Learn from the [[imap]] accounts, and move new spam to Junk. Made for cron.

    \b
    Example:
      spamnb imap --dry-run
    """
    if dry_run and watch:
        raise click.UsageError("--dry-run can't be combined with --watch")
    progress = _show_progress if sys.stderr and sys.stderr.isatty() else None
    errors: dict[str, list[str]] = {}
    has_failed = False
    for report in open_filter(options).imap(dry_run=dry_run, watch=watch, progress=progress):
        learnt = report.learnt
        is_news = not watch or report.account not in errors or learnt.new or learnt.relabelled
        if verbose and report.is_busy:
            click.echo("Another run is under way.")
        elif verbose and is_news and learnt.folders:
            click.echo(printable(report.account))
            show_summary(learnt)
        elif dry_run and learnt.missing:
            click.echo(learnt.class_lines()[-1], err=True)
        for sender, subject, probability in report.moved if verbose or dry_run else ():
            done = "would move" if dry_run else "moved"
            click.echo(printable(f"{done}  {probability:.4f}  {sender}  {subject}"))
        if report.errors != errors.get(report.account):  # a long outage is told once
            for error in report.errors:
                click.echo(printable(f"spamnb: {report.account}: {error}"), err=True)
        errors[report.account] = report.errors
        has_failed |= bool(report.errors)
    return EXIT_ERROR if has_failed else 0


def _show_progress(folder: str, done: int, total: int) -> None:
    if total >= _MANY and (done == total or done % _MANY == 0):
        click.echo(f"\rReading {printable(folder)}: {done} of {total}", nl=done == total, err=True)
