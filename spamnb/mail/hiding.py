"""Finding what a reader can't see, from the few elements that could hide it."""

from collections.abc import Iterator
from typing import Any

from selectolax.lexbor import LexborNode

from spamnb.mail.cascade import Cascade
from spamnb.mail.css import risks
from spamnb.mail.css_values import DEFAULT_FONT_PIXELS, TINY_PIXELS, is_faint

# What text has where no element says otherwise.
_DEFAULTS = {"font": DEFAULT_FONT_PIXELS, "colour": (0, 0, 0, 1), "background": (1, 1, 1, 1)}


class Hiding:
    def __init__(self, cascade: Cascade) -> None:
        self._own = cascade.own
        self._inherited: dict[str, dict[int, Any]] = {name: {} for name in _DEFAULTS}

    def hidden_by(self, suspect: LexborNode) -> Iterator[LexborNode]:
        """The element itself if it is gone, or else the texts and images that it hides."""
        own = self._own(suspect)
        if own.is_gone:
            yield suspect
            return
        for name in risks(own):
            for parent, leaf in self._heirs(suspect, name):
                if name == "is_visible" or (leaf.is_text_node and self._is_lost(parent, name)):
                    yield leaf

    def _heirs(self, suspect: LexborNode, name: str) -> Iterator[tuple[LexborNode, LexborNode]]:
        """The texts and images that inherit this property from it, each after its parent."""
        parents = [(suspect, suspect.iter(include_text=True, skip_empty=True))]
        while parents:
            parent, children = parents[-1]
            if (child := next(children, None)) is None:
                parents.pop()
            elif child.first_child is None:
                if child.is_text_node or child.tag == "img":
                    yield parent, child
            elif getattr(self._own(child), name) is None:
                parents.append((child, child.iter(include_text=True, skip_empty=True)))

    def _is_lost(self, element: LexborNode, name: str) -> bool:
        if name == "font":
            return bool(self._value(element, "font") < TINY_PIXELS)
        return is_faint(self._value(element, "colour"), self._value(element, "background"))

    def _value(self, element: LexborNode, name: str) -> Any:
        """From the nearest element that sets it. A font's size may depend on the next one's."""
        known, value = self._inherited[name], _DEFAULTS[name]
        path: list[tuple[int, Any]] = []
        node: LexborNode | None = element
        while node and node.is_element_node:
            if node.mem_id in known:
                value = known[node.mem_id]
                break
            path.append((node.mem_id, own := getattr(self._own(node), name)))
            if own is not None and not (name == "font" and own.is_relative):
                break
            node = node.parent
        for key, own in reversed(path):
            if own is not None:
                value = own.pixels(value) if name == "font" else own
            known[key] = value
        return value
