"""Tables on the terminal, and files that reports may be written to."""

from collections.abc import Sequence
from pathlib import Path

import click

from spamnb.errors import SettingsError, printable
from spamnb.mail.message import parse


def echo_table(names: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    lines = [list(map(str, cells)) for cells in (names, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for cells in lines:
        click.echo(printable("  ".join(map(str.ljust, cells, widths)).rstrip()))


def refuse_to_overwrite(output: str, inputs: list[str]) -> None:
    target = Path(output).resolve()
    if not target.is_file() or output.startswith(("/dev/std", "/dev/fd/")):
        return
    with open(target, "rb") as file:
        head = file.read(4096)
    if head.startswith((b"<!doctype html>", b'{"source"')):  # an earlier report
        return
    is_input = any(target.is_relative_to(Path(path).resolve()) for path in inputs)
    if is_input or head.startswith((b"SQLite format", b"From ")) or parse(head).headers:
        raise SettingsError(f"{output}: holds mail or a store; write to another path")
