"""Reading the messages in a file, recognising its format by its content."""

import os
import re
import time
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from io import BytesIO
from typing import NamedTuple

from spamnb.errors import describe
from spamnb.lazy import lazy
from spamnb.mail.content import EMPTY, TABLE, refusal
from spamnb.mail.message import Message, parse
from spamnb.mail.stream import CHUNK_BYTES, Read, read_message, read_stdin, remaining_chunks
from spamnb.sources.compressed import MAGICS, decompressed
from spamnb.sources.flags import Flags, apple_flags, header_flags, maildir_entry, maildir_keywords
from spamnb.sources.folders import STDIN, Folder, Postponed, Skipped, mh_unseen

VANISHED = "moved or deleted meanwhile"
_SNIFFED_BYTES = 80
_TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson")
_EMLX_LENGTH = re.compile(rb"(\d{1,10}) *\r?\n")
_FOLDER_STATE = b"Subject: DON'T DELETE THIS MESSAGE -- FOLDER INTERNAL DATA"


class MailFile(NamedTuple):
    """A file to read. One from a Maildir or MH folder holds a single message, whatever it says."""

    path: str
    is_single: bool = False
    flags: Flags = Flags()
    in_folder: bool = False


class _Stored(NamedTuple):
    source: str
    data: bytes
    arrived: float
    placed: float | None
    outer_flags: Flags | None = Flags()
    offset: int | None = None
    is_last: bool = True


class Mail(_Stored):
    """One message. It came to where it lies no later than `placed`, where that is known.

    `outer_flags` is None where flags are kept in headers. `offset` is its place in an mbox.
    """

    @lazy
    def message(self) -> Message:
        return parse(self.data)

    @lazy
    def flags(self) -> Flags:
        return header_flags(self.message) if self.outer_flags is None else self.outer_flags

    def with_data(self, data: bytes) -> "Mail":
        return self._replace(data=data, outer_flags=self.flags)


def files_in(
    folder: Folder, names: Iterable[str] | None = None, one_per_file: bool = False
) -> Iterator[MailFile]:
    unseen = mh_unseen(folder.path) if folder.kind == "mh" else None
    keywords = maildir_keywords(folder.path) if folder.kind == "maildir" else {}
    prefix = os.path.join(folder.path, "")
    for name in folder.names if names is None else names:
        flags = Flags()
        if folder.kind == "maildir":
            flags = maildir_entry(name, keywords)[1]
        elif unseen is not None:
            flags = Flags(read=not any(int(name) in span for span in unseen))
        yield MailFile(
            prefix + name, one_per_file or folder.kind != "files", flags, bool(folder.path)
        )


def read_file(file: MailFile, offset: int = 0) -> Iterator[Mail | Skipped]:
    """The file's messages, from `offset` on in an mbox. A failure is yielded, not raised."""
    try:
        if file.path == STDIN:
            yield from _read_messages(read_stdin, file, time.time(), time.time(), 0)
            return
        with open(file.path, "rb", buffering=0) as stream:
            if offset:
                stream.seek(offset)
            status = os.fstat(stream.fileno())
            yield from _read_messages(stream.read, file, status.st_mtime, status.st_ctime, offset)
    except OSError as error:
        if isinstance(error, FileNotFoundError) and not os.path.islink(file.path):
            yield Postponed(file.path, VANISHED, is_error=not file.in_folder)
        else:
            yield Skipped(file.path, error.strerror or str(error), is_error=True)
    except Exception as error:
        yield Skipped(file.path, describe(error), is_error=True)


def _read_messages(
    read: Read, file: MailFile, modified: float, changed: float, offset: int
) -> Iterator[Mail | Skipped]:
    head, ended = _sniff(read)
    if head.startswith(MAGICS):
        read = decompressed(head, BytesIO().read if ended else read)
        head, ended = _sniff(read)
    if ended:  # a terminal would wait for a second end of input
        read = BytesIO().read
    opening = head[:1024].removeprefix(BOM_UTF8).lstrip(b"\r\n")
    if opening.startswith(b"From ") and not file.is_single:
        yield from _mbox_messages(read, head, file, modified, offset)
        return
    data, flags = read_message(read, head), file.flags
    if file.path == STDIN:
        for _ in remaining_chunks(read, data):
            pass  # whoever pipes a message in counts an unread end as a failure
    if (length := _EMLX_LENGTH.match(data)) and (file.path.endswith(".emlx") or b"<plist" in data):
        end = length.end() + int(length[1])
        data, flags = data[length.end() : end], apple_flags(data[end:])
    is_table = file.path.lower().endswith(_TABLE_SUFFIXES) and not file.is_single
    if refused := TABLE if is_table else refusal(data):
        # Any folder may hold stray files, but a Maildir or MH folder holds only mail.
        is_stray = file.in_folder and not file.is_single and not refused.is_mailbox
        yield Skipped(file.path, refused.reason, is_error=refused is not EMPTY and not is_stray)
        return
    is_in_headers = file.is_single and file.in_folder and flags.read is None
    yield Mail(file.path, data, modified, changed, None if is_in_headers else flags)


def _mbox_messages(
    read: Read, head: bytes, file: MailFile, modified: float, offset: int
) -> Iterator[Mail]:
    # Loaded here because one message needn't pay for compiling its patterns.
    from spamnb.sources.mbox import envelope_time, read_mbox

    if b"\n" not in head and head.count(b"\r") > 1:  # as old Mac programs end lines
        messages = read_mbox(lambda size: _cr_to_lf(read(size)), _cr_to_lf(head), offset)
    else:
        messages = read_mbox(read, head, offset)
    for number, (data, start, is_last) in enumerate(messages, 1):
        is_alone = number == 1 and is_last
        flags = None
        if is_alone and file.path == STDIN:
            flags = Flags()  # a message piped in is meant, however a client flagged it
        elif number == 1 and _FOLDER_STATE in data[:2048]:
            flags = Flags(deleted=True)
        source = file.path if is_alone else f"{file.path}:{number}"
        yield Mail(source, data, envelope_time(data) or modified, None, flags, start, is_last)


def _cr_to_lf(data: bytes) -> bytes:
    return data.replace(b"\r", b"\n")


def _sniff(read: Read) -> tuple[bytes, bool]:
    head = b""
    while len(head) < _SNIFFED_BYTES:
        if not (chunk := read(CHUNK_BYTES)):
            return head, True
        head += chunk
    return head, False
