"""`spamnb evaluate`."""

from contextlib import ExitStack
from typing import Any

import click

from spamnb.cli.options import (
    PATH,
    folder_options,
    open_filter,
    scoring_options,
    store_options,
    warn_of,
)
from spamnb.cli.outputs import echo_table, refuse_to_overwrite
from spamnb.cli.texts import Input, table_options
from spamnb.errors import printable
from spamnb.jobs.evaluate.strictness import STRICTNESS_COLUMNS
from spamnb.private import open_private
from spamnb.settings import FEEDBACKS


@click.command("evaluate")
@folder_options
@click.option("--index", type=PATH, help="Lines of `spam PATH` or `ham PATH`, relative to it.")
@click.option(
    "--feedback",
    type=click.Choice(FEEDBACKS),
    default="all",
    show_default=True,
    help="Learn every message, or only those that were wrong or unsure.",
)
@click.option("--scores", type=PATH, help="Write a JSON line for each message to this file.")
@click.option("--report", type=PATH, help="Write an HTML page with charts to this file.")
@table_options
@store_options
@scoring_options
def evaluate_command(
    spam: tuple[str, ...],
    ham: tuple[str, ...],
    index: str | None,
    feedback: str,
    scores: str | None,
    report: str | None,
    **options: Any,
) -> None:
    """Measure how well spamnb would do on your mail. Your store is left alone.

    \b
    Example:
      spamnb evaluate --spam ~/Maildir/.Junk --ham ~/Maildir --report report.html
    """
    tables = Input(options, spam or ham or index).tables
    if len(tables) > 1:
        raise click.UsageError(
            "evaluate takes only one --table, whose rows are in order of arrival"
        )
    table, spamnb = tables[0] if tables else None, open_filter(options)
    folders = spam + ham or spamnb.settings.spam + spamnb.settings.ham
    inputs = [*folders, *(str(each.path) for each in tables), spamnb.settings.store]
    if index:
        inputs.append(index)
    for output in filter(None, (scores, report)):
        refuse_to_overwrite(output, inputs)
    with ExitStack() as stack:
        # Opened first, so that a wrong path doesn't waste the run.
        scores_file = stack.enter_context(open_private(scores)) if scores else None
        report_file = stack.enter_context(open_private(report)) if report else None
        evaluation = spamnb.evaluate(spam, ham, index=index, table=table, feedback=feedback)
        if scores_file:
            evaluation.write_scores(scores_file)
        if report_file:
            evaluation.write_report(report_file)
    for skipped in evaluation.skipped:
        if skipped.is_error:
            warn_of(skipped)
    click.echo("\n".join([*evaluation.conclusion(), ""]))
    if rows := evaluation.strictness:
        echo_table(STRICTNESS_COLUMNS, [row.cells() for row in rows])
        click.echo()
    click.echo("The whole run, from an empty store:")
    for name, text in evaluation.summary():
        click.echo(f"  {name:13} {text}")
    if mistakes := evaluation.worst_mistakes(5):
        click.echo("\nWorst mistakes (check these labels):")
    for each in mistakes:
        said = f"{each.label:4} called {each.result.verdict:6} {each.result.probability:.4f}"
        click.echo(printable(f"  {said} {each.sender}  {each.subject}"))
        click.echo(printable(f"       {each.result.source}"))
