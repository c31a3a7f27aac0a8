"""A message's features: the set of words it holds, prefixed with where they stand."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from spamnb import limits
from spamnb.features.body import hidden_features, link_features, quoted_features, structure_features
from spamnb.features.headers import header_features
from spamnb.features.sender import RELATION_PREFIX, sender_features
from spamnb.features.words import first_words, leading_and_closing_words, prefixed, punctuation
from spamnb.mail.addresses import mailboxes
from spamnb.mail.message import Message
from spamnb.mail.shown import Body
from spamnb.model.counts import ASIDE, CONTENT, RELATION, SUBJECT, Kind

_KINDS = {
    **dict.fromkeys(("link", "hidden", "mark", "stem"), CONTENT),
    **dict.fromkeys(("relation", "shape"), RELATION),
    "subject": SUBJECT,
}


class Reading(NamedTuple):
    """`features` are what is learnt and scored. None is empty, or holds a space or control.

    Ordinary words can be added to drown a message, so stretches of its `long_texts` are also scored
    alone, within the `frame` of features that say who sent it and how. So are all the features but
    the `hidden` ones, which a sender can choose freely.
    """

    features: Collection[str]
    frame: Collection[str] = ()
    long_texts: Sequence[str] = ()
    # The From address, if there is just one, and whether DMARC speaks against it.
    sender: str = ""
    may_be_forged: bool = False
    hidden: Collection[str] = ()

    def stretches(self) -> tuple[set[str], list[set[str]]]:
        """The frame, and what each stretch adds to it."""
        size, frame = limits.STRETCH_WORDS, _clipped(set(self.frame))
        return frame, [
            set(words[start : start + size]).difference(frame)
            for words in self._words_in_stretches()
            for start in range(0, len(words), size)
        ]

    def condensed(self) -> "Reading":
        """Without the text that scoring would never reach."""
        return self._replace(long_texts=list(map(" ".join, self._words_in_stretches())))

    def _words_in_stretches(self) -> list[list[str]]:
        return [first_words(text, limits.TEXT_WORDS) for text in self.long_texts]


def read(message: Message) -> Reading:
    body, headers = Body(message), message.headers
    words, closing = leading_and_closing_words(
        body.own, limits.OPENING_WORDS + 1, limits.CLOSING_WORDS
    )
    # Short text drowns nothing. Hidden text can't help, but what is taken for it mustn't escape.
    long_texts = [body.own] * (len(words) > limits.OPENING_WORDS)
    long_texts += [body.hidden] * (len(body.hidden) > len(body.own))
    words[limits.OPENING_WORDS :] = closing
    frame = header_features(headers, body.charset) + link_features(body)
    if "content-type" in headers:
        frame += structure_features(body, words)
    if "from" in headers:
        frame += sender_features(message, body)
    hidden = _clipped(set(hidden_features(body)))
    found = {*frame, *words, *hidden, *quoted_features(body)}
    if headers:
        found.update(prefixed("mark:", punctuation(body.own, limits.MARKS)))
    found = _clipped(found)
    if "from" not in headers:
        return Reading(found, hidden=hidden)
    # A failure counts from anyone, unless the receiving server found otherwise.
    has_failed = "dmarc=fail" in "".join(headers.get("authentication-results", "").lower().split())
    may_be_forged = has_failed and f"{RELATION_PREFIX}dmarc=pass" not in found
    sender = _sole_address(headers["from"])
    return Reading(found, frame if long_texts else (), long_texts, sender, may_be_forged, hidden)


def read_text(text: str) -> Reading:
    # Loaded here because mail needn't pay for it.
    from spamnb.features.short_text import text_features

    return Reading(_clipped(text_features(text.encode("utf-8", "replace").decode())))


def sender_feature(address: str) -> str:
    return f"from:{address}"[: limits.FEATURE_CHARS]


def _sole_address(header: str) -> str:
    senders = mailboxes(header)
    address = senders[0][1] if len(senders) == 1 and senders[0][1].isprintable() else ""
    _, bracket, last = header.rpartition("<")
    # Mail programs would disagree on who it is.
    return "" if bracket and last.partition(">")[0].strip().lower() != address else address


def _clipped(found: set[str]) -> set[str]:
    if max(map(len, found), default=0) > limits.FEATURE_CHARS:
        return {feature[: limits.FEATURE_CHARS] for feature in found}
    return found


def kind_of(feature: str) -> Kind:
    return _KINDS.get(feature.partition(":")[0], ASIDE) if ":" in feature else CONTENT
