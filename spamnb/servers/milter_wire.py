"""Packets of Sendmail's milter protocol, versions 2 to 6, as libmilter's mfdef.h defines them."""

import struct
from typing import NamedTuple

from spamnb.servers.client import PIECE_BYTES, Client

ABORT, BODY, CONNECT, MACROS, END, HELO, NEXT_CONNECTION, HEADER = b"ABCDEHKL"
MAIL, END_OF_HEADERS, NEGOTIATE, QUIT, RECIPIENT = b"MNOQR"

_VERSION = 6
_MAY_ADD_HEADERS, _MAY_CHANGE_HEADERS = 0x01, 0x10
# Waiting for an answer to each header would take longer than scoring does.
_UNANSWERED = {HEADER: 0x80, END_OF_HEADERS: 0x40000, BODY: 0x80000}
_KEEPS_SPACES = 0x100000
# The largest that a mail server can be set to send.
_MAX_PACKET_BYTES = (1 << 20) + 1024


class ProtocolError(Exception):
    pass


class Terms(NamedTuple):
    """What both sides have agreed to."""

    version: int = 2
    actions: int = 0
    steps: int = 0

    @staticmethod
    def agreed(offer: bytes) -> "Terms":
        if len(offer) < 12:
            raise ProtocolError("short milter negotiation")
        version, actions, steps = struct.unpack_from("!III", offer)
        return Terms(
            min(version, _VERSION),
            actions & (_MAY_ADD_HEADERS | _MAY_CHANGE_HEADERS),
            steps & (_KEEPS_SPACES | sum(_UNANSWERED.values())),
        )

    @property
    def keeps_spaces(self) -> bool:
        """Whether a header's value includes the space after its colon."""
        return bool(self.steps & _KEEPS_SPACES)

    def reply(self) -> bytes:
        return _packet(b"O", struct.pack("!III", *self))

    def go_on(self, command: int) -> bytes:
        return b"" if self.steps & _UNANSWERED.get(command, 0) else _packet(b"c")

    def removal(self, name: str, occurrence: int) -> bytes:
        return _header(b"m", occurrence, name, "") if self.actions & _MAY_CHANGE_HEADERS else b""

    def insertion(self, name: str, value: str) -> bytes:
        """The packet that puts a header at the very top, above the mail server's Received line."""
        value = f" {value}" if self.keeps_spaces else value
        return _header(b"i", 0, name, value) if self.actions & _MAY_ADD_HEADERS else b""


class Packets:
    """Reads packets in pieces, or each connection could hold a megabyte."""

    def __init__(self, client: Client) -> None:
        self._client, self._buffer = client, bytearray()
        self._unread = 0

    async def next(self) -> tuple[int, bytes]:
        """A command and the start of its data. The end of input reads as QUIT."""
        try:
            while await self.more():
                pass
            length = int.from_bytes(await self._exactly(4))
            if not 0 < length <= _MAX_PACKET_BYTES:
                raise ProtocolError("not a milter packet")
            self._unread = length
            packet = await self.more()
        except EOFError:
            return QUIT, b""
        return packet[0], packet[1:]

    async def more(self) -> bytes:
        """The next piece of the latest packet, or nothing at its end."""
        size = min(self._unread, PIECE_BYTES)
        self._unread -= size
        return await self._exactly(size) if size else b""

    async def _exactly(self, size: int) -> bytes:
        while len(self._buffer) < size:
            if not (piece := await self._client.receive()):
                raise EOFError("the packet was cut short")
            self._buffer += piece
        data = bytes(self._buffer[:size])
        del self._buffer[:size]
        return data


def first_string(data: bytes) -> str:
    return data.partition(b"\0")[0].decode("utf-8", "surrogateescape")


def macros(data: bytes) -> dict[str, str]:
    """Names and values alternate, after a byte for the command that they go with."""
    words = data[1:].decode("utf-8", "surrogateescape").split("\0")
    return {name.strip("{}"): value for name, value in zip(words[::2], words[1::2], strict=False)}


def host_and_address(data: bytes) -> tuple[str, str]:
    """A byte for the family and two for the port lie between them."""
    host, _, rest = data.partition(b"\0")
    return first_string(host), first_string(rest[3:])


def rejection(text: str) -> bytes:
    return _packet(b"y", f"550 5.7.1 {text}\0".encode())


def _header(action: bytes, index: int, name: str, value: str) -> bytes:
    return _packet(action, index.to_bytes(4) + f"{name}\0{value}\0".encode("ascii", "replace"))


def _packet(action: bytes, data: bytes = b"") -> bytes:
    return (len(data) + 1).to_bytes(4) + action + data
