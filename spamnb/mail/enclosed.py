"""Messages inside messages: forwarded attachments, and the original in SpamAssassin's report."""

from spamnb import limits
from spamnb.mail.message import Message, parse
from spamnb.mail.mime import attached_messages
from spamnb.mail.route import receivers_fields

_ORIGINAL = b"x-spam-type=original"


def forwarded(message: Message) -> list[bytes]:
    return [enclosed for _, enclosed in attached_messages(message)]


def original(message: Message) -> Message:
    """The message that a label is about."""
    for _ in range(limits.NESTING):  # each server on the way may have wrapped it
        if (inner := _unwrapped(message)) is None:
            break
        message = inner
    return message


def as_scored(message: Message, inner: Message) -> Message:
    """Its `original`, unless the report came from outside, and so may be the sender's disguise."""
    if inner is message or len(receivers_fields(message.fields)) < len(message.fields):
        return message
    return inner


def _unwrapped(message: Message) -> Message | None:
    if "multipart/mixed" not in message.headers.get("content-type", ""):
        return None
    if message.data.find(_ORIGINAL, message.start, message.start + limits.PLAIN_TEXT_BYTES) < 0:
        return None
    originals = [
        data for parameters, data in attached_messages(message) if "x-spam-type" in parameters
    ]
    return parse(originals[0]) if len(originals) == 1 else None
