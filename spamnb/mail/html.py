"""HTML as a reader sees it.

What is hidden or quoted is cut out of the tree, and the parser then gives the text of the rest.
"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode

from spamnb import limits
from spamnb.mail.cascade import Cascade
from spamnb.mail.hiding import Hiding
from spamnb.mail.html_limits import RENAMED, bounded

# Starting the parser takes as long as this many tags.
_START_COST = 5
_NOT_TEXT = {"script", "style", "title", "desc", "metadata"}
_LINKS = f"a,{RENAMED}a,area"
# Some have nothing to click on, and nested ones each repeat the text of all within them.
_TRIED_LINKS = 10 * limits.LINKS


class Page(NamedTuple):
    """`links` are what can be clicked, each with its text. `images` are addresses, with alt texts.

    `cost` is the share of `limits.HTML_TAGS` that it took.
    """

    visible: str
    quoted: str
    hidden: str
    links: list[tuple[str, str]]
    images: list[tuple[str, str]]
    was_cut: bool
    cost: int


def render(source: str) -> Page:
    source, tags, was_cut = bounded(source)
    cost = tags + _START_COST
    tree = LexborHTMLParser(source, options=LexborDocumentOptions.WO_EVENTS)
    if (body := tree.body) is None:
        return Page("", "", "", [], [], was_cut, cost)
    cascade = Cascade(tree)
    for each in cascade.tagged(_NOT_TEXT):
        each.decompose()
    hidden = _cut_hidden(body, cascade)
    quotes = [each for each in cascade.quotes() if each.parent]
    for each in quotes:
        each.insert_before(" ")
        body.insert_after(each, move=True)
    links = list(islice(_links(body), limits.LINKS))
    images = [
        (each.attrs.get("src") or "", each.attrs.get("alt") or "")
        for each in body.css("img")[: limits.LINKS]
    ]
    for each in cascade.inline():  # so that no tag or comment splits a word
        each.unwrap(delete_empty=True)
    return Page(_text(body), "\n".join(map(_text, quotes)), hidden, links, images, was_cut, cost)


def _cut_hidden(body: LexborNode, cascade: Cascade) -> str:
    hiding, texts = Hiding(cascade), []
    for suspect in cascade.suspects():
        if suspect.parent is None:  # it has been cut out with another
            continue
        for node in list(hiding.hidden_by(suspect)):
            texts.append(node.text(separator=" "))
            (body if node.tag == "html" else node).decompose()
    return " ".join(texts)


def _links(body: LexborNode) -> Iterator[tuple[str, str]]:
    for link in body.css(_LINKS)[:_TRIED_LINKS]:
        label = link.text().strip()
        is_clickable = label or link.tag == "area" or link.css_first("img")
        if is_clickable and (target := link.attrs.get("href") or link.attrs.get("xlink:href")):
            yield target, label


def _text(element: LexborNode) -> str:
    """With a line for each block."""
    element.merge_text_nodes()
    text = element.text(separator="\0", skip_empty=True)  # the parser lets no NUL through
    return text.replace("\n", " ").replace("\0", "\n")
