"""Messages inside messages: forwarded attachments, and the original in SpamAssassin's report."""

from spamnb import limits
from spamnb.mail.message import Message, parse
from spamnb.mail.mime import attached_messages

_ORIGINAL = b"x-spam-type=original"


def forwarded(data: bytes) -> list[bytes]:
    return [enclosed for _, enclosed in attached_messages(parse(data))]


def as_learnt(data: bytes) -> Message:
    """The message that a label is about."""
    message = parse(data)
    for _ in range(limits.NESTING):  # each server on the way may have wrapped it
        if (original := _unwrapped(message)) is None:
            break
        message = original
    return message


def as_scored(data: bytes) -> Message:
    """Like `as_learnt`, but a report that came from outside may be the sender's disguise."""
    message = parse(data)
    if _unwrapped(message) is None:
        return message
    from spamnb.mail.route import first_outside_hop, header_block

    block = header_block(data)
    return as_learnt(data) if first_outside_hop(block) == len(block) else message


def _unwrapped(message: Message) -> Message | None:
    if "multipart/mixed" not in message.headers.get("content-type", ""):
        return None
    if message.data.find(_ORIGINAL, message.start, message.start + limits.PLAIN_TEXT_BYTES) < 0:
        return None
    originals = [
        data for parameters, data in attached_messages(message) if "x-spam-type" in parameters
    ]
    return parse(originals[0]) if len(originals) == 1 else None
