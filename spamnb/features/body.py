"""Features from a message's links and parts, and from text other than the sender's own."""

import re

from spamnb import limits
from spamnb.batches import batched
from spamnb.features.words import first_words, prefixed
from spamnb.mail.links import unescaped
from spamnb.mail.mime import Part
from spamnb.mail.shown import Body

_EXTENSION = re.compile(r"\.[^\s.]{1,20}+[\s.]{0,20}+\Z")
_COMPARED_WORDS = 60
# About as many as give enough words.
_LINKS_AT_ONCE = 4
# Honest alternatives share most of their words, and unrelated texts only the commonest.
_ALIKE_SHARE = 0.5


def link_features(body: Body) -> list[str]:
    words: list[str] = []
    targets = [each for link in body.links for each in (link.destination, link.target) if each]
    for some in batched(dict.fromkeys(targets + body.images), _LINKS_AT_ONCE):
        words += first_words(" ".join(map(_as_words, some)), limits.LINK_WORDS - len(words))
        if len(words) == limits.LINK_WORDS:
            break
    return prefixed("link:", words)


def _as_words(address: str) -> str:
    # What a data: address holds is the picture itself, and says nothing as words.
    return "data" if address.lstrip()[:5].lower() == "data:" else unescaped(address[:500])


def unseen_features(body: Body) -> set[str]:
    """Those that a sender can add without changing what most readers see."""
    captions = alt_features(body) + filename_features(body)
    return {*hidden_features(body), *invitation_features(body), *captions}


def invitation_features(body: Body) -> list[str]:
    if not body.invitation:
        return []
    return first_words(body.invitation, limits.INVITATION_WORDS, is_prose=True)


def alt_features(body: Body) -> list[str]:
    if not body.alt:
        return []
    return prefixed("alt:", first_words(" ".join(body.alt), limits.ALT_WORDS, is_prose=True))


def filename_features(body: Body) -> list[str]:
    if not (names := [part.filename for part in body.parts if part.filename and _is_listed(part)]):
        return []
    stems = " ".join(_EXTENSION.sub("", name) for name in names[: limits.FILENAME_WORDS])
    return prefixed("filename:", first_words(stems, limits.FILENAME_WORDS, is_prose=True))


def _is_listed(part: Part) -> bool:
    """Among the message's attachments, unlike a picture within its page."""
    return part.showing in ("inline", "attached")


def hidden_features(body: Body) -> list[str]:
    return prefixed("hidden:", first_words(body.hidden, limits.HIDDEN_WORDS)) if body.hidden else []


def quoted_features(body: Body) -> list[str]:
    return prefixed("quoted:", first_words(body.quoted, limits.QUOTED_WORDS)) if body.quoted else []


def structure_features(body: Body, own_words: list[str]) -> list[str]:
    found = dict.fromkeys(each for part in body.parts for each in _part_features(part))
    more = [f"limit:{name}" for name in body.limits_reached]
    if body.plain and _is_unlike(body, own_words):
        more.append("relation:plain=unlike")
    return [*list(found)[: limits.PART_FEATURES], *more]


def _part_features(part: Part) -> list[str]:
    if part.showing == "enclosed":
        return ["part:message/rfc822"]
    found = [f"part:{part.media_type}"]
    if part.charset:
        found.append("charset:" + "-".join(first_words(part.charset, 4)))
    if part.filename and (extension := _EXTENSION.search(part.filename)):
        found += prefixed("file:", first_words(extension[0], 1))
    return found


def _is_unlike(body: Body, own_words: list[str]) -> bool:
    plain = set(first_words(re.sub(r"https?://\S++", " ", body.plain), _COMPARED_WORDS))
    if len(unmatched := plain.difference(own_words)) > _ALIKE_SHARE * len(plain):
        unmatched.difference_update(first_words(f"{body.hidden} {body.quoted}", limits.TEXT_WORDS))
    return len(unmatched) > _ALIKE_SHARE * len(plain)
