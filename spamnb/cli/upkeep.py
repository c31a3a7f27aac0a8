"""`spamnb stats`, `check`, `backup`, `restore`, `export`, `import` and `prune`."""

import json
import os
import re
import stat
from contextlib import suppress
from typing import Any

import click

from spamnb.cli.options import PATH, open_filter, store_options
from spamnb.errors import StoreError, printable
from spamnb.units import DAY_SECONDS

_SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "d": DAY_SECONDS, "w": 7 * DAY_SECONDS}


def _seconds(_context: click.Context, _option: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    if not (found := re.fullmatch(r"(\d+\.?\d*|\.\d+)([smhdw]?)", text)):
        raise click.BadParameter("give a number and a unit (s, m, h, d or w), such as 36h")
    number, unit = found.groups()
    return float(number) * _SECONDS_IN[unit or "d"]


@click.command("stats")
@store_options
@click.option("--json", "as_json", is_flag=True, help="One JSON object.")
def stats_command(as_json: bool, **options: Any) -> None:
    """Show the paths in use, the counts and the most telling words.

    \b
    Example:
      spamnb stats --json
    """
    stats = open_filter(options).stats()
    if as_json:
        click.echo(json.dumps(stats))
        return
    share = stats["spam_share"]
    lines = {
        "store": stats["db"],
        "users": stats["users"],
        "config": stats["config"],
        "size": f"{stats['bytes'] / 1e6:.1f} MB",
        "spam": f"{stats['spam']}" + ("" if share is None else f" ({share:.0%})"),
        "ham": str(stats["ham"]),
        "words": str(stats["words"]),
        "last training": stats["last_training"],
        "spam words": " ".join(each["word"] for each in stats["spam_words"]),
        "ham words": " ".join(each["word"] for each in stats["ham_words"]),
    }
    if shared := stats.get("shared"):
        lines["shared store"] = f"{shared['db']}: {shared['spam']} spam, {shared['ham']} ham"
    for name, text in lines.items():
        click.echo(printable(f"{name:14} {text or 'none'}"))


@click.command("check")
@store_options
@click.option("--repair", is_flag=True, help="Derive the counts from the ledger again.")
@click.option(
    "--max-age",
    metavar="AGE",
    callback=_seconds,
    help="Fail if the last training is older, such as 36h or 2d. A bare number is days.",
)
def check_command(repair: bool, max_age: float | None, **options: Any) -> None:
    """Verify the store, and the personal ones. Exits 0 if all are sound, and 3 if not.

    \b
    Example:
      spamnb check --max-age 2d
    """
    if faults := open_filter(options).check(repair=repair, max_age=max_age):
        raise StoreError("; ".join(faults))
    click.echo("ok")


@click.command("backup")
@click.argument("path", type=PATH)
@store_options
def backup_command(path: str, **options: Any) -> None:
    """Copy the store to PATH, and the personal ones into PATH.users, even during training.

    \b
    Example:
      spamnb backup ~/spamnb-backup.db
    """
    open_filter(options).backup(path)


@click.command("restore")
@click.argument("path", type=PATH)
@store_options
def restore_command(path: str, **options: Any) -> None:
    """Put the backup at PATH in the store's place. Deliveries and the server can keep running.

    \b
    Example:
      spamnb restore ~/spamnb-backup.db
    """
    open_filter(options).restore(path)


@click.command("export")
@store_options
def export_command(**options: Any) -> None:
    """Write the whole model to stdout, as text.

    \b
    Example:
      spamnb export > model.txt
    """
    with open(1, "w", encoding="utf-8", closefd=False) as out:
        status = os.fstat(1)
        # The shell made this file, and it is about to hold mail's words.
        if stat.S_ISREG(status.st_mode) and not status.st_size:
            with suppress(OSError):
                os.fchmod(1, 0o600)
        open_filter(options).export(out)


@click.command("import")
@store_options
@click.option("--replace", is_flag=True, help="Overwrite a store that already holds a model.")
def import_command(replace: bool, **options: Any) -> None:
    """Read a model that `export` wrote from stdin.

    \b
    Example:
      spamnb import < model.txt
    """
    with open(0, encoding="utf-8", errors="surrogateescape", closefd=False) as source:
        open_filter(options).import_(source, replace=replace)


@click.command("prune")
@store_options
@click.option("--days", type=float, help="Drop messages that arrived longer ago.")
@click.option("--keep", type=int, help="Keep only so many of each class.")
@click.option("--floor", type=int, help="Never leave a class with fewer. [default: 200]")
@click.option("--dry-run", is_flag=True, help="Only say what would go.")
def prune_command(
    days: float | None, keep: int | None, floor: int | None, dry_run: bool, **options: Any
) -> None:
    """Drop the oldest messages, and give the space back.

    \b
    Example:
      spamnb prune --days 730
    """
    dropped = open_filter(options).prune(days, keep, floor, dry_run=dry_run)
    click.echo(
        f"{'would prune' if dry_run else 'pruned'} {dropped['spam']} spam, {dropped['ham']} ham"
    )
