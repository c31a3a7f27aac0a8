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
from spamnb.errors import printable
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
    with ExitStack() as stack:
        # Opened first, so that a wrong path doesn't waste the run.
        scores_file = stack.enter_context(open_private(scores)) if scores else None
        report_file = stack.enter_context(open_private(report)) if report else None
        evaluation = open_filter(options).evaluate(spam, ham, index=index, feedback=feedback)
        if scores_file:
            evaluation.write_scores(scores_file)
        if report_file:
            evaluation.write_report(report_file)
    for skipped in evaluation.skipped:
        if skipped.is_error:
            warn_of(skipped)
    for name, text in evaluation.summary():
        click.echo(f"{name:19} {text}")
    if mistakes := evaluation.worst_mistakes(5):
        click.echo("\nWorst mistakes (check these labels):")
    for each in mistakes:
        verdict, probability, source = (
            each.result.verdict,
            each.result.probability,
            each.result.source,
        )
        click.echo(printable(f"  {each.label:4} called {verdict:6} {probability:.4f} {source}"))
