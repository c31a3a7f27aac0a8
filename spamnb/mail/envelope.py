"""Who a message says it is from and about what, as a list of mail shows it."""

from typing import NamedTuple

from spamnb import limits
from spamnb.errors import printable
from spamnb.mail.addresses import first_mailbox
from spamnb.mail.decoding import decode_header, redecode_header
from spamnb.mail.message import OWN_HEADER, Message
from spamnb.mail.mime import structure

_SHOWN_CHARS, _MESSAGE_ID_CHARS = 200, 250


class Envelope(NamedTuple):
    """`stamp` is the verdict header that it came with, if any."""

    sender: str
    subject: str
    message_id: str
    stamp: str


def envelope_of(message: Message) -> Envelope:
    name, stamp = (
        message.headers.get(each, "").strip()[:_MESSAGE_ID_CHARS]
        for each in ("message-id", OWN_HEADER.lower())
    )
    return Envelope(*sender_and_subject(message), printable(name), stamp)


def sender_and_subject(message: Message) -> tuple[str, str]:
    sender, subject = (_text(message, name) for name in ("from", "subject"))
    name, address = first_mailbox(sender)
    if address:
        # The address comes whole, however long a name stands before it.
        sender = f"{name[: _SHOWN_CHARS // 3]} <{address}>" if name else address
    return _one_line(sender), _one_line(decode_header(subject))


def _text(message: Message, name: str) -> str:
    value = message.headers.get(name, "")[: limits.HEADER_VALUE_CHARS].partition("\n")[0]
    if "\\x" not in value:
        return value
    return redecode_header(value, structure(message).charset)


def _one_line(text: str) -> str:
    return " ".join(text.split())[:_SHOWN_CHARS].encode(errors="replace").decode()
