"""`spamnb classify` and `tokens`."""

import sys
from collections.abc import Iterator
from typing import Any

import click

from spamnb.cli.options import PATH, open_filter, scoring_options, store_options, warn_of
from spamnb.cli.process import EXIT_ERROR, EXIT_STATUS
from spamnb.cli.texts import Input, text_and_table_options, text_options
from spamnb.engine.classifier import Result
from spamnb.errors import MailboxError, printable
from spamnb.filter import Filter
from spamnb.sources.folders import STDIN, Skipped


@click.command("classify")
@click.argument("paths", nargs=-1, type=PATH)
@text_and_table_options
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
    given = Input(options, paths)
    for result in _results(open_filter(options), given, paths or (STDIN,)):
        if not isinstance(result, Skipped):
            count, status = count + 1, EXIT_STATUS[result.verdict]
            sys.stdout.write(line_for(result) + "\n")
            sys.stdout.flush()
        elif result.is_error:
            warn_of(result)
            failed = True
    if given.tables:
        return 0
    if not count and not failed:
        raise MailboxError("no messages found")
    if failed:
        return EXIT_ERROR
    return status if count == 1 else 0


@click.command("tokens")
@click.argument("path", default=STDIN, type=PATH)
@text_options
@store_options
def tokens_command(path: str, **options: Any) -> None:
    """Print a message's features, one a line.

    \b
    Example:
      spamnb tokens message.eml
    """
    message = Input(options).only(path)
    for token in open_filter(options).tokens(message):
        click.echo(token)


def _results(spamnb: Filter, given: Input, paths: tuple[str, ...]) -> Iterator[Result | Skipped]:
    if given.tables:
        return (result for table in given.tables for result in spamnb.classify_table(table))
    if given.is_text:
        return (spamnb.classify(text)._replace(source=path) for path, text in given.texts(paths))
    return spamnb.classify_paths(paths)


def _describe(result: Result) -> str:
    line = f"{result.verdict:6} {result.probability:.6f}"
    if result.source not in (None, STDIN):
        line += f" {result.source}"
    return printable(f"{line} ({result.reason})" if result.reason else line)
