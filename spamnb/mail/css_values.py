"""What the values of CSS properties mean: colours, sizes, and boxes that are out of sight."""

import re
from operator import sub
from typing import NamedTuple

from spamnb.memo import by_text

# Red, green, blue and opacity, from 0 to 1. The empty one is a colour that can't be known.
Colour = tuple[float, ...]
UNKNOWN: Colour = ()
FAINT = 0.1
DEFAULT_FONT_PIXELS, TINY_PIXELS = 16.0, 3

_OFF_SCREEN_PIXELS = 500
_WIDEST_SCREEN_PIXELS = 4000
_PIXELS_IN = {"pt": 4 / 3, "pc": 16, "in": 96, "cm": 38, "mm": 3.8, "rem": 16, "vw": 10, "vh": 10}
_BOX_PIXELS_IN = _PIXELS_IN | {"em": DEFAULT_FONT_PIXELS, "%": 10}
_SHARE_OF_PARENT = {"em": 1, "ex": 0.5, "ch": 0.5, "%": 0.01}
_LENGTH = re.compile(r"(?<![\w.#-])([-+]?(?:\d{1,9}\.?\d{0,9}|\.\d{1,9}))([a-z%]*+)")
_OVERFLOWS = ("overflow", "overflow-x", "overflow-y")
_SIZES = ("height", "max-height", "width", "max-width")
_OFFSETS = ("text-indent", "margin-left", "margin-top", "margin", "transform")
_POSITIONED_OFFSETS = ("left", "top", "right")
OF_BOX = frozenset(
    ("opacity", "filter", "clip", "clip-path", "position")
    + (*_OVERFLOWS, *_SIZES, *_OFFSETS, *_POSITIONED_OFFSETS)
)


class Font(NamedTuple):
    """A size in pixels, or a share of the parent's."""

    size: float
    is_relative: bool = False

    def pixels(self, parents: float) -> float:
        return self.size * parents if self.is_relative else self.size


def is_faint(text: Colour, background: Colour) -> bool:
    if text == UNKNOWN:
        return False
    contrast = max(map(abs, map(sub, text[:3], background)), default=1)
    return contrast * text[3] < FAINT


def may_hide_box(name: str, value: str) -> bool:
    """Of each pair of declarations that hides a box, this holds for one."""
    if name in _SIZES:
        return False
    return is_box_gone({"height": "0", "position": "absolute", name: value})


def is_box_gone(values: dict[str, str]) -> bool:
    return _is_faded(values) or _is_clipped(values) or _is_off(values)


@by_text
def colour(text: str) -> Colour | None:
    """None for what isn't a colour, which browsers ignore."""
    if found := re.fullmatch("#?([0-9a-f]{6})|#([0-9a-f]{3})", text):
        digits = found[1] or "".join(digit * 2 for digit in found[2])
        return (*(channel / 255 for channel in bytes.fromhex(digits)), 1.0)
    if text in ("inherit", "none", "") or len(text) > 100:
        return None
    if text in ("initial", "unknown"):
        return UNKNOWN
    # Loaded here because most colours are written in hex.
    from tinycss2.color4 import parse_color

    try:
        parsed = parse_color(text)
        return (*parsed.to("srgb").coordinates, parsed.alpha)
    except (AttributeError, NotImplementedError, ValueError, ArithmeticError):
        return UNKNOWN if "(" in text else None


def _pixels(value: str) -> list[float]:
    return [float(number) * _BOX_PIXELS_IN.get(unit, 1) for number, unit in _LENGTH.findall(value)]


@by_text
def font_size(value: str) -> Font | None:
    for number, unit in _LENGTH.findall(value.partition("/")[0]):
        if unit in _SHARE_OF_PARENT:
            share = float(number) * _SHARE_OF_PARENT[unit]
            return None if share == 1 else Font(share, is_relative=True)
        if unit or not float(number):  # the shorthand gives a weight as a bare number
            return Font(float(number) * _PIXELS_IN.get(unit, 1))
    return None if value in ("inherit", "smaller", "larger") else Font(DEFAULT_FONT_PIXELS)


@by_text
def background_colour(value: str) -> Colour | None:
    if "url(" in value or "gradient(" in value:
        return UNKNOWN
    found = colour(value) or next(filter(None, map(colour, value.split()[:4])), colour(value))
    return found if not found or found[3] > 1 - FAINT else None if found[3] < FAINT else UNKNOWN


def _is_faded(values: dict[str, str]) -> bool:
    found = _LENGTH.match(
        values.get("opacity") or values.get("filter", "").removeprefix("opacity(")
    )
    return bool(found and float(found[1]) / (100 if found[2] else 1) < FAINT)


def _is_clipped(values: dict[str, str]) -> bool:
    if any(values.get(name) in ("hidden", "clip") for name in _OVERFLOWS):
        sizes = (values.get(name, "") for name in _SIZES)
        if any(size <= 1 for value in sizes for size in _pixels(value)):
            return True
    if "clip" in values and (edges := _pixels(values["clip"])) and max(edges) <= 1:
        return True
    shapes = values.get("clip-path", "") + values.get("transform", "")
    nothing = r"inset\(\s*(?:[5-9]\d|100)%|(?:circle|scale[xy]?)\(\s*0(?![.\d])"
    return bool(shapes and re.search(nothing, shapes))


def _is_off(values: dict[str, str]) -> bool:
    is_positioned = values.get("position") in ("absolute", "fixed", "relative")
    for name, value in values.items():
        if name in _OFFSETS or (is_positioned and name in _POSITIONED_OFFSETS):
            for size in _pixels(value) if "-" in value or name in ("left", "right") else ():
                if not -_OFF_SCREEN_PIXELS < size < _WIDEST_SCREEN_PIXELS:
                    return True
    return False
