"""Changing settings in the configuration file, and nothing else in it."""

import os
from collections.abc import Mapping, MutableMapping
from typing import Any

import tomlkit
from tomlkit.items import Array, InlineTable

from spamnb.private import make_folders, open_private
from spamnb.store.locks import match_access


class ConfigFile:
    """A configuration file to edit.

    One that isn't there yet starts as a copy of `model`, which it would otherwise hide.
    """

    def __init__(self, path: str, model: str | None = None) -> None:
        self.path, text = path, ""
        if source := path if os.path.exists(path) else model:
            with open(source, encoding="utf-8-sig") as file:
                text = file.read()
        self._document = tomlkit.parse(text)

    def get(self, key: str) -> Any:
        return _plain(self._document).get(key)

    def set(self, **values: Any) -> None:
        _update(self._document, values)

    def account(self, user: str, host: str | None = None) -> dict[str, Any]:
        """An account's settings as they are written, if it has any."""
        table = self._table(user, host)
        return _plain(table) if table else {}

    def set_account(self, values: Mapping[str, Any]) -> None:
        if table := self._table(values["user"], values["host"]):
            _update(table, values)
            return
        written = self._document.get("imap")
        is_inline = isinstance(written, Array | InlineTable)
        added = tomlkit.inline_table() if is_inline else tomlkit.table()
        _update(added, values)
        if isinstance(written, list):
            written.append(added)
        else:  # a lone table becomes the first of several
            tables = tomlkit.array() if is_inline else tomlkit.aot()
            tables.extend([*self._tables(), added])
            self._document["imap"] = tables

    def first_user(self) -> str | None:
        return next((table.get("user") for table in self._tables()), None)

    def save(self) -> None:
        make_folders(os.path.dirname(self.path))
        before = os.stat(self.path) if os.path.exists(self.path) else None
        with open_private(self.path) as file:
            file.write(tomlkit.dumps(self._document))
        if before:
            match_access(os.path.realpath(self.path), before)

    def _table(self, user: str, host: str | None) -> Any:
        for table in self._tables():
            if table.get("user") == user and (host is None or table.get("host") == host):
                return table
        return None

    def _tables(self) -> list[Any]:
        tables = self._document.get("imap", [])
        return tables if isinstance(tables, list) else [tables]


def _plain(table: Any) -> dict[str, Any]:
    """A table's values, under their keys' usual spelling."""
    return {key.replace("-", "_"): value for key, value in table.unwrap().items()}


def _update(table: MutableMapping[str, Any], values: Mapping[str, Any]) -> None:
    """Put these values in a table.

    None takes a key out. A value that hasn't changed keeps its form and its comment.
    """
    for key, value in values.items():
        written = key.replace("_", "-") if key.replace("_", "-") in table else key
        if value is None:
            table.pop(written, None)
        elif table.get(written) != value:
            table[written] = value
