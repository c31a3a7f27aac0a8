"""`spamnb history` and `status`."""

import json
import time
from typing import Any

import click

from spamnb.cli.options import PATH, open_filter, store_options
from spamnb.cli.outputs import echo_table, refuse_to_overwrite
from spamnb.errors import printable
from spamnb.jobs.history import VERDICTS
from spamnb.jobs.tallies import PERSON_COLUMNS, WEEK_COLUMNS, Week
from spamnb.private import open_private
from spamnb.store.history import DELIVERED

_DOUBTFUL_SHOWN = 5
_all_users = click.option("--all-users", is_flag=True, help="Everybody at this site.")


@click.command("history")
@click.option("--days", type=click.FloatRange(0), help="Only the last so many.")
@click.option(
    "--verdict", type=click.Choice(VERDICTS, case_sensitive=False), help="Only this verdict."
)
@click.option("--search", metavar="TEXT", help="Only where the sender or subject holds this.")
@click.option("--json", "as_json", is_flag=True, help="One JSON object a line.")
@_all_users
@store_options
def history_command(
    days: float | None,
    verdict: str | None,
    search: str | None,
    as_json: bool,
    all_users: bool,
    **options: Any,
) -> None:
    """List the verdicts that were delivered, newest first.

    \b
    Example:
      spamnb history --days 7 --verdict spam
    """
    for each in open_filter(options).history(days, verdict, search, all_users=all_users):
        if as_json:
            click.echo(json.dumps(each.as_dict()))
            continue
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(each.time))
        action = each.action if each.action != DELIVERED else None
        correction = f"corrected to {each.correction}" if each.correction else None
        # Notes go before the text from the mail, which could otherwise pose as them.
        notes = [each.account, action, each.reason, correction]
        noted = "".join(f"({note}) " for note in notes if note)
        verdict = f"{each.verdict:6} {each.probability:.4f}"
        whose = f"{each.user or '(shared)'}  " if all_users else ""
        line = f"{when}  {whose}{each.id}  {verdict}  {noted}{each.sender}  {each.subject}"
        click.echo(printable(line))


@click.command("status")
@click.option("--json", "as_json", is_flag=True, help="One JSON object.")
@click.option("--report", type=PATH, help="Also write an HTML page with charts to this file.")
@click.option("--mail", is_flag=True, help="Print a short message instead, for `sendmail -t`.")
@click.option("--to", metavar="ADDRESS", help="With --mail. [default: your own login]")
@_all_users
@store_options
def status_command(
    as_json: bool, mail: bool, to: str | None, report: str | None, all_users: bool, **options: Any
) -> None:
    """Say how the filter is doing, and what to do about anything wrong.

    \b
    Example:
      spamnb status --report status.html
    """
    spamnb = open_filter(options)
    if (mail and (as_json or report or all_users)) or (to and not mail):
        raise click.UsageError(
            "--to needs --mail, which rules out --json, --report and --all-users"
        )
    if mail:
        click.echo(spamnb.digest(to), nl=False)
        return
    status = spamnb.status(all_users=all_users)
    if report:
        refuse_to_overwrite(report, [*spamnb.settings.spam, *spamnb.settings.ham])
        with open_private(report) as out:
            status.write_report(out)
    if as_json:
        click.echo(json.dumps(status.as_dict()))
        return
    if status.users:
        echo_table(PERSON_COLUMNS, status.users)
        click.echo()
    if status.weeks:
        echo_table(WEEK_COLUMNS, list(map(Week.cells, status.weeks)))
        click.echo("Ham is good mail. Missed and misfiled count only what you have corrected.\n")
    click.echo("\n".join(map(printable, status.overview())))
    if status.doubtful:
        click.echo("\nFiled away, and most likely to be good (see also `spamnb review`):")
    for each in status.doubtful[:_DOUBTFUL_SHOWN]:
        whose = f"  {each.user or '(shared)'}" if all_users else ""
        click.echo(
            printable(f"{whose}  {each.id}  {each.probability:.4f}  {each.sender}  {each.subject}")
        )
