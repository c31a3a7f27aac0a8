"""Reading compressed mail whose first bytes have already been taken from the stream."""

import io
import sys
from collections.abc import Iterator
from typing import Any

from spamnb.mail.stream import Read

_DOVECOT_LZ4 = b"Dovecot-LZ4\x0d\x2a\x9b\xc5"
# The most that Dovecot itself accepts.
_LZ4_CHUNK_BYTES = 1 << 20
_KINDS = {
    b"\x1f\x8b\x08": "gzip",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"\xfd7zXZ\0": "xz",
    _DOVECOT_LZ4: "lz4",
    **{b"BZh%d1AY&SY" % level: "bzip2" for level in range(1, 10)},
}
MAGICS = tuple(_KINDS)


def decompressed(head: bytes, rest: Read) -> Read:
    """A reader of what the stream holds. `head` starts with one of `MAGICS`."""
    kind = next(kind for magic, kind in _KINDS.items() if head.startswith(magic))
    read = _opened(kind, io.BufferedReader(_Rejoined(head, rest)))

    def read_checked(size: int) -> bytes:
        try:
            return read(size)
        except MemoryError:
            raise
        except Exception as error:  # each library has classes of its own
            raise OSError(f"damaged {kind} data: {error}") from error

    return read_checked


def _opened(kind: str, stream: io.BufferedReader) -> Read:
    """A decompressing reader. With read1, all before a damaged spot comes before the error."""
    if kind == "gzip":
        import gzip

        return gzip.GzipFile(fileobj=stream, mode="rb").read1
    if kind == "bzip2":
        import bz2

        return bz2.BZ2File(stream).read1
    if kind == "xz":
        import lzma

        return lzma.LZMAFile(stream).read1
    if kind == "lz4":
        chunks = filter(None, _lz4_chunks(stream))
        return io.BufferedReader(_Rejoined(b"", lambda _: next(chunks, b""))).read1
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    return zstd.ZstdFile(stream).read1


def _lz4_chunks(stream: io.BufferedReader) -> Iterator[bytes]:
    """Decompress Dovecot's own LZ4 framing.

    It has the largest chunk's size, then blocks that each follow their own size.
    """
    from lz4.block import decompress

    largest = int.from_bytes(stream.read(len(_DOVECOT_LZ4) + 4)[-4:])
    while size := int.from_bytes(stream.read(4)):
        if max(size, largest) > _LZ4_CHUNK_BYTES or len(block := stream.read(size)) < size:
            raise ValueError("a chunk is too large or cut short")
        yield decompress(block, largest)


class _Rejoined(io.RawIOBase):
    def __init__(self, head: bytes, rest: Read) -> None:
        self._held, self._rest = head, rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any, /) -> int:
        data = self._held or self._rest(len(buffer))
        size = min(len(data), len(buffer))
        buffer[:size], self._held = data[:size], data[size:]
        return size
