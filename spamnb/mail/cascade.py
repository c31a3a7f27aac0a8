"""What styles, sheets and old-fashioned attributes do to a page's elements."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from itertools import compress
from typing import Any

from selectolax.lexbor import LexborHTMLParser, LexborNode

from spamnb import limits
from spamnb.mail.css import BLOCK, INLINE, MAY_HIDE, Effects, concerns_of, effects
from spamnb.mail.html_limits import RENAMED
from spamnb.mail.stylesheets import Keys, keys_of, style_sheet

# What browsers do before any style applies.
_ALWAYS_BLOCKS = frozenset(("html", "head", "body", "br", "hr", "img", "input"))
_BLOCKS = _ALWAYS_BLOCKS.union(
    """address article aside blockquote button caption center dd details div dl dt fieldset
    figcaption figure footer form h1 h2 h3 h4 h5 h6 header li main nav ol option p pre section
    select summary table tbody td text textarea th tr ul""".split()
)
_CLOSED = "audio datalist dialog iframe noembed noframes rp video".split()
_BUILT_IN = {
    **dict.fromkeys(_CLOSED, "display:none;"),
    "a": "color:#00e;",
    "details": "visibility:hidden;",
    "summary": "visibility:visible;",
}
_CONCEALING_TAGS = frozenset((*_CLOSED, "details"))
_COLOURED_TAGS = frozenset(("body", "font", RENAMED + "font"))
_QUOTE_CLASSES = {"gmail_quote", "yahoo_quoted", "moz-forward-container", "protonmail_quote"}
_OLD_ATTRIBUTES = frozenset("background bgcolor color hidden open size text".split())


class Cascade:
    """An element's styles are worked out only when they are asked for."""

    def __init__(self, tree: LexborHTMLParser) -> None:
        assert tree.root
        self._css, self._nodes = tree.css, list(tree.root.traverse())
        self._tags = [each.tag for each in self._nodes]
        self._tag_set = set(self._tags)
        # Within <svg> and <math> these can nest, and each would repeat the text of all below it.
        styles = (each for each in self.tagged({"style"}) if each.attrs.get("media") != "print")
        sheet = "".join([each.text(deep=False) for each in styles])
        self._sheet = style_sheet(sheet) if sheet else None
        self._by_class: defaultdict[str | None, list[LexborNode]] = defaultdict(list)
        for each in self._css("[class]"):
            self._by_class[each.attrs["class"]].append(each)
        self._own: dict[int, Effects] = {}
        self._matched: dict[object, str] = {}
        self._above: dict[int, Keys] = {}
        # Whether it is a block, for each element that a style has made other than its tag would.
        self._displayed: dict[int, bool] = {}

    def tagged(self, tags: Set[str]) -> list[LexborNode]:
        if self._tag_set.isdisjoint(tags):
            return []
        return list(compress(self._nodes, map(tags.__contains__, self._tags)))

    def suspects(self) -> Iterable[LexborNode]:
        """The few elements that could hide text, or join or part words."""
        found = self.tagged(_CONCEALING_TAGS)
        for each in self._css("[style]"):
            concerns = concerns_of(each.attrs["style"] or "")
            if concerns and _is_concerned(each, concerns):
                found.append(each)
        for each in self._css("[hidden],[bgcolor]") + self.tagged(_COLOURED_TAGS):
            if concerns_of(_implied(_tag(each), each.attributes)):
                found.append(each)
        if self._sheet and self._sheet.concerns:
            for elements, concerns in self._named_by(self._sheet.concerns):
                found += [each for each in elements if _is_concerned(each, concerns)]
        return {each.mem_id: each for each in found}.values()

    def _named_by(self, keys: dict[str, int]) -> Iterator[tuple[list[LexborNode], int]]:
        """The elements that have one of a sheet's keys, with what its rules could do to them."""
        if "*" in keys:
            yield self._css("*"), keys["*"]
        if tags := {tag for tag in self._tag_set if tag and tag.removeprefix(RENAMED) in keys}:
            yield from (([each], keys[_tag(each)]) for each in self.tagged(tags))
        for classes, elements in self._by_class.items():
            yield from ((elements, keys[key]) for key in keys_of(classes, None) if key in keys)
        for each in self._css("[id]"):
            yield from (([each], keys[key]) for key in keys_of(None, each.id) if key in keys)

    def quotes(self) -> list[LexborNode]:
        found = [each for each in self.tagged({"blockquote"}) if each.attrs.get("type") == "cite"]
        for classes, elements in self._by_class.items():
            if classes and not _QUOTE_CLASSES.isdisjoint(classes.split()):
                found += elements
        by_id = {each.mem_id: each for each in found if each.tag not in _ALWAYS_BLOCKS}
        self._displayed |= dict.fromkeys(by_id, True)
        return list(by_id.values())

    def inline(self) -> list[LexborNode]:
        """The elements and comments that don't break a line, once the others have been found."""
        for each in self.tagged({"tspan"}):  # in SVG, one with a place of its own starts a line
            self._displayed[each.mem_id] = "x" in each.attrs
        nodes = zip(self._nodes, self._tags, strict=True)
        if not (displayed := self._displayed):
            return [each for each, tag in nodes if tag not in _BLOCKS]
        return [each for each, tag in nodes if not displayed.get(each.mem_id, tag in _BLOCKS)]

    def own(self, element: LexborNode) -> Effects:
        """Its own effects, without what it inherits."""
        if (found := self._own.get(element.mem_id)) is None:
            tag, attributes = _tag(element), element.attributes
            declarations = _implied(tag, attributes) + self._from_sheet(element, tag, attributes)
            declarations += attributes.get("style") or ""
            found = self._own[element.mem_id] = effects(declarations)
            if found.is_block not in (None, tag in _BLOCKS) and tag not in _ALWAYS_BLOCKS:
                self._displayed[element.mem_id] = bool(found.is_block)
        return found

    def _from_sheet(self, element: LexborNode, tag: str, attributes: dict[str, Any]) -> str:
        if not self._sheet:
            return ""
        keys = (*keys_of(attributes.get("class"), attributes.get("id")), tag, "*")
        is_nested = not self._sheet.nested_keys.isdisjoint(keys)
        key = (keys, self._keys_above(element) if is_nested else frozenset[str]())
        if (declarations := self._matched.get(key)) is None:
            declarations = self._matched[key] = self._sheet.match(*key)
        return declarations

    def _keys_above(self, element: LexborNode) -> Keys:
        """Those of its ancestors' keys that rules ask for."""
        assert self._sheet
        unknown, node = [], element.parent
        while node and node.is_element_node and node.mem_id not in self._above:
            unknown.append(node)
            node = node.parent
        above = self._above.get(node.mem_id if node else 0, frozenset())
        for node in reversed(unknown):
            keys = (_tag(node), *keys_of(node.attrs.get("class"), node.id))
            asked = self._sheet.asked_of_ancestors.intersection(keys)
            if not asked <= above and len(above) < limits.CLASSES:
                above |= asked
            self._above[node.mem_id] = above
        return above


def _is_concerned(element: LexborNode, concerns: int) -> bool:
    if concerns & MAY_HIDE:
        return True
    tag = element.tag
    return tag not in _ALWAYS_BLOCKS and bool(concerns & (INLINE if tag in _BLOCKS else BLOCK))


def _tag(element: LexborNode) -> str:
    return (element.tag or "").removeprefix(RENAMED)


def _implied(tag: str, attributes: dict[str, str | None]) -> str:
    """The styles that a tag and its old-fashioned attributes stand for."""
    implied = "" if "open" in attributes else _BUILT_IN.get(tag, "")
    if _OLD_ATTRIBUTES.isdisjoint(attributes):
        return implied
    if "hidden" in attributes:
        implied += "display:none;"
    if "bgcolor" in attributes:
        implied += f"background:{attributes['bgcolor']};"
    if attributes.get("background"):
        implied += "background:url();"
    if tag in ("font", "body"):
        implied += f"color:{attributes.get('color' if tag == 'font' else 'text') or ''};"
        if "size" in attributes:
            implied += "font-size:medium;"
    return implied
