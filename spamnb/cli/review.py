"""`spamnb review`."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import click

from spamnb.cli.options import open_filter, store_options
from spamnb.errors import MailboxError, printable
from spamnb.jobs.review.questions import Question

_LABELS = {"s": "spam", "g": "ham", "k": None, " ": None}
_KEYS = "[s]pam  [g]ood  s[k]ip  [u]ndo  [q]uit"

# Each question that has been put, with its label, or with None if it was skipped.
_Answers = list[tuple[Question, str | None]]


@click.command("review")
@click.option(
    "--count", default=10, show_default=True, type=click.IntRange(1), help="Answers to ask for."
)
@store_options
def review_command(count: int, **options: Any) -> None:
    """Ask about the few messages whose answer would teach most. Outside a terminal, list them.

    \b
    Example:
      spamnb review
    """
    spamnb = open_filter(options)
    questions = spamnb.review()
    if not (sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()):
        for question in islice(questions, count):
            _show(question, f"id {question.id}")
        return
    answers: _Answers = []
    try:
        with suppress(KeyboardInterrupt, EOFError):  # those end it as q does
            _ask(questions, count, answers)
    finally:
        labelled = [(question, label) for question, label in answers if label]
        errors = spamnb.answer(labelled)
    spam = sum(label == "spam" for _, label in labelled)
    if labelled:
        click.echo(f"\nLearnt {spam} as spam and {len(labelled) - spam} as good.")
    if errors:
        raise MailboxError(f"not everything could be moved: {'; '.join(errors)}")


def _ask(questions: Iterator[Question], count: int, answers: _Answers) -> None:
    """Ask the questions. Nothing is acted on until the end, so undoing leaves no trace."""
    pending: list[Question] = []  # a stack, with the next to ask on top
    while True:
        given = sum(label is not None for _, label in answers)
        if not pending and given < count:
            pending += islice(questions, 1)
        question = pending[-1] if pending else None
        if question:
            _show(question, f"{given + 1} of {count}")
            click.echo(_KEYS)
        elif answers:
            click.echo("\nThat's all.  [u]ndo, or [q]uit to save")
        else:
            click.echo("Nothing needs an answer.")
            return
        keys = {"q", *_LABELS} if question else {"q", "\r", "\n"}
        if answers:
            keys.add("u")
        while (key := click.getchar().lower()) not in keys:
            pass
        if key == "u":
            undone, _ = answers.pop()
            pending.append(undone)
        elif key in _LABELS:
            answers.append((pending.pop(), _LABELS[key]))
        else:
            return


def _show(question: Question, title: str) -> None:
    lines = [
        f"{title}: {question.why} ({question.folder})",
        f"  From     {question.sender}",
        f"  Subject  {question.subject}",
        f"  Opens    {question.opening}",
        f"  Reason   {question.reason}",
    ]
    click.echo("\n" + "\n".join(map(printable, lines)))
