"""The mail server's own alias files: aliases(5), and Postfix's virtual(5)."""

import os
import re
from collections.abc import Sequence

from spamnb import log
from spamnb.errors import SettingsError, describe

# A name, a colon or white space, and its targets.
_ENTRY = re.compile(r'"?([^\s:"#][^\s:"]*+)"?(?:\s*+:|\s)(.*)')
_TARGET = re.compile(r'"[^"]*+"|[^\s,]++')


class Aliases:
    """The alias files, read again when one changes. If that fails, what was read before holds."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._paths = paths
        try:
            self._versions, self._table = self._look(), self._read()
        except OSError as error:
            raise SettingsError(f"aliases: {describe(error)}") from error

    def table(self) -> dict[str, list[str]]:
        """The targets of each name, address or @domain, all in lower case."""
        try:
            if (versions := self._look()) != self._versions:
                self._versions, self._table = versions, self._read()
        except OSError as error:
            if self._versions:
                log.to_stderr(f"aliases not read again: {describe(error)}")
            self._versions = []
        return self._table

    def _look(self) -> list[tuple[int, int]]:
        return [(each.st_mtime_ns, each.st_size) for each in map(os.stat, self._paths)]

    def _read(self) -> dict[str, list[str]]:
        table: dict[str, list[str]] = {}
        for path in self._paths:
            with open(path, encoding="utf-8-sig", errors="replace") as file:
                text = re.sub(r"(?m)^[ \t]*#.*", "", file.read().lower())
            for line in re.sub(r"\n\s*[ \t]", " ", text).splitlines():
                if entry := _ENTRY.match(line.strip()):
                    targets = [each.strip('"') for each in _TARGET.findall(entry[2])]
                    table.setdefault(entry[1], targets)
        return table
