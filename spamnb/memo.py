"""Remembering a function's results within a budget of bytes, since senders choose their size."""

from collections.abc import Callable
from typing import Generic, TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")

_ENTRY_BYTES = 500


class _Memo(dict[Key, Value], Generic[Key, Value]):
    """A hit costs only a dictionary look-up. Once it is full, it starts again."""

    def __init__(
        self, function: Callable[[Key], Value], budget: int, size: Callable[[Key, Value], int]
    ) -> None:
        self._function, self._budget, self._size = function, budget, size
        self._spent = 0

    def __missing__(self, key: Key) -> Value:
        value = self._function(key)
        size = _ENTRY_BYTES + self._size(key, value)
        if self._spent + size > self._budget:
            self.clear()
            self._spent = 0
        if size <= self._budget:
            self[key] = value
            self._spent += size
        return value


def remembered(
    function: Callable[[Key], Value], megabytes: float, size: Callable[[Key, Value], int]
) -> Callable[[Key], Value]:
    """`size` says about how many bytes an argument and its result hold."""
    return _Memo(function, int(megabytes * 1e6), size).__getitem__


def by_text(function: Callable[[str], Value], megabytes: float = 2) -> Callable[[str], Value]:
    """A decorator, for results that are no larger than the text that they come from."""
    return remembered(function, megabytes, lambda text, _: 2 * text.__sizeof__())
