"""How each element's text looks, once styles have been inherited."""

from functools import cache
from itertools import repeat
from operator import sub
from typing import Any, NamedTuple

from selectolax.lexbor import LexborNode

from spamnb import limits
from spamnb.mail.css import DEFAULT_FONT_PIXELS, FAINT, Colour, effects
from spamnb.mail.html_limits import RENAMED
from spamnb.mail.stylesheets import Keys, style_sheet

_TINY_PIXELS = 3
_BLOCKS = frozenset(
    """address article aside blockquote body button caption center dd details div dl dt fieldset
    figcaption figure footer form h1 h2 h3 h4 h5 h6 header li main nav ol option p pre section
    select summary table td textarea th tr ul""".split()
)
# What browsers do before any style applies.
_BUILT_IN = {
    **dict.fromkeys(
        "audio datalist dialog iframe noembed noframes rp video".split(), "display:none;"
    ),
    "a": "color:#00e;",
    "details": "visibility:hidden;",
    "summary": "visibility:visible;",
}
_QUOTE_CLASSES = ("gmail_quote", "yahoo_quoted", "moz-forward-container", "protonmail_quote")
# With `style` and `class`, these are all the attributes that are read.
_RARER_ATTRIBUTES = frozenset("background bgcolor color hidden id open size text type".split())


class Look(NamedTuple):
    """How an element's own text appears. `above` holds what rules ask of ancestors."""

    is_gone: bool = False
    is_visible: bool = True
    font: float = DEFAULT_FONT_PIXELS
    colour: Colour = (0, 0, 0, 1)
    background: Colour = (1, 1, 1, 1)
    is_readable: bool = True
    is_quoted: bool = False
    above: Keys = frozenset()

    @property
    def is_own(self) -> bool:
        return self.is_visible and not self.is_gone and not self.is_quoted


# A memo for the children of one look. From an element's tag and attributes, it gives the element's
# look, the memo for that look, and whether the element is a block.
_Memo = dict[object, tuple[Look, Any, bool]]


class Cascade:
    """Works only on elements that hold something. Pages repeat themselves, so results are kept."""

    def __init__(self, document: LexborNode, sheet: str) -> None:
        self._match = cache(style_sheet(sheet).match) if sheet else None
        self._memos: dict[Look, _Memo] = {Look(): {}}
        self._known = {document.mem_id: (Look(), 0, self._memos[Look()])}

    def close(self) -> None:
        """The memos refer to each other, so they would linger until a garbage collection."""
        for memo in self._memos.values():
            memo.clear()

    def of(self, node: Any) -> tuple[Look, int]:
        """An element's look, and a number that stands for the block that it lies in."""
        known, unknown = self._known, []
        while (found := known.get(node.mem_id)) is None:
            unknown.append(node)
            node = node.parent
        look, block, memo = found
        for node in reversed(unknown):
            attributes = node.attributes
            key: Any = (node.tag, attributes.get("style"), attributes.get("class"))
            if not _RARER_ATTRIBUTES.isdisjoint(attributes):
                key = (key, *map(attributes.get, _RARER_ATTRIBUTES, repeat(False)))
            if (step := memo.get(key)) is None:
                own, is_block = self._inherited(look, node.tag.removeprefix(RENAMED), attributes)
                below = memo if own is look else self._memos.setdefault(own, {})
                step = memo[key] = own, below, is_block
            look, memo, is_block = step
            if is_block:
                block = node.mem_id
            known[node.mem_id] = look, block, memo
        return look, block

    def _inherited(self, parent: Look, tag: str, attributes: dict[str, Any]) -> tuple[Look, bool]:
        is_gone, is_visible, font, colour, background, is_readable, is_quoted, above = parent
        if is_gone:
            return parent, False
        declarations, classes = _implied(tag, attributes), attributes.get("class")
        if self._match:
            from_sheet, above = self._match(tag, classes, attributes.get("id"), above)
            declarations += from_sheet
        if tag == "blockquote" or classes:
            is_quoted = is_quoted or attributes.get("type") == "cite" or classes in _QUOTE_CLASSES
        is_block = tag in _BLOCKS
        if declarations := declarations + (attributes.get("style") or ""):
            own = effects(declarations[: limits.STYLE_CHARS])
            is_gone = own.is_gone
            is_block = is_block if own.is_block is None else own.is_block
            is_visible = is_visible if own.is_visible is None else own.is_visible
            colour = colour if own.colour is None else own.colour
            background = background if own.background is None else own.background
            if own.font:
                font = own.font[0] * (font if own.font[1] else 1)
        look = (is_gone, is_visible, font, colour, background, is_readable, is_quoted, above)
        if look == parent:
            return parent, is_block
        is_readable = is_visible and not is_gone and font >= _TINY_PIXELS
        if is_readable and colour:
            contrast = max(map(abs, map(sub, colour[:3], background)), default=1)
            is_readable = contrast * colour[3] >= FAINT
        return Look(*look[:5], is_readable, is_quoted, above), is_block


def _implied(tag: str, attributes: dict[str, str | None]) -> str:
    """The styles that old-fashioned attributes stand for."""
    implied = "" if "open" in attributes else _BUILT_IN.get(tag, "")
    if "hidden" in attributes:
        implied += "display:none;"
    if "bgcolor" in attributes:
        implied += f"background:{attributes['bgcolor']};"
    if attributes.get("background"):
        implied += "background:url();"
    if tag == "font" or tag == "body":
        implied += f"color:{attributes.get('color' if tag == 'font' else 'text') or ''};"
        implied += "font-size:medium;" * ("size" in attributes)
    return implied
