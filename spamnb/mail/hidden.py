"""Finding the parts of an HTML page that its styles hide from the reader."""

import re
from collections.abc import Iterator

# A quote opens a value only after "=", so a stray apostrophe can't swallow the page.
_ATTRIBUTES = r"""[^>=]*+(?:=\s*+(?:"[^"]{0,2000}+"|'[^']{0,2000}+')?[^>=]*+)*"""
TAG = re.compile(rf"<(?=[a-zA-Z/!?])/?([a-zA-Z0-9]*+){_ATTRIBUTES}>?")
_VOID_TAGS = frozenset("area base br col embed hr img input link meta source wbr".split())

# Each starts with a fixed string, which makes searching many times quicker than one alternation.
_ZERO = r"0(?:\.0++)?(?![.\d])"
_REMOVALS = (r"display\s*+:\s*+none", r"visibility\s*+:\s*+hidden", rf"opacity\s*+:\s*+{_ZERO}")
_HIDDEN_ATTRIBUTE = r"hidden(?<=\shidden)(?=[\s=/>])"
_TINY = rf"font-size\s*+:\s*+(?:{_ZERO}|[01](?:\.\d++)?p[xt])"
_WHITE = r"""color(?<![\w-]color)\s*+[:=]\s*+["']?(?:#?fff(?:fff)?|white)\b"""
_NOT_WHITE = r"""\s*+[:=]\s*+["']?+(?!#?fff|white)"""
_BACKGROUNDS = ("bgcolor" + _NOT_WHITE, "background(?:-color|-image)?" + _NOT_WHITE)
_CLASS = r"""class\s*+=\s*+["']?([\w -]*+)"""
# Each way of hiding, with the property by which a child can show itself again, if there is one.
_RULES = {**dict.fromkeys((*_REMOVALS, _HIDDEN_ATTRIBUTE), ""), _TINY: "font-size", _WHITE: "color"}
_SEARCHES = {pattern: re.compile(pattern) for pattern in _RULES}


def hidden_spans(page: str, style_sheets: list[str]) -> Iterator[tuple[int, int]]:
    """Where hidden elements start and end in a page, which must be in lower case."""
    position = 0
    for clue, rule in _clues(page, style_sheets):
        if clue < position:
            continue
        tag = TAG.match(page, max(page.rfind("<", position, clue), position))
        position = clue
        if not tag or tag.end() <= clue:
            continue
        if rule == _HIDDEN_ATTRIBUTE and page.count('"', tag.start(), clue) % 2:
            position = tag.end()  # a word within another attribute's value
        elif tag[1] in _VOID_TAGS or tag[0][1] == "/":
            position = tag.end()
        else:
            position = _hidden_end(page, tag, _RULES.get(rule, ""))
            yield tag.start(), position


def _clues(page: str, style_sheets: list[str]) -> list[tuple[int, str]]:
    clues = []
    for rule, search in _SEARCHES.items():
        places = [found.start() for found in search.finditer(page)]
        if places and rule == _WHITE and any(re.search(each, page) for each in _BACKGROUNDS):
            continue  # white text may be meant to be read
        clues += [(place, rule) for place in places]
    if classes := _hidden_classes(style_sheets):
        named = re.finditer(_CLASS, page)
        clues += [(it.start(), _CLASS) for it in named if not classes.isdisjoint(it[1].split())]
    return sorted(clues)


def _hidden_end(page: str, opening: re.Match[str], undone_by: str) -> int:
    if undone_by and any(_SEARCHES[removal].search(opening[0]) for removal in _REMOVALS):
        undone_by = ""
    depth = 1
    for tag in TAG.finditer(page, opening.end()):
        if undone_by and undone_by in tag[0]:
            return tag.start()
        if tag[1] == opening[1]:
            depth += -1 if tag[0][1] == "/" else 1
            if not depth:
                return tag.end()
    return len(page)


def _hidden_classes(style_sheets: list[str]) -> set[str]:
    classes: set[str] = set()
    responsive = []
    for sheet in style_sheets:
        plain, _, conditional = sheet.lower().partition("@media")
        position = 0
        places = [found.start() for rule in _REMOVALS for found in _SEARCHES[rule].finditer(plain)]
        for place in sorted(places):
            start = plain.rfind("}", position, place) + 1 or position
            selectors = plain[start:place].partition("{")[0]
            classes.update(re.findall(r"\.([\w-]++)\s*+(?:,|\Z)", selectors))
            position = place
        responsive.append(conditional)
    # A media query can show again what a plain rule hides.
    return classes and classes.difference(re.findall(r"\.([\w-]++)", "".join(responsive)))
