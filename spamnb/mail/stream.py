"""Reading one message from a stream, within the size limit."""

import os
import sys
from collections.abc import Callable, Iterator
from io import BytesIO

from spamnb import limits

CHUNK_BYTES = 64 << 10
# Reads up to so many bytes, returning as soon as it has any; nothing means the end.
Read = Callable[[int], bytes]


def read_stdin(size: int) -> bytes:
    if sys.stdin is None:
        raise OSError("standard input is closed")
    # A buffered read would take a pause on a non-blocking pipe for the end of the message.
    while True:
        try:
            return os.read(sys.stdin.fileno(), size)
        except BlockingIOError:
            import select

            select.select([sys.stdin], [], [])


def read_message(read: Read, head: bytes = b"") -> bytes:
    """`head` and more from the stream, up to the size limit, without holding two copies."""
    gathered = BytesIO()
    gathered.write(head)
    while (wanted := limits.MESSAGE_BYTES - gathered.tell()) > 0:
        if not gathered.write(read(min(wanted, CHUNK_BYTES))):
            break
    return gathered.getvalue()


def remaining_chunks(read: Read, message: bytes) -> Iterator[bytes]:
    """What follows a message that `read_message` cut short."""
    while len(message) >= limits.MESSAGE_BYTES and (chunk := read(CHUNK_BYTES)):
        yield chunk
