"""HTML as a reader sees it."""

from typing import NamedTuple

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser

from spamnb import limits
from spamnb.mail.cascade import Cascade
from spamnb.mail.html_limits import RENAMED, bounded

# Starting the parser takes as long as this many tags.
_START_COST = 5
_GAPS = frozenset(("br", "hr", "img", "input"))
_LINKS = frozenset(("a", RENAMED + "a", "area"))
_NOT_TEXT = ["script", "style", "title", "desc", "metadata"]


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


def render(source: str) -> Page:
    source, cost, was_cut = bounded(source)
    tree = LexborHTMLParser(source, options=LexborDocumentOptions.WO_EVENTS)
    # Within <svg> and <math> these can nest, and each would repeat the text of all below it.
    styles = (each for each in tree.tags("style") if each.attrs.get("media") != "print")
    sheets = [each.text(deep=False) for each in styles]
    assert tree.root and tree.root.parent
    cascade = Cascade(tree.root.parent, "".join(sheets))
    look_of = cascade.of
    tree.strip_tags(_NOT_TEXT)
    nodes = list(tree.body.traverse(include_text=True)) if tree.body else []
    own: list[str] = []
    quoted: list[str] = []
    hidden: list[str] = []
    links: list[tuple[str, str]] = []
    images: list[str] = []
    shown, last_block = own, 0
    for node in nodes:
        if (text := node.text_content) is not None:
            if text.isspace():
                shown.append(" ")
                continue
            look, block = look_of(node.parent)
            if not look.is_readable:
                hidden.append(text)
                continue
            shown = quoted if look.is_quoted else own
            if block != last_block:
                shown.append("\n")
                last_block = block
            shown.append(text.replace("\n", " "))
        elif (tag := node.tag) in _GAPS:
            shown.append("\n")
            if tag == "img" and len(images) < limits.LINKS and look_of(node.parent)[0].is_own:
                images.append(node.attrs.get("src") or "")
        elif tag in _LINKS and len(links) < limits.LINKS and (target := node.attrs.get("href")):
            label = first.text_content if (first := node.first_child) else ""
            if (look := look_of(node)[0]).is_own and (look.is_readable or label is None):
                links.append((target, label or ""))
    cascade.close()
    cost = max(cost, len(nodes) // 2) + _START_COST
    return Page("".join(own), "".join(quoted), " ".join(hidden), links, images, was_cut, cost)
