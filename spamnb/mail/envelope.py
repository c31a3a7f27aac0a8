"""Who a message says it is from and about what, as a list of mail shows it."""

from typing import NamedTuple

from spamnb import limits
from spamnb.errors import printable
from spamnb.mail.addresses import first_mailbox
from spamnb.mail.decoding import decode_header, redecode_header
from spamnb.mail.message import Message
from spamnb.mail.mime import structure
from spamnb.mail.verdicts import SPAM_STATUS, symbol

_SHOWN_CHARS, _MESSAGE_ID_CHARS = 200, 250


class Envelope(NamedTuple):
    """`was_recorded` if it bears the verdict of one of spamnb's servers, which keep a history."""

    sender: str
    subject: str
    message_id: str
    was_recorded: bool


def envelope_of(message: Message) -> Envelope:
    name = printable(message.headers.get("message-id", "").strip()[:_MESSAGE_ID_CHARS])
    was_recorded = f"tests={symbol('')}" in message.headers.get(SPAM_STATUS.lower(), "")
    return Envelope(*sender_and_subject(message), name, was_recorded)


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
