"""The few things that CSS says about whether text can be seen."""

import re
from typing import NamedTuple

from spamnb.memo import by_text

# Red, green, blue and opacity, from 0 to 1. The empty one is a colour that can't be known.
Colour = tuple[float, ...]
UNKNOWN: Colour = ()
FAINT = 0.1
DEFAULT_FONT_PIXELS = 16.0
COMMENT = r"(?s)/\*.*?(?:\*/|\Z)"

_OFF_SCREEN_PIXELS = 500
_WIDEST_SCREEN_PIXELS = 4000
_PIXELS_IN = {"pt": 4 / 3, "pc": 16, "in": 96, "cm": 38, "mm": 3.8, "rem": 16, "vw": 10, "vh": 10}
_SHARE_OF_PARENT = {"em": 1, "ex": 0.5, "ch": 0.5, "%": 0.01}
_LENGTH = re.compile(r"(?<![\w.#-])([-+]?(?:\d{1,9}\.?\d{0,9}|\.\d{1,9}))([a-z%]*+)")
_OF_TEXT = re.compile(
    r";\s*+(?:display|visibility|color|font(?:-size)?|background(?:-color|-image)?)\s*+:[^;]*+"
)
_NEGATIVE = re.compile(r"-[\d.]")
_SHORTHANDS = {"font": "font-size", "background-color": "background"}
_HIDING_PROPERTIES = ("opacity", "overflow", "clip", "scale", "position")
_OVERFLOWS = ("overflow", "overflow-x", "overflow-y")
_DISPLAYS = tuple(
    "none block inline flex grid flow table list-item contents in unset revert -".split()
)


class Effects(NamedTuple):
    """What declarations do to an element. None leaves a thing as it is inherited.

    No child can undo `is_gone`. `font` is a size in pixels, or a share of the parent's.
    """

    is_gone: bool = False
    is_visible: bool | None = None
    is_block: bool | None = None
    font: tuple[float, bool] | None = None
    colour: Colour | None = None
    background: Colour | None = None


@by_text
def effects(declarations: str) -> Effects:
    text = ";" + declarations.lower()
    if "/*" in text:
        text = re.sub(COMMENT, "", text)
    found = _effects_on_text("".join(_OF_TEXT.findall(text)))
    # Few styles do anything that could put a whole box out of sight.
    if _NEGATIVE.search(text) or any(map(text.__contains__, _HIDING_PROPERTIES)):
        values = _cascaded(text)
        if _is_faded(values) or _is_clipped(values) or _is_off(values):
            return found._replace(is_gone=True)
    return found


@by_text
def _effects_on_text(declarations: str) -> Effects:
    values = _cascaded(declarations)
    display, visibility = values.get("display"), values.get("visibility")
    background = _background(values["background"]) if "background" in values else None
    return Effects(
        is_gone=display == "none",
        is_visible={"visible": True, "hidden": False, "collapse": False}.get(visibility or ""),
        is_block=None if display is None else not display.startswith("inline"),
        font=_font_size(values["font-size"]) if "font-size" in values else None,
        colour=colour(values["color"]) if "color" in values else None,
        background=UNKNOWN if "(" in values.get("background-image", "") else background,
    )


@by_text
def colour(text: str) -> Colour | None:
    """None for what isn't a colour, which browsers ignore."""
    if found := re.fullmatch("#?([0-9a-f]{6})|#([0-9a-f]{3})", text):
        digits = found[1] or "".join(digit * 2 for digit in found[2])
        return (*(channel / 255 for channel in bytes.fromhex(digits)), 1.0)
    if text in ("inherit", "none", "") or len(text) > 100:
        return None
    # Loaded here because most colours are written in hex.
    from tinycss2.color4 import parse_color

    try:
        parsed = parse_color(text)
        return (*parsed.to("srgb").coordinates, parsed.alpha)
    except (AttributeError, NotImplementedError, ValueError, ArithmeticError):
        return UNKNOWN if "(" in text or text in ("initial", "unknown") else None


def _cascaded(declarations: str) -> dict[str, str]:
    values: dict[str, str] = {}
    important: dict[str, str] = {}
    for declaration in declarations.split(";"):
        name, colon, written = declaration.partition(":")
        if not colon:
            continue
        name = name.strip()
        value, bang, _ = written.lstrip().partition("!")
        if name != "display" or value.startswith(_DISPLAYS):  # browsers ignore what they don't know
            (important if bang else values)[_SHORTHANDS.get(name, name)] = value.rstrip()
    return values | important


def _pixels(value: str) -> list[float]:
    units = _PIXELS_IN | {"em": DEFAULT_FONT_PIXELS, "%": 10}
    return [float(number) * units.get(unit, 1) for number, unit in _LENGTH.findall(value)]


def _font_size(value: str) -> tuple[float, bool] | None:
    for number, unit in _LENGTH.findall(value.partition("/")[0]):
        if unit in _SHARE_OF_PARENT:
            return float(number) * _SHARE_OF_PARENT[unit], True
        if unit or not float(number):  # the shorthand gives a weight as a bare number
            return float(number) * _PIXELS_IN.get(unit, 1), False
    return None if value in ("inherit", "smaller", "larger") else (DEFAULT_FONT_PIXELS, False)


def _background(value: str) -> Colour | None:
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
        sizes = (values.get(name, "") for name in ("height", "max-height", "width", "max-width"))
        if any(size <= 1 for value in sizes for size in _pixels(value)):
            return True
    if "clip" in values and (edges := _pixels(values["clip"])) and max(edges) <= 1:
        return True
    shapes = values.get("clip-path", "") + values.get("transform", "")
    nothing = r"inset\(\s*(?:[5-9]\d|100)%|(?:circle|scale[xy]?)\(\s*0(?![.\d])"
    return bool(shapes and re.search(nothing, shapes))


def _is_off(values: dict[str, str]) -> bool:
    names = ["text-indent", "margin-left", "margin-top", "margin", "transform"]
    if values.get("position") in ("absolute", "fixed", "relative"):
        names += ("left", "top", "right")
        far = (size for name in ("left", "right") for size in _pixels(values.get(name, "")))
        if any(size >= _WIDEST_SCREEN_PIXELS for size in far):
            return True
    offsets = (values[name] for name in names if "-" in values.get(name, ""))
    return any(size <= -_OFF_SCREEN_PIXELS for value in offsets for size in _pixels(value))
