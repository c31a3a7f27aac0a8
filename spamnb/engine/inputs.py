"""What callers hand over as a message or a label."""

from functools import partial

from spamnb import forks
from spamnb.errors import MailboxError, SettingsError
from spamnb.features import Reading, read, read_text
from spamnb.mail.content import refusal
from spamnb.mail.enclosed import as_learnt, as_scored
from spamnb.text import Text


@forks.held_off
def reading_of(message: bytes | str) -> Reading:
    reading = (
        read_text(message) if isinstance(message, Text) else read(as_scored(bytes_of(message)))
    )
    return reading._replace(digest=partial(digest_of, message))


def digest_of(message: bytes | str) -> bytes:
    # Loaded here because scoring needn't pay for hashlib.
    from spamnb.mail.identity import digest, text_digest

    if isinstance(message, Text):
        return text_digest(message)
    return digest(as_learnt(bytes_of(message)))


def digest_and_reading(message: bytes | str) -> tuple[bytes, Reading]:
    """Of a message that is to be learnt."""
    from spamnb.mail.identity import digest

    if isinstance(message, Text) and message.strip():
        return digest_of(message), read_text(message)
    if refused := refusal(data := bytes_of(message)):
        raise MailboxError(f"the message can't be learnt: {refused.reason}")
    return digest(parsed := as_learnt(data)), read(parsed)


def bytes_of(message: object) -> bytes:
    if isinstance(message, Text) and message.strip():
        raise MailboxError("plain text has no headers to mark; use classify")
    if isinstance(message, str):
        return message.encode("utf-8", "surrogateescape")
    if not isinstance(message, bytes | bytearray | memoryview):
        raise TypeError(f"a message is bytes or str, not {type(message).__name__}; read it first")
    return bytes(message)


def means_spam(label: str) -> bool:
    if label not in ("spam", "ham"):
        raise SettingsError(f"a label is 'spam' or 'ham', not {label!r:.30}")
    return label == "spam"


def only_class(label: str | None) -> bool | None:
    return None if label is None else means_spam(label)
