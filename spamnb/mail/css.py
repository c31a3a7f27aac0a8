"""What CSS declarations do to whether an element's text can be seen."""

import re
from typing import NamedTuple

from spamnb import limits
from spamnb.mail.css_values import (
    FAINT,
    OF_BOX,
    TINY_PIXELS,
    UNKNOWN,
    Colour,
    Font,
    background_colour,
    colour,
    font_size,
    is_box_gone,
    may_hide_box,
)
from spamnb.memo import by_text

COMMENT = r"(?s)/\*.*?(?:\*/|\Z)"

# What some declarations could do to an element, as bits. Enum's flags are too slow here.
MAY_HIDE, BLOCK, INLINE = 1, 2, 4

# Text that is well below this in some channel stands out on any background that isn't.
_LIGHT = 0.7
_SHORTHANDS = {"font": "font-size", "background-color": "background"}
_OF_TEXT = frozenset("display visibility color font-size background background-image".split())
_VISIBILITIES = {"visible": True, "hidden": False, "collapse": False}
_DISPLAYS = tuple(
    "none block inline flex grid flow table list-item contents in unset revert -".split()
)


class Effects(NamedTuple):
    """What declarations do to an element. None leaves a thing as it is inherited.

    No child can undo `is_gone`.
    """

    is_gone: bool = False
    is_visible: bool | None = None
    is_block: bool | None = None
    font: Font | None = None
    colour: Colour | None = None
    background: Colour | None = None


def risks(own: Effects) -> list[str]:
    """The names of the effects that could hide the text which inherits them. No other can."""
    found = []
    if own.is_visible is False:
        found.append("is_visible")
    if own.font and (own.font.is_relative or own.font.size < TINY_PIXELS):
        found.append("font")
    if own.colour and (min(own.colour[:3]) > _LIGHT - FAINT or own.colour[3] < 1):
        found.append("colour")
    if own.background and min(own.background[:3]) < _LIGHT:
        found.append("background")
    return found


class _Declaration(NamedTuple):
    name: str
    value: str
    is_important: bool
    concerns: int


@by_text
def concerns_of(declarations: str) -> int:
    found = 0
    for each in _parsed(declarations):
        found |= each.concerns
    return found


def is_telling(declarations: str) -> bool:
    """Whether any of them could hide text, or undo one that does."""
    return bool(_parsed(declarations))


@by_text
def effects(declarations: str) -> Effects:
    parsed = _parsed(declarations)
    values = {each.name: each.value for each in parsed}
    if "!" in declarations:
        values |= {each.name: each.value for each in parsed if each.is_important}
    is_any_hiding = any(each.concerns for each in parsed if each.name in OF_BOX)
    return _effects_of(values, is_gone=is_any_hiding and is_box_gone(values))


def _parsed(declarations: str) -> list[_Declaration]:
    text = declarations[: limits.STYLE_CHARS]
    if "/*" in text:
        text = re.sub(COMMENT, "", text)
    return list(filter(None, map(_declaration, text.split(";"))))


def _parsed_declaration(text: str) -> _Declaration | None:
    name, colon, written = text.lower().partition(":")
    name = _SHORTHANDS.get(name := name.strip(), name)
    if not colon or (name not in _OF_TEXT and name not in OF_BOX):
        return None
    value, bang, _ = written.partition("!")
    value = value.strip()
    if name == "display" and not value.startswith(_DISPLAYS):  # browsers ignore what is unknown
        return None
    if name in OF_BOX:
        return _Declaration(name, value, bool(bang), MAY_HIDE if may_hide_box(name, value) else 0)
    own = _effects_of({name: value})
    concerns = MAY_HIDE if own.is_gone or risks(own) else 0
    concerns |= {True: BLOCK, False: INLINE, None: 0}[own.is_block]
    return _Declaration(name, value, bool(bang), concerns)


# Styles differ from page to page, but nearly all their declarations recur.
_declaration = by_text(_parsed_declaration, megabytes=6)


def _effects_of(values: dict[str, str], is_gone: bool = False) -> Effects:
    display, background = values.get("display"), None
    if "(" in values.get("background-image", ""):
        background = UNKNOWN
    elif "background" in values:
        background = background_colour(values["background"])
    return Effects(
        is_gone or display == "none",
        _VISIBILITIES.get(values.get("visibility", "")),
        None if display is None else not display.startswith("inline"),
        font_size(values["font-size"]) if "font-size" in values else None,
        colour(values["color"]) if "color" in values else None,
        background,
    )
