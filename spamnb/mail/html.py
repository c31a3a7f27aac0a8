"""HTML as a reader sees it. Every pattern here runs in linear time, whatever is left unclosed."""

import re
from functools import cache
from html import unescape
from typing import NamedTuple

# A quote opens a value only after "=", so a stray apostrophe can't swallow the page.
_ATTRIBUTES = r"""[^>=]*+(?:=\s*+(?:"[^"]{0,2000}+"|'[^']{0,2000}+')?[^>=]*+)*+"""
_UNSEEN = re.compile(
    r"<(?:!--(?:-?>|.*?(?:--!?>|\Z))|(style|script|title)\b.*?(?:</\1\s*+>|\Z))", re.I | re.S
)
_TAG = re.compile(rf"<(?=[a-zA-Z/!?])/?([a-zA-Z0-9]*+){_ATTRIBUTES}>?")
_LINK = re.compile(r"""(?:href|src)\s*+=\s*+["']?([^\s"'>]++)""", re.I)
# A browser draws every other tag, unknown ones too, without breaking the word around it.
_BREAKING_TAGS = """address article aside blockquote body br button caption center dd div dl dt
    fieldset figure footer form h1 h2 h3 h4 h5 h6 head header hr html img input li main nav ol
    option p pre section select table tbody td textarea tfoot th thead tr ul""".split()
_GAPS = {spelling(tag): " " for tag in _BREAKING_TAGS for spelling in (str, str.upper, str.title)}
_VOID_TAGS = frozenset("area base br col embed hr img input link meta source wbr".split())

_REMOVED = r"display\s*+:\s*+none|visibility\s*+:\s*+hidden|opacity\s*+:\s*+0(?:\.0++)?(?![.\d])"
_TINY = r"font-size\s*+:\s*+(?:0(?:\.0++)?(?![.\d])|[01](?:\.\d++)?p[xt])"
_WHITE = r"""(?<![\w-])color\s*+[:=]\s*+["']?(?:#?fff(?:fff)?|white)\b"""
_BACKGROUND = r"""(?:bgcolor|background(?:-color|-image)?)\s*+[:=]\s*+["']?+(?!#?fff|white)"""
_HINTS = ("none", "hidden", "opacity", "font-size", "fff", "white")


class Page(NamedTuple):
    visible: str
    hidden: str
    links: list[str]


def render(source: str) -> Page:
    """Split HTML into the text a reader sees, the text they don't, and link targets."""
    markup = _UNSEEN.sub("", source)
    shown, hidden = _separate_hidden(markup, source)
    links = _LINK.findall(markup)
    return Page(_text(shown), _text(hidden), _entities(" ".join(links)).split())


def _text(markup: str) -> str:
    pieces = _TAG.split(markup)
    pieces[1::2] = [_GAPS.get(tag, "") for tag in pieces[1::2]]
    return _entities("".join(pieces))


def _entities(text: str) -> str:
    if "&" not in text:
        return text
    # Python refuses to convert very long numbers, and no character needs over seven digits.
    text = re.sub(r"&#0*+(\d{8})\d*+|&#0++(?=\d)", lambda m: "&#" + (m[1] or ""), text)
    return unescape(text.replace("&nbsp;", " "))


def _separate_hidden(markup: str, source: str) -> tuple[str, str]:
    lowered = markup.encode("ascii", "replace").lower().decode()  # keeps offsets
    classes = _hidden_classes(source)
    if not classes and not any(hint in lowered for hint in _HINTS):
        return markup, ""
    on_white = not re.search(_BACKGROUND, lowered)
    clue = _clue_pattern(on_white, bool(classes))
    shown, hidden = [], []
    kept_from = position = 0
    while found := clue.search(lowered, position):
        tag = _TAG.match(lowered, max(lowered.rfind("<", position, found.start()), position))
        position = max(found.end(), tag.end() if tag else 0)
        if not tag or tag.end() < found.end() or tag[1] in _VOID_TAGS or tag[0][1] == "/":
            continue
        undone_by = _hiding_rule(tag[0], on_white, classes)
        if undone_by is not None:
            position = _hidden_end(lowered, tag, undone_by)
            shown.append(markup[kept_from : tag.start()])
            hidden.append(markup[tag.end() : position])
            kept_from = position
    return "".join(shown) + markup[kept_from:], " ".join(hidden)


@cache
def _clue_pattern(on_white: bool, by_class: bool) -> re.Pattern[str]:
    clues = ["display", "hidden", "opacity", _TINY]
    return re.compile("|".join(clues + ["fff", "white"] * on_white + ["class"] * by_class))


def _hiding_rule(tag: str, on_white: bool, classes: set[str]) -> str | None:
    """None for a visible element; else the property by which a child can show again, if any."""
    unquoted = re.sub(r"""=\s*+(?:"[^"]*+"|'[^']*+')""", "", tag)
    if re.search(_REMOVED, tag) or re.search(r"\shidden[\s=/>]", unquoted):
        return ""
    named = re.search(r"""class\s*+=\s*+["']?([\w -]*+)""", tag)
    if named and not classes.isdisjoint(named[1].split()):
        return ""
    if re.search(_TINY, tag):
        return "font-size"
    return "color" if on_white and re.search(_WHITE, tag) else None


def _hidden_end(lowered: str, opening: re.Match[str], undone_by: str) -> int:
    depth = 1
    for tag in _TAG.finditer(lowered, opening.end()):
        if undone_by and undone_by in tag[0]:
            return tag.start()
        if tag[1] == opening[1]:
            depth += -1 if tag[0][1] == "/" else 1
            if not depth:
                return tag.end()
    return len(lowered)


def _hidden_classes(source: str) -> set[str]:
    sheets = re.findall(r"(?is)<style\b(.*?)(?:</style|\Z)", source)
    classes: set[str] = set()
    for sheet in sheets:
        # A media query can show again what a plain rule hides, or hide it on some screens only.
        plain, _, conditional = sheet.lower().partition("@media")
        for rule in plain.split("}"):
            selectors, _, declarations = rule.partition("{")
            if re.search(f"{_REMOVED}|{_TINY}", declarations):
                classes.update(re.findall(r"\.([\w-]++)\s*+(?:,|\Z)", selectors))
        classes.difference_update(re.findall(r"\.([\w-]++)", conditional))
    return classes
