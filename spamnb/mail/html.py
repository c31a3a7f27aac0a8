"""HTML as a reader sees it."""

from operator import sub
from typing import NamedTuple

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode

from spamnb import limits
from spamnb.mail.css import DEFAULT_FONT_PIXELS, FAINT, Colour, Rule, effects, indexed_rules
from spamnb.mail.html_limits import RENAMED, bounded

_TINY_PIXELS = 3
# Starting the parser takes as long as this many tags.
_START_COST = 5
_BLOCKS = frozenset(
    """address article aside blockquote body button caption center dd details div dl dt fieldset
    figcaption figure footer form h1 h2 h3 h4 h5 h6 header li main nav ol option p pre section
    select summary table td textarea th tr ul""".split()
)
_GAPS = frozenset(("br", "hr", "img", "input"))
_LINKS = frozenset(("a", RENAMED + "a", "area"))
_NOT_TEXT = ["script", "style", "title", "desc", "metadata"]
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


class Page(NamedTuple):
    """`links` are what can be clicked, each with its text; `images` are their addresses.

    `cost` is the share of `limits.HTML_TAGS` that it took.
    """

    visible: str
    quoted: str
    hidden: str
    links: list[tuple[str, str]]
    images: list[str]
    was_cut: bool
    cost: int


class _Look(NamedTuple):
    """How an element's own text appears. `above` holds the keys that rules ask of ancestors."""

    is_gone: bool = False
    is_visible: bool = True
    font: float = DEFAULT_FONT_PIXELS
    colour: Colour = (0, 0, 0, 1)
    background: Colour = (1, 1, 1, 1)
    is_readable: bool = True
    block: int = 0
    is_quoted: bool = False
    above: frozenset[str] = frozenset()


def render(source: str) -> Page:
    source, was_cut = bounded(source)
    tree = LexborHTMLParser(source, options=LexborDocumentOptions.WO_EVENTS)
    sheets = [each.text() for each in tree.tags("style") if each.attrs.get("media") != "print"]
    looks = _Looks(indexed_rules(sheets))
    tree.strip_tags(_NOT_TEXT)
    own: list[str] = []
    quoted: list[str] = []
    hidden: list[str] = []
    links: list[tuple[str, str]] = []
    images: list[str] = []
    shown, block = own, 0
    for node in tree.body.traverse(include_text=True) if tree.body else ():
        if (text := node.text_content) is not None:
            if text.isspace():
                shown.append(" ")
            elif not (look := looks.of(node.parent)).is_readable:
                hidden.append(text)
            else:
                shown = quoted if look.is_quoted else own
                if look.block != block:
                    shown.append("\n")
                    block = look.block
                shown.append(text.replace("\n", " "))
        elif (tag := node.tag) in _GAPS:
            shown.append("\n")
            if tag == "img" and len(images) < limits.LINKS and _is_own(looks.of(node.parent)):
                images.append(node.attrs.get("src") or "")
        elif tag in _LINKS and len(links) < limits.LINKS and (target := node.attrs.get("href")):
            label = node.first_child.text_content if node.first_child else ""
            if _is_own(look := looks.of(node)) and (look.is_readable or label is None):
                links.append((target, label or ""))
    cost = (
        source.count("<") + len(source) * limits.HTML_TAGS // limits.HTML_CHARS // 2 + _START_COST
    )
    return Page("".join(own), "".join(quoted), " ".join(hidden), links, images, was_cut, cost)


def _is_own(look: _Look) -> bool:
    return look.is_visible and not look.is_gone and not look.is_quoted


class _Looks:
    """Works out the cascade only for elements that hold something, and for each only once."""

    def __init__(self, rules: dict[str, list[Rule]]) -> None:
        self._rules = rules
        self._asked_of_ancestors = {k for same in rules.values() for r in same for k in r.above}
        self._known: dict[int, _Look] = {}
        self._matched: dict[object, tuple[str, frozenset[str]]] = {}

    def of(self, node: LexborNode | None) -> _Look:
        unknown, look = [], None
        while node is not None and (look := self._known.get(node.mem_id)) is None:
            unknown.append(node)
            node = node.parent
        look = look or _Look()
        for each in reversed(unknown):
            look = self._known[each.mem_id] = self._inherited(look, each)
        return look

    def _inherited(self, parent: _Look, node: LexborNode) -> _Look:
        if parent.is_gone or not node.is_element_node:
            return parent
        is_gone, is_visible, font, colour, background, is_readable, block, is_quoted, above = parent
        tag, attributes = (node.tag or "").removeprefix(RENAMED), node.attributes
        declarations, classes = _implied(tag, attributes), attributes.get("class")
        if self._rules:
            case = (tag, classes, attributes.get("id"), above)
            if case not in self._matched:
                self._matched[case] = self._match(*case)
            from_sheets, above = self._matched[case]
            declarations += from_sheets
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
            is_readable = is_visible and not is_gone and font >= _TINY_PIXELS
            if is_readable and colour:
                contrast = max(map(abs, map(sub, colour[:3], background)), default=1)
                is_readable = contrast * colour[3] >= FAINT
        if tag == "blockquote" or classes:
            is_quoted = is_quoted or attributes.get("type") == "cite" or classes in _QUOTE_CLASSES
        block = node.mem_id if is_block else block
        return _Look(
            is_gone, is_visible, font, colour, background, is_readable, block, is_quoted, above
        )

    def _match(
        self, tag: str, classes: str | None, name: str | None, above: frozenset[str]
    ) -> tuple[str, frozenset[str]]:
        """The sheets' declarations for an element, and what its children have above them."""
        keys = {"*", tag, f"#{name or ''}".lower()}
        keys.update(f".{each}" for each in (classes or "").lower().split()[: limits.CLASSES])
        found = [
            rule
            for key in keys & self._rules.keys()
            for rule in self._rules[key]
            if rule.own <= keys and rule.above <= above
        ]
        declarations = "".join(f"{rule.declarations};" for rule in sorted(found))
        asked = keys & self._asked_of_ancestors
        is_new = not asked <= above and len(above) < limits.CLASSES
        return declarations[-limits.STYLE_CHARS // 2 :], above | asked if is_new else above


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
