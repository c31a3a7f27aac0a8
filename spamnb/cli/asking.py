"""Questions that an option can answer instead."""

import sys
from typing import Any

import click


class Asker:
    """Asks setup's questions.

    With --yes it takes each suggestion, and where there is none, names the option to give.
    """

    def __init__(self, answers: dict[str, Any]) -> None:
        self.answers, self.is_scripted = answers, answers["yes"]
        if not self.is_scripted and not (sys.stdin and sys.stdin.isatty()):
            raise click.UsageError("setup asks questions in a terminal; in a script, give --yes")

    def text(self, option: str, question: str, suggestion: str | None = None) -> str:
        if given := self.answers.get(option):
            return str(given)
        if not self.is_scripted:
            return str(click.prompt(question, default=suggestion or None)).strip()
        if not suggestion:
            raise click.UsageError(f"give --{option.replace('_', '-')}")
        return suggestion

    def agrees(self, option: str, question: str, suggestion: bool) -> bool:
        if (given := self.answers.get(option)) is not None:
            return bool(given)
        return self.confirms(question, suggestion)

    def confirms(self, question: str, suggestion: bool) -> bool:
        """Ask a question that no option answers."""
        return suggestion if self.is_scripted else click.confirm(question, default=suggestion)
