"""The options for plain text and tables.

Their readers load only when they are asked for: `classify` and `train -` run for each message.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import click

from spamnb.cli.options import PATH, together
from spamnb.sources.folders import STDIN, require_paths
from spamnb.sources.pipeline import only_message

if TYPE_CHECKING:
    from spamnb.sources.table import Table
    from spamnb.text import Text

_encoding = click.option("--encoding", help="The charset of a text or table. [default: UTF-8]")
_text = click.option("--text", is_flag=True, help="Take each input as one plain text, not as mail.")
_table = together(
    click.option(
        "--table", type=PATH, multiple=True, help="A CSV, TSV or JSON Lines file of texts, or -."
    ),
    click.option("--text-column", metavar="COLUMN", help="Its name, or its number from 1."),
    click.option("--label-column", metavar="COLUMN", help="Likewise."),
)
_values = together(
    click.option("--spam-value", multiple=True, metavar="VALUE", help="A label that means spam."),
    click.option("--ham-value", multiple=True, metavar="VALUE", help="A label that means ham."),
)
label_options = together(
    click.option(
        "--label", type=click.Choice(("spam", "ham")), help="The class of a table with no labels."
    ),
    _values,
)
text_options = together(_text, _encoding)
table_options = together(_table, _values, _encoding)
text_and_table_options = together(_text, _table, _encoding)


class Input:
    """The options for texts and tables, taken out of a command's own.

    `others` is what can't go with a table.
    """

    def __init__(self, options: dict[str, Any], others: object = None) -> None:
        self.is_text, self._encoding = options.pop("text", False), options.pop("encoding", None)
        paths = options.pop("table", ())
        layout = {key: options.pop(key, None) for key in ("text_column", "label_column", "label")}
        layout |= {f"{key}s": options.pop(key, ()) for key in ("spam_value", "ham_value")}
        self.tables: list[Table] = []
        if paths:
            from spamnb.sources import table

            if others:
                raise click.UsageError(
                    "give either --table or other input, not both; a table's class is its --label"
                )
            require_paths(list(paths))
            self.tables = [table.Table(path, encoding=self._encoding, **layout) for path in paths]
        elif any(layout.values()) or (self._encoding and not self.is_text):
            raise click.UsageError(
                "columns and labels need --table, and --encoding needs that or --text"
            )

    def only(self, path: str) -> bytes | Text:
        return self._text(path) if self.is_text else only_message(path).data

    def texts(self, paths: Iterable[str]) -> Iterator[tuple[str, Text]]:
        """The path and text of each file, and of each file in a folder."""
        require_paths(paths := list(paths))
        for path in paths:
            files = [path]
            if path != STDIN and os.path.isdir(path):
                visible = (each for each in os.scandir(path) if not each.name.startswith("."))
                files = sorted(each.path for each in visible if each.is_file())
            yield from ((file, self._text(file)) for file in files)

    def _text(self, path: str) -> Text:
        from spamnb.sources.table import text_in

        return text_in(path, self._encoding)
