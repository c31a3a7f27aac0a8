"""`spamnb classify` and `tokens`."""

import sys
from typing import Any

import click

from spamnb.cli.options import PATH, open_filter, scoring_options, store_options, warn_of
from spamnb.cli.process import EXIT_ERROR, EXIT_STATUS
from spamnb.engine.classifier import Result
from spamnb.errors import MailboxError, printable
from spamnb.sources.folders import STDIN, Skipped
from spamnb.sources.pipeline import only_message


@click.command("classify")
@click.argument("paths", nargs=-1, type=PATH)
@store_options
@scoring_options
@click.option("--json", "as_json", is_flag=True, help="One JSON object a line.")
def classify_command(paths: tuple[str, ...], as_json: bool, **options: Any) -> int:
    """Print a verdict for each message in PATHS, or on stdin.

    One message exits 0 for spam, 1 for ham and 2 for unsure. Several exit 0. Errors exit 3.

    \b
    Example:
      spamnb classify --json ~/Maildir
    """
    line_for = Result.as_json if as_json else _describe
    count, status, failed = 0, 0, False
    for result in open_filter(options).classify_paths(paths or STDIN):
        if not isinstance(result, Skipped):
            count, status = count + 1, EXIT_STATUS[result.verdict]
            sys.stdout.write(line_for(result) + "\n")
            sys.stdout.flush()
        elif result.is_error:
            warn_of(result)
            failed = True
    if not count and not failed:
        raise MailboxError("no messages found")
    return EXIT_ERROR if failed else status if count == 1 else 0


@click.command("tokens")
@click.argument("path", default=STDIN, type=PATH)
@store_options
def tokens_command(path: str, **options: Any) -> None:
    """Print a message's features, one a line.

    \b
    Example:
      spamnb tokens message.eml
    """
    for token in open_filter(options).tokens(only_message(path).data):
        click.echo(token)


def _describe(result: Result) -> str:
    line = f"{result.verdict:6} {result.probability:.6f}"
    if result.source not in (None, STDIN):
        line += f" {result.source}"
    return printable(f"{line} ({result.reason})" if result.reason else line)
