"""HTML as a reader sees it. Every pattern here runs in linear time, whatever is left unclosed."""

import re
from functools import lru_cache
from itertools import islice, repeat
from typing import NamedTuple

from spamnb import limits
from spamnb.mail.hidden import TAG, hidden_spans

# Groups: the element's name, unless it is a comment, and its content.
_UNSEEN = re.compile(
    r"<(?:!--(?:-?>|[^-]*+(?:-(?!-!?>)[^-]*+)*(?:--!?>)?)"
    r"|(?i:(style|script|title)\b([^<]*+(?:<(?!/\1)[^<]*+)*)(?:<[^>]*+>?)?))"
)
_LINKS = [re.compile(name + r"""\s*+=\s*+["']?([^\s"'>]++)""") for name in ("href", "src")]
_ENTITY = re.compile(r"(&(?:#[xX]?0{0,200})?[a-zA-Z0-9]{1,32}+;?)")
# A browser draws every other tag, unknown ones too, without breaking the word around it.
_BREAKING_TAGS = """address article aside blockquote body br button caption center dd div dl dt
    fieldset figure footer form h1 h2 h3 h4 h5 h6 head header hr html img input li main nav ol
    option p pre section select table tbody td textarea tfoot th thead tr ul""".split()
_GAPS = {spelling(tag): " " for tag in _BREAKING_TAGS for spelling in (str, str.upper, str.title)}


class Page(NamedTuple):
    visible: str
    hidden: str
    links: list[str]


def render(source: str) -> Page:
    """Split HTML into the text a reader sees, the text they don't, and link targets."""
    pieces = _UNSEEN.split(source)
    markup = "".join(pieces[::3])
    unseen = zip(pieces[1::3], pieces[2::3], strict=True)
    sheets = [content for name, content in unseen if name and name.lower() == "style"]
    # Unlike str.lower, this keeps every offset.
    lowered = markup.encode("ascii", "replace").lower().decode()
    shown, hidden, position = [], [], 0
    for start, end in hidden_spans(lowered, sheets):
        shown.append(markup[position:start])
        hidden.append(markup[start:end])
        position = end
    links = [
        markup[link.start(1) : link.end(1)]
        for pattern in _LINKS
        for link in islice(pattern.finditer(lowered), limits.LINKS)
    ]
    visible = _text("".join(shown) + markup[position:])
    return Page(visible, _text(" ".join(hidden)), _unescape(" ".join(links)).split())


def _text(markup: str) -> str:
    pieces = TAG.split(markup)
    pieces[1::2] = map(_GAPS.get, pieces[1::2], repeat(""))
    return _unescape("".join(pieces))


def _unescape(text: str) -> str:
    pieces = _ENTITY.split(text.replace("&nbsp;", " "))
    pieces[1::2] = map(_entity, pieces[1::2])
    return "".join(pieces)


@lru_cache(maxsize=2048)
def _entity(reference: str) -> str:
    from html import unescape

    return unescape(reference)
