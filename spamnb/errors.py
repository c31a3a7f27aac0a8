"""Errors that a user can act on. Front ends print them as one line, without a traceback."""

import re


class SpamnbError(Exception):
    """Base of every error that spamnb raises on purpose."""


class SettingsError(SpamnbError, ValueError):
    """An option, argument or configuration value is wrong."""


class MailboxError(SpamnbError):
    """A path given as mail is missing or can't be read."""


class StoreError(SpamnbError):
    """The store is damaged, foreign, locked or can't be read or written."""


class DamagedStoreError(StoreError):
    def __init__(self, path: str, finding: str) -> None:
        super().__init__(path, finding)
        self.path, self.finding = path, finding

    def __str__(self) -> str:
        return (
            f"{self.path}: the store is damaged ({self.finding}); "
            "put a backup in its place with `spamnb restore`"
        )


class StoreChangedError(StoreError):
    """What was just read can't be trusted, but reading again will do."""


def without_paths(text: str) -> str:
    """For text that travels with mail or to a client, who shouldn't learn where files lie."""
    return re.sub(r"""(?: at| in)?(?:^|[ '"(])/.*?(?=: |$)""", "", text).lstrip(": ")


def printable(text: str) -> str:
    """One line of text that can't steer a terminal or break out of a header or log line."""
    return text if text.isprintable() else "".join(c if c.isprintable() else "?" for c in text)


def describe(error: BaseException) -> str:
    """The error as one line for a person."""
    if isinstance(error, OSError) and error.strerror:
        return printable(
            f"{error.filename}: {error.strerror}" if error.filename else error.strerror
        )
    if isinstance(error, MemoryError):
        return "out of memory"
    if isinstance(error, KeyboardInterrupt):
        return "interrupted"
    if isinstance(error, SpamnbError):
        return printable(str(error))
    return printable(f"{type(error).__name__}: {error}")
