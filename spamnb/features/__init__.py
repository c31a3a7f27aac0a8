"""A message's features: the set of words it holds, prefixed with where they stand."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from spamnb import limits
from spamnb.batches import batched
from spamnb.features.authentication import Authentication
from spamnb.features.body import (
    link_features,
    quoted_features,
    structure_features,
    unseen_features,
)
from spamnb.features.headers import header_features
from spamnb.features.sender import sender_features
from spamnb.features.words import Words, prefixed, punctuation
from spamnb.mail.addresses import every_address, mailboxes, sole_address
from spamnb.mail.message import Headers, Message
from spamnb.mail.seal import SEAL_HEADER, Seal
from spamnb.mail.shown import Body

# So few that their words are still in the processor's cache when they are scored.
READ_AT_ONCE = 32
# The standard string with which people check that a filter is wired in.
_GTUBE = "XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X"
_SEAL_NAME, _DIGEST_CHARS = SEAL_HEADER.lower(), 30_000


class Reading(NamedTuple):
    """`features` are what is learnt and scored. None is empty, or holds a space or control.

    Ordinary words can be added to drown a message, so stretches of its `long_texts` are also scored
    alone, within the `frame` of features that say who sent it and how. So are all the features but
    those that go `unseen`, which a sender can choose freely.
    """

    features: Collection[str]
    frame: Collection[str] = ()
    long_texts: Sequence[Words] = ()
    unseen: Collection[str] = ()
    # The From address, if there is just one and it hasn't failed authentication.
    sender: str = ""
    # Where there is no such address, all that From could be taken to name.
    from_addresses: Sequence[str] = ()
    is_test: bool = False
    # The address says nothing of who wrote: it is the recipient's, or a list's for all its members.
    is_anyones: bool = False
    seal: Seal | None = None
    # Few verdicts need the message's identity, so it is worked out on demand.
    digest: Callable[[], bytes] | None = None

    def stretches(self) -> tuple[set[str], list[set[str]]]:
        """The frame, and what each stretch adds to it."""
        size, frame = limits.STRETCH_WORDS, _clipped(set(self.frame))
        return frame, [
            set(words[start : start + size]).difference(frame)
            for words in (text.first(limits.TEXT_WORDS) for text in self.long_texts)
            for start in range(0, len(words), size)
        ]


def read(message: Message) -> Reading:
    return next(read_many([message]))


def read_many(messages: Iterable[Message]) -> Iterator[Reading]:
    """Each step is taken for several in a row, which keeps its code in the processor's cache."""
    for some in batched(messages, READ_AT_ONCE):
        bodies = list(map(Body, some))
        texts = list(map(_text, bodies))
        checks = list(map(Authentication, some))
        headers = [each.headers for each in some]
        frames = list(map(_frame, headers, bodies, texts, checks))
        yield from list(map(_reading, headers, bodies, texts, checks, frames))


class _Text(NamedTuple):
    words: list[str]
    long_texts: list[Words]


def _text(body: Body) -> _Text:
    own = Words(body.own)
    words = own.first(limits.OPENING_WORDS + 1)
    # Short text drowns nothing. Hidden text can't help, but what is taken for it mustn't escape.
    long_texts = [own] if len(words) > limits.OPENING_WORDS else []
    if len(body.hidden) > len(body.own):
        long_texts.append(Words(body.hidden))
    words[limits.OPENING_WORDS :] = own.last(limits.CLOSING_WORDS)
    return _Text(words, long_texts)


def _frame(headers: Headers, body: Body, text: _Text, checks: Authentication) -> list[str]:
    frame = header_features(headers, body.charset) + link_features(body)
    if "content-type" in headers:
        frame += structure_features(body, text.words)
    if "from" in headers:
        frame += sender_features(headers, body, checks.results)
    return frame


def _reading(
    headers: Headers, body: Body, text: _Text, checks: Authentication, frame: list[str]
) -> Reading:
    found = {*frame, *text.words, *quoted_features(body)}
    if headers:
        found.update(prefixed("mark:", punctuation(body.own, limits.MARKS)))
    found = _clipped(found)
    unseen = _clipped(unseen_features(body)) - found
    found |= unseen
    is_test = _GTUBE in body.own
    if "from" not in headers:
        return Reading(found, unseen=unseen, is_test=is_test)
    sender = sole_address(headers["from"])
    if sender and checks.has_failed(sender):
        sender = ""
    return Reading(
        found,
        frame if text.long_texts else [],
        text.long_texts,
        unseen,
        sender,
        from_addresses=() if sender else every_address(headers["from"]),
        is_test=is_test,
        is_anyones=bool(sender) and (_is_recipient(sender, headers) or _is_list(sender, headers)),
        seal=_seal(headers, body),
    )


def read_text(text: str) -> Reading:
    # Loaded here because mail needn't pay for it.
    from spamnb.features.short_text import text_features

    return Reading(_clipped(text_features(text.encode("utf-8", "replace").decode())))


def _seal(headers: Headers, body: Body) -> Seal | None:
    if (claimed := headers.get(_SEAL_NAME)) is None or len(body.parts) != 1 or body.html_chars:
        return None
    text = " ".join((headers.get("subject", ""), body.own, body.quoted))
    return Seal(claimed.strip(), text) if len(text) <= _DIGEST_CHARS else None


def _is_recipient(address: str, headers: Headers) -> bool:
    for name in ("to", "delivered-to", "x-original-to", "envelope-to"):
        value = headers.get(name, "")
        if address in value.lower() and address in (each for _, each in mailboxes(value)):
            return True
    return False


def _is_list(address: str, headers: Headers) -> bool:
    """To pass DMARC, lists put their own address in From."""
    return f"<mailto:{address}>" in headers.get("list-post", "").lower()


def _clipped(found: set[str]) -> set[str]:
    if max(map(len, found), default=0) > limits.FEATURE_CHARS:
        return {feature[: limits.FEATURE_CHARS] for feature in found}
    return found
