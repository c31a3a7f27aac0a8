"""Style sheets, as rules that can be looked up by an element's tag, classes and id."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from spamnb import limits
from spamnb.mail.css import COMMENT, concerns_of, effects, is_telling
from spamnb.memo import remembered

_ON_EVERY_SCREEN = ("@media screen", "@media all", "@media only screen", "@media only all")
_MAX_RULES = 2000
_RULES_PER_KEY, _RULES_PER_ELEMENT = 20, 60
# Half of what is read for an element, so that its own style has room.
_DECLARED_CHARS = limits.STYLE_CHARS // 2
_SELECTOR_CHARS = 200
_NESTING = 9
# About what a selector holds in memory, and each name in it.
_SELECTOR_BYTES, _NAME_BYTES = 800, 200

# Tag names, .classes and #ids.
Keys = frozenset[str]


class _Selector(NamedTuple):
    """It fits an element that has all of `own`, within elements that have all of `above`.

    One that isn't `is_plain` asks for more, and so may or may not apply.
    """

    specificity: tuple[int, int, int]
    key: str
    own: Keys
    above: Keys
    is_plain: bool

    @property
    def size(self) -> int:
        return _SELECTOR_BYTES + _NAME_BYTES * (len(self.own) + len(self.above))


class StyleSheet:
    """Only the rules that bear on visibility.

    `concerns` says what rules could do to an element that has some key. Its ancestors count only if
    it has one of the `nested_keys`.
    """

    def __init__(self, text: str) -> None:
        self._rules: dict[str, list[tuple[int, _Selector, str, bool]]] = {}
        self.asked_of_ancestors: set[str] = set()
        self.concerns: dict[str, int] = {}
        self.nested_keys: set[str] = set()
        self.size = 2 * text.__sizeof__()
        position = 0
        for selectors, declarations, is_conditional in _rules(text.lower()):
            for written in selectors.split(",") if is_telling(declarations) else ():
                if (position := position + 1) > _MAX_RULES:
                    return
                if len(written := written.strip()) <= _SELECTOR_CHARS:
                    selector = _selector(written)
                    self.size += selector.size
                    same_key = self._rules.setdefault(selector.key, [])
                    same_key.append((position, selector, declarations, is_conditional))
                    del same_key[:-_RULES_PER_KEY]
                    if selector.above:
                        self.asked_of_ancestors |= selector.above
                        self.nested_keys.add(selector.key)
                    is_certain = selector.is_plain and not is_conditional
                    if is_certain and (concerns := concerns_of(declarations)):
                        self.concerns[selector.key] = self.concerns.get(selector.key, 0) | concerns

    def match(self, own: Sequence[str], above: Keys) -> str:
        """The declarations for an element that has these keys."""
        keys = set(own)
        rules = chain.from_iterable(filter(None, map(self._rules.get, own)))
        found = [
            (selector.specificity, position, text, selector.is_plain and not is_conditional)
            for position, selector, text, is_conditional in islice(rules, _RULES_PER_ELEMENT)
            if selector.own <= keys and selector.above <= above
        ]
        declarations = ""
        for _, _, text, is_certain in sorted(found, reverse=True):
            declarations = f"{text if is_certain else _showing(text)};{declarations}"
            if len(declarations) > _DECLARED_CHARS:
                break
        return declarations[-_DECLARED_CHARS:]


def keys_of(classes: str | None, name: str | None) -> list[str]:
    """From an element's class and id attributes."""
    keys = [f"#{name.lower()}"] if name else []
    if classes:
        keys += ["." + each for each in classes.lower().split()[: limits.CLASSES]]
    return keys


# A sender uses one sheet for all its mail.
style_sheet = remembered(StyleSheet, 8, lambda _, sheet: sheet.size)


def _rules(sheet: str) -> Iterator[tuple[str, str, bool]]:
    """Each rule's selectors and declarations, and whether an at-rule makes it conditional."""
    conditions: list[str] = []
    if "/*" in sheet:
        sheet = re.sub(COMMENT, "", sheet)
    for block in sheet.replace("<!--", "").replace("-->", "").split("}"):
        if "{" not in block:
            del conditions[-1:]
            continue
        *openings, selectors, declarations = block.split("{")
        for opening in openings[: _NESTING - len(conditions)]:
            conditions.append(" ".join(opening.rpartition(";")[2].split()))
        selectors = selectors.rpartition(";")[2]
        if "@media print" not in conditions and "@" not in selectors:
            is_conditional = not set(conditions).issubset(_ON_EVERY_SCREEN)
            yield selectors, declarations[-_DECLARED_CHARS:], is_conditional


def _showing(declarations: str) -> str:
    """What is left of a rule that only some readers get: it can show text, but not hide it."""
    found = effects(declarations)
    if found.is_gone or found.is_visible is False or (found.font and found.font.size < 1):
        return ""
    has_colours = found.colour is not None or found.background is not None
    return f"{declarations};color:unknown!" if has_colours else declarations


def _parsed_selector(written: str) -> _Selector:
    plain = written
    if not (is_plain := bool(re.fullmatch(r"[\w\s.#>*-]*+", written))):
        plain = re.sub(r"\[[^\]]*+\]?|:++[\w-]*+(?:\([^)]*+\)?)?|[^\s>]*+\s*+[+~]", "", written)
    compounds = plain.replace(">", " ").rsplit(None, 1)
    above, own = (re.findall(r"[.#]?[\w-]++", each) for each in ["", "", *compounds][-2:])
    kinds = [key[0] for key in above + own]
    ids, classes = kinds.count("#"), kinds.count(".")
    specificity = (ids, classes, len(kinds) - ids - classes)
    return _Selector(specificity, min(own, default="*"), frozenset(own), frozenset(above), is_plain)


_selector = remembered(_parsed_selector, 3, lambda _, selector: selector.size)
