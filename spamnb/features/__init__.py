"""A message's features: the set of words it holds, prefixed with where they stand."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from spamnb import limits
from spamnb.features.body import link_features, side_text_features, structure_features
from spamnb.features.headers import header_features
from spamnb.features.sender import RELATION_PREFIX, sender_features
from spamnb.features.words import first_words, leading_and_closing_words, prefixed, punctuation
from spamnb.mail.addresses import mailboxes
from spamnb.mail.message import Message
from spamnb.mail.shown import Body
from spamnb.model.counts import CONTENT, RELATION, ROUTE, Kind

_CONTENT_PREFIXES = ("subject:", "link:", "hidden:", "quoted:", "mark:", "stem:")


class Reading(NamedTuple):
    """`features` are what is learnt and scored. None is empty, or holds a space or control.

    Ordinary words can be added to drown a message, so each of the `stretches` of its text is also
    scored alone, within the `frame` of features that say who sent it and how.
    """

    features: Collection[str]
    frame: Collection[str] = ()
    stretches: Sequence[Collection[str]] = ()
    # The From address, if there is just one, and whether DMARC speaks against it.
    sender: str = ""
    may_be_forged: bool = False


def features(message: Message) -> Collection[str]:
    return read(message, with_stretches=False).features


def read(message: Message, with_stretches: bool = True) -> Reading:
    body, headers = Body(message), message.headers
    has_sender = "from" in headers
    most = limits.TEXT_WORDS if with_stretches and has_sender else limits.OPENING_WORDS
    words, closing = leading_and_closing_words(body.own, most, limits.CLOSING_WORDS)
    frame = header_features(headers, body.charset) + link_features(body)
    if "content-type" in headers:
        frame += structure_features(body, words[: limits.OPENING_WORDS] + closing)
    if has_sender:
        frame += sender_features(message, body)
    found = {*frame, *words[: limits.OPENING_WORDS], *closing, *side_text_features(body)}
    if headers:
        found.update(prefixed("mark:", punctuation(body.own, limits.MARKS)))
    found = _clipped(found)
    if not with_stretches or not has_sender:
        return Reading(found)
    senders = mailboxes(headers["from"])
    sender = senders[0][1] if len(senders) == 1 and senders[0][1].isprintable() else ""
    _, bracket, last = headers["from"].rpartition("<")
    if bracket and last.partition(">")[0].strip().lower() != sender:
        sender = ""  # mail programs would disagree on who it is
    # A failure counts from anyone, unless the receiving server found otherwise.
    has_failed = "dmarc=fail" in "".join(headers.get("authentication-results", "").lower().split())
    reading = Reading(
        found, (), (), sender, has_failed and f"{RELATION_PREFIX}dmarc=pass" not in found
    )
    # Short text drowns nothing. Hidden text can't help, but what is taken for it mustn't escape.
    texts = [words] if len(words) > limits.OPENING_WORDS else []
    if len(body.hidden) > len(body.own):
        texts.append(first_words(body.hidden, limits.OPENING_WORDS))
    if not texts:
        return reading
    size, framing = limits.STRETCH_WORDS, _clipped(set(frame))
    stretches = [
        set(text[start : start + size]).difference(framing)
        for text in texts
        for start in range(0, len(text), size)
    ]
    return reading._replace(frame=framing, stretches=stretches)


def read_text(text: str) -> Reading:
    # Loaded here because mail needn't pay for it.
    from spamnb.features.short_text import text_features

    return Reading(_clipped(text_features(text.encode("utf-8", "replace").decode())))


def sender_feature(address: str) -> str:
    return f"from:{address}"[: limits.FEATURE_CHARS]


def _clipped(found: set[str]) -> set[str]:
    if max(map(len, found), default=0) > limits.FEATURE_CHARS:
        return {feature[: limits.FEATURE_CHARS] for feature in found}
    return found


def kind_of(feature: str) -> Kind:
    if ":" not in feature or feature.startswith(_CONTENT_PREFIXES):
        return CONTENT
    return RELATION if feature.startswith((RELATION_PREFIX, "shape:")) else ROUTE
