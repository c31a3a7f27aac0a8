"""A message's features: the set of words it holds, prefixed with where they stand."""

from spamnb import limits
from spamnb.features.body import body_features
from spamnb.features.headers import header_features
from spamnb.mail.message import Message

_CONTENT_PREFIXES = ("subject:", "link:", "hidden:", "mark:")


def features(message: Message) -> set[str]:
    """No feature is empty, or holds white space or control characters."""
    found = {*header_features(message.headers), *body_features(message)}
    if max(map(len, found), default=0) > limits.FEATURE_CHARS:
        return {feature[: limits.FEATURE_CHARS] for feature in found}
    return found


def is_context(feature: str) -> bool:
    """Whether a feature tells how the message was sent, rather than what it says."""
    return ":" in feature and not feature.startswith(_CONTENT_PREFIXES)
