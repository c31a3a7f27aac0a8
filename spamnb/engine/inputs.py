"""What callers hand over as a message or a label."""

from spamnb import forks
from spamnb.errors import MailboxError, SettingsError
from spamnb.features import Reading, read, read_text
from spamnb.lazy import lazy
from spamnb.mail.content import refusal
from spamnb.mail.enclosed import as_scored, original
from spamnb.mail.envelope import Envelope, envelope_of
from spamnb.mail.message import Message, parse
from spamnb.text import Text


class Parsed:
    """Mail that is parsed and read only once, however many steps or stores ask about it."""

    def __init__(self, data: bytes, message: Message | None = None) -> None:
        self.data = data
        if message is not None:
            self.message = message

    @lazy
    def message(self) -> Message:
        return parse(self.data)

    @lazy
    def original(self) -> Message:
        """What a label is about: the message, or the one that it wraps in a filter's report."""
        return original(self.message)

    @lazy
    def digest(self) -> bytes:
        # Loaded here because scoring needn't pay for hashlib.
        from spamnb.mail.identity import digest

        return digest(self.original)

    @lazy
    def envelope(self) -> Envelope:
        return envelope_of(self.original)

    def lightened(self) -> "Parsed":
        """With only what the history needs."""
        light = Parsed(b"")
        light.digest, light.envelope = self.digest, self.envelope
        return light

    @property
    def reading(self) -> Reading:
        return self.identified(self._reading)

    @property
    def to_score(self) -> Message:
        return as_scored(self.message, self.original)

    def identified(self, reading: Reading) -> Reading:
        return reading._replace(digest=lambda: self.digest)

    @lazy
    def _reading(self) -> Reading:
        """Without its way back to the message, which would delay freeing both."""
        return read(self.to_score)


Input = bytes | str | Parsed


def parsed(message: Input) -> Parsed:
    if isinstance(message, Parsed):
        return message
    if isinstance(message, Text) and message.strip():
        raise MailboxError("plain text has no headers to mark; use classify")
    if isinstance(message, str):
        return Parsed(message.encode("utf-8", "surrogateescape"))
    if not isinstance(message, bytes | bytearray | memoryview):
        raise TypeError(f"a message is bytes or str, not {type(message).__name__}; read it first")
    return Parsed(bytes(message))


@forks.held_off
def reading_of(message: Input) -> Reading:
    if isinstance(message, Text):
        return read_text(message)._replace(digest=lambda: digest_of(message))
    return parsed(message).reading


def digest_of(message: Input) -> bytes:
    if not isinstance(message, Text):
        return parsed(message).digest
    from spamnb.mail.identity import text_digest

    return text_digest(message)


def digest_and_reading(message: Input) -> tuple[bytes, Reading]:
    """Of a message that is to be learnt."""
    if isinstance(message, Text) and message.strip():
        return digest_of(message), read_text(message)
    mail = parsed(message)
    if refused := refusal(mail.data):
        raise MailboxError(f"the message can't be learnt: {refused.reason}")
    return mail.digest, read(mail.original)


def means_spam(label: str) -> bool:
    if label not in ("spam", "ham"):
        raise SettingsError(f"a label is 'spam' or 'ham', not {label!r:.30}")
    return label == "spam"


def only_class(label: str | None) -> bool | None:
    return None if label is None else means_spam(label)
