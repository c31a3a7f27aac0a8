"""Reading a gzipped mailbox whose first bytes have already been taken from the stream."""

import gzip
import zlib

from spamnb.mail.stream import Read


class GzippedStream:
    def __init__(self, head: bytes, rest: Read) -> None:
        self._file = gzip.GzipFile(fileobj=_Rejoined(head, rest), mode="rb")

    def read(self, size: int, /) -> bytes:
        try:
            # read1, so that all before a damaged spot is delivered before the error.
            return self._file.read1(size)
        except (zlib.error, EOFError) as error:
            raise OSError(f"damaged gzip data: {error}") from error


class _Rejoined:
    def __init__(self, head: bytes, rest: Read) -> None:
        self._head, self._rest = head, rest

    def read(self, size: int, /) -> bytes:
        taken, self._head = self._head[:size], self._head[size:]
        return taken or self._rest(size)

    def seek(self, offset: int, /) -> int:
        raise OSError("a gzipped mailbox is read once, in order")
