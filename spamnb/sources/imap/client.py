"""IMAPClient with a deadline on each command, and lenient where real servers break its parsers."""

import imaplib
import re
import socket
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import date
from threading import Timer
from typing import Any, NamedTuple

from imapclient import IMAPClient, imap_utf7
from imapclient.datetime_util import format_criteria_date
from imapclient.imap4 import IMAP4WithTimeout
from imapclient.response_parser import parse_response

# The server said no, or the connection failed.
Refused, Dropped = imaplib.IMAP4.error, imaplib.IMAP4.abort

# For a whole reply, since a timeout on each read never catches a server that trickles.
COMMAND_SECONDS = 60
_IDLE_POLL_SECONDS = 0.2
_LIST_LINE = re.compile(
    rb'\(([^)]*)\) (?:NIL|"\\?(.)") (?:"((?:[^"\\]|\\.)*)"|([!-~\x80-\xff]+))\s*'
)
_UID, _FLAGS = re.compile(rb"[( ]UID (\d+)", re.I), re.compile(rb"[( ]FLAGS \(([^)]*)\)", re.I)


class Folder(NamedTuple):
    """A folder on the server. `uses` are its attributes, such as \\junk, in lower case."""

    name: str
    uses: set[str]
    delimiter: str


class _Protocol(IMAP4WithTimeout):  # type: ignore[misc]
    """The imaplib connection under a `Client`.

    `was_bad` says whether the last command got BAD, which imaplib raises just as it does NO.
    """

    was_bad = False

    def __init__(self, host: str, port: int, context: ssl.SSLContext | None) -> None:
        self._context = context
        super().__init__(host, port, COMMAND_SECONDS)

    def _create_socket(self, timeout: float | None = None) -> socket.socket:
        plain = socket.create_connection((self.host, self.port), COMMAND_SECONDS)
        return (
            self._context.wrap_socket(plain, server_hostname=self.host) if self._context else plain
        )

    def _connect(self) -> None:
        with self.in_time():
            super()._connect()

    def _command(self, name: str, *args: Any) -> Any:
        with self.in_time():
            return super()._command(name, *args)

    def _get_tagged_response(self, *args: Any, **options: Any) -> Any:
        with self.in_time():
            status, data = super()._get_tagged_response(*args, **options)
        self.was_bad = status == "BAD"
        return status, data

    @contextmanager
    def in_time(self) -> Iterator[None]:
        def hang_up() -> None:
            with suppress(OSError):
                socket.socket.shutdown(self.sock, socket.SHUT_RDWR)

        timer, started = Timer(COMMAND_SECONDS, hang_up), time.monotonic()
        timer.daemon = True
        timer.start()
        try:
            yield
        except Exception:
            if time.monotonic() - started >= COMMAND_SECONDS:
                raise Dropped(f"no whole answer within {COMMAND_SECONDS} s") from None
            raise
        finally:
            timer.cancel()


class Client(IMAPClient):  # type: ignore[misc]
    def __init__(self, host: str, port: int, context: ssl.SSLContext | None) -> None:
        self._spellings: dict[str, bytes] = {}
        self.open_folder: str | None = None
        super().__init__(
            host, port, ssl=bool(context), ssl_context=context, timeout=COMMAND_SECONDS
        )
        # It otherwise hands every line to `logging`, tokens and mail included.
        self._imap.debug = 0
        self.normalise_times = False

    @property
    def was_bad(self) -> bool:
        return bool(self._imap.was_bad)

    def folders(self) -> list[Folder]:
        """List the account's folders. A line that can't be understood is passed over."""
        found = []
        for line in self._command_and_check("list", '""', '"*"'):
            if isinstance(line, tuple):  # the name came as a literal
                line = re.sub(rb"\{\d+\}$", b"", line[0]) + _quoted(line[1])
            if parts := _LIST_LINE.fullmatch(line or b""):
                spelling = parts[4] or re.sub(rb"\\(.)", rb"\1", parts[3])
                self._spellings[name := _decoded(spelling)] = spelling
                uses = set(parts[1].decode("latin-1").lower().split())
                found.append(Folder(name, uses, (parts[2] or b"/").decode("latin-1")))
        return found

    def spelling(self, folder: str) -> bytes:
        """A folder's name as the server wrote it, since not all keep to IMAP's encoding."""
        return self._spellings.get(folder) or imap_utf7.encode(folder)

    def prefixes(self) -> tuple[list[str], list[str]]:
        """The prefixes of the person's own folders, and those of other people's and public ones."""
        kinds: list[list[str]] = []
        if self.has_capability("NAMESPACE"):
            with self._optional():
                for kind in parse_response(self._command_and_check("namespace")):
                    kinds.append([_decoded(each[0]) for each in kind or ()])
        return kinds[0] if kinds else [], [prefix for kind in kinds[1:] for prefix in kind]

    def introduce(self, name: str, version: str) -> None:
        """Tell the server who this client is. Some open no folder until then."""
        if self.has_capability("ID"):
            with self._optional():
                self.id_({"name": name, "version": version})

    def counts(self, folder: str, items: list[str]) -> list[int]:
        """STATUS's values, or none unless the server gives them all."""
        asked = f"({' '.join(items)})"
        lines = self._command_and_check("status", self._normalise_folder(folder), asked)
        said = b"".join(each for each in lines if isinstance(each, bytes)).rpartition(b"(")[2]
        values = dict(re.findall(r"(\w+) (\d+)", said.decode("latin-1").upper()))
        return [int(values[item]) for item in items] if values.keys() >= set(items) else []

    def flags(self, uids: str) -> dict[int, bytes]:
        """The flags of each UID in a set such as "7:*".

        SEARCH would put all the UIDs on one line, which has a limit.
        """
        self._imap.untagged_responses.pop("FETCH", None)
        found = {}
        for line in self._command_and_check("fetch", uids, "(FLAGS)", uid=True):
            if isinstance(line, bytes) and (uid := _UID.search(line)):
                if flags := _FLAGS.search(line):
                    found[int(uid[1])] = flags[1]
        return found

    def uid_at(self, position: int) -> int:
        lines = self._command_and_check("fetch", str(position), "(UID)")
        own = (
            each for each in lines if isinstance(each, bytes) and each.startswith(b"%d " % position)
        )
        return next((int(uid[1]) for uid in map(_UID.search, own) if uid), 1)

    def with_header(self, name: str, value: str) -> list[int]:
        return self._found("HEADER", name, _quoted(value.encode()))

    def arrived_since(self, moment: float) -> list[int]:
        return self._found("SINCE", format_criteria_date(date.fromtimestamp(moment)))

    def _found(self, *criteria: str | bytes) -> list[int]:
        """The UIDs that a search gives. The reply may come as several lines."""
        lines = self._command_and_check("search", *criteria, uid=True)
        return [int(uid) for line in lines for uid in (line or b"").split()]

    def new_uids(self) -> dict[int, tuple[int, int]]:
        """The UIDVALIDITY and UID of what has just been moved or copied, if the server said."""
        found = {}
        for said in self._imap.untagged_responses.pop("COPYUID", []):
            if parts := re.fullmatch(rb"(\d+) ([\d:,]+) ([\d:,]+)", said or b""):
                pairs = zip(_expanded(parts[2]), _expanded(parts[3]), strict=False)
                found.update({old: (int(parts[1]), new) for old, new in pairs})
        return found

    def wait_for_mail(self, seconds: float, is_stopped: Callable[[], bool]) -> bool:
        """Wait by IDLE, and say whether the open folder has gained mail."""
        end, imap = time.monotonic() + seconds, self._imap
        self._idle_tag = imap._command("IDLE")
        with imap.in_time():
            while imap._get_response() is not None:  # news may come before the go-ahead
                if imap.tagged_commands[self._idle_tag]:
                    raise Refused("the server refused IDLE")
        # What came in one packet with the go-ahead is already buffered, where polling can't see it.
        self._poll_socket = lambda *_: True
        news = self.idle_check(0)
        del self._poll_socket
        while not (news or "EXISTS" in imap.untagged_responses or is_stopped()):
            if (began := time.monotonic()) > end:
                break
            news = self.idle_check(_IDLE_POLL_SECONDS)
            if time.monotonic() - began < _IDLE_POLL_SECONDS / 2:  # news, or the connection's end
                break
        with imap.in_time():
            news += self.idle_done()[1]
        return self.has_gained_mail() or any(b"EXISTS" in each for each in news)

    def has_gained_mail(self) -> bool:
        """Whether the server has given the open folder's size since this was last asked."""
        return bool(self._imap.untagged_responses.pop("EXISTS", None))

    def log_out(self) -> None:
        """Log out without CLOSE, which expunges what others have marked."""
        with suppress(Exception):
            self.socket().settimeout(2)
            self.logout()

    def _create_IMAP4(self) -> imaplib.IMAP4:
        return _Protocol(self.host, self.port, self.ssl_context)

    def _normalise_folder(self, folder_name: str) -> bytes:
        return _quoted(self.spelling(folder_name))

    @contextmanager
    def _optional(self) -> Iterator[None]:
        try:
            yield
        except Dropped:
            raise
        except (Refused, ValueError, TypeError, IndexError, AttributeError):
            pass


def _decoded(spelling: bytes) -> str:
    with suppress(ValueError):
        if imap_utf7.encode(name := imap_utf7.decode(spelling)) == spelling:
            return str(name)
    return spelling.decode("utf-8", "replace")


def _quoted(text: bytes) -> bytes:
    return b'"%b"' % re.sub(rb'["\\]', rb"\\\g<0>", text)


def _expanded(uids: bytes) -> Iterator[int]:
    for span in uids.split(b","):
        ends = sorted(map(int, span.split(b":")))
        yield from range(ends[0], ends[-1] + 1)
