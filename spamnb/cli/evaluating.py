"""`spamnb evaluate`."""

from contextlib import ExitStack
from pathlib import Path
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
from spamnb.errors import SettingsError, printable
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
    spamnb = open_filter(options)
    inputs = [*(spam + ham or spamnb.settings.spam + spamnb.settings.ham), *filter(None, [index])]
    for output in filter(None, (scores, report)):
        _refuse_to_overwrite(output, [*inputs, spamnb.settings.store])
    with ExitStack() as stack:
        # Opened first, so that a wrong path doesn't waste the run.
        scores_file = stack.enter_context(open_private(scores)) if scores else None
        report_file = stack.enter_context(open_private(report)) if report else None
        evaluation = spamnb.evaluate(spam, ham, index=index, feedback=feedback)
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


def _refuse_to_overwrite(output: str, inputs: list[str]) -> None:
    target = Path(output).resolve()
    if not target.is_file() or output.startswith("/dev/"):
        return
    with open(target, "rb") as file:
        head = file.read(100)
    is_input = any(target.is_relative_to(Path(path).resolve()) for path in inputs)
    is_earlier_output = head.startswith((b"<!doctype html>", b'{"source"'))
    if head.startswith((b"SQLite format", b"From ")) or (is_input and not is_earlier_output):
        raise SettingsError(f"{output}: holds mail or a store; write to another path")
