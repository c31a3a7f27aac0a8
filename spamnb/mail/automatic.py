"""Telling mail that a program sent in a person's name from mail that they wrote."""

import re

from spamnb.mail.decoding import decode_header
from spamnb.mail.message import Message
from spamnb.mail.mime import structure

# Each header, with the values that give such mail away.
_SIGNS = {
    "auto-submitted": r"(?!no\b)",
    "precedence": r"auto.?reply|bulk|junk",
    "return-path": r"<>",
    "x-autoreply": "",
    "x-autorespond": "",
    "x-auto-response-suppress": r"all\b",
    "x-ms-exchange-generated-message-source": "",
    "x-apple-unsubscribe": "",
    "content-type": r"multipart/report|message/disposition-notification",
    "content-class": r"urn:content-classes:(?:mdn|dsn|calendarmessage)",
    # What a mail program sends for a List-Unsubscribe address.
    "subject": r"unsubscribe\b",
}


def is_automatic(message: Message) -> bool:
    """Receipts, out-of-office replies and answers to invitations all go to spammers too."""
    for name in message.headers.keys() & _SIGNS.keys():
        if re.match(_SIGNS[name], decode_header(message.headers[name]).strip().lower()):
            return True
    return any(
        part.media_type == "message/disposition-notification"
        or (
            part.media_type == "text/calendar"
            and part.parameters.get("method", "").lower() == "reply"
        )
        for part in structure(message).parts
        if part.showing != "enclosed"
    )
