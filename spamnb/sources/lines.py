"""The lines of a text file or pipe, each as soon as it has arrived."""

import codecs
import io
from collections import deque
from itertools import islice

from spamnb.errors import MailboxError, SettingsError
from spamnb.mail.stream import Read

MAX_LINE_CHARS = 4 << 20
_READ_BYTES = 1 << 16
# Spreadsheets save an empty row as its delimiters.
_FILLER = " \t\n\r\f\v\xa0,;|"


class Lines:
    """The lines of a text file or pipe.

    Each line ends in "\\n". `waiting` are those that can be had without waiting for input.
    """

    def __init__(self, read: Read, encoding: str | None) -> None:
        try:
            b"x".decode(encoding or "utf-8", "ignore")
        except (LookupError, ValueError):
            raise SettingsError(f"unknown encoding {encoding!r}") from None
        self._encoding = encoding or "utf-8"
        decoder = codecs.getincrementaldecoder(self._encoding)()
        self._decode = io.IncrementalNewlineDecoder(decoder, translate=True).decode
        self._read, self._has_ended = read, False
        self._count, self._rest = 0, ""  # of whole lines, and what has followed them
        self.waiting: deque[str] = deque()

    def __iter__(self) -> "Lines":
        return self

    def __next__(self) -> str:
        while not self.waiting:
            if not self._read_more():
                raise StopIteration
        return self.waiting.popleft()

    def peek(self, least: int, most: int) -> list[str]:
        """The first lines that hold anything, without taking them. It waits for `least`."""
        found: list[str] = []
        looked_at = 0
        while True:
            # A deque reaches its newest lines quickly only from the end.
            fresh = list(islice(reversed(self.waiting), len(self.waiting) - looked_at))
            found += (line for line in reversed(fresh) if line.strip(_FILLER))
            looked_at = len(self.waiting)
            if len(found) >= least or not self._read_more():
                return found[:most]

    def _read_more(self) -> bool:
        if self._has_ended:
            return False
        data = self._read(_READ_BYTES)
        self._has_ended = not data
        try:
            text = self._rest + self._decode(data, self._has_ended)
        except UnicodeError as error:
            line = self._count + data[: getattr(error, "start", 0)].count(b"\n") + 1
            raise MailboxError(_not_in(self._encoding, line)) from None
        *whole, self._rest = (text if self._count else text.lstrip("\ufeff")).split("\n")
        # UTF-16 that holds only ASCII is valid UTF-8 too, with a NUL for every other character.
        if not self._count and text.count("\0") * 4 > len(text):
            raise MailboxError(_not_in(self._encoding, 1))
        if len(self._rest) > MAX_LINE_CHARS:
            raise MailboxError(f"line {self._count + 1} is over {MAX_LINE_CHARS} characters long")
        if self._has_ended and self._rest:
            whole.append(self._rest)
        self._count += len(whole)
        self.waiting.extend(f"{line}\n" for line in whole)
        return True


def _not_in(encoding: str, line: int) -> str:
    return (
        f"line {line} is not {encoding} text; "
        "name its charset with --encoding, such as cp1252 or utf-16"
    )
