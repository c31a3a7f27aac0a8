"""Which kind of word each feature is, by its prefix."""

from spamnb.model.kinds import ASIDE, CAPTION, KINDS, RELATION, SUBJECT, TEXT

_PREFIXES = {
    TEXT: ("link", "hidden", "mark", "stem"),
    SUBJECT: ("subject",),
    RELATION: ("relation", "shape"),
    CAPTION: ("alt", "filename"),
}
_BY_PREFIX = {prefix: KINDS.index(kind) for kind, some in _PREFIXES.items() for prefix in some}
_TEXT, _ASIDE = KINDS.index(TEXT), KINDS.index(ASIDE)


def kind_of(feature: str) -> int:
    """Its place in `KINDS`."""
    return _BY_PREFIX.get(feature.partition(":")[0], _ASIDE) if ":" in feature else _TEXT
