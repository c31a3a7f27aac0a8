"""Features from a message's links and parts, and from text other than the sender's own."""

import re

from spamnb import limits
from spamnb.features.words import first_words, prefixed
from spamnb.mail.mime import Part
from spamnb.mail.shown import Body

_COMPARED_WORDS = 60
# Honest alternatives share most of their words, and unrelated texts only the commonest.
_ALIKE_SHARE = 0.5


def link_features(body: Body) -> list[str]:
    targets = dict.fromkeys([*(target for target, _ in body.links), *body.images])
    # What a data: address holds is the picture itself, and says nothing as words.
    shown = ["data" if each.lstrip()[:5].lower() == "data:" else each[:500] for each in targets]
    return prefixed("link:", first_words(" ".join(shown), limits.LINK_WORDS))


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
    if "." in part.filename:
        found += prefixed("file:", first_words(part.filename.rpartition(".")[2], 1))
    return found


def _is_unlike(body: Body, own_words: list[str]) -> bool:
    plain = set(first_words(re.sub(r"https?://\S++", " ", body.plain), _COMPARED_WORDS))
    if len(unmatched := plain.difference(own_words)) > _ALIKE_SHARE * len(plain):
        unmatched.difference_update(first_words(f"{body.hidden} {body.quoted}", limits.TEXT_WORDS))
    return len(unmatched) > _ALIKE_SHARE * len(plain)
