"""Patterns that need Unicode's properties, which only `regex` knows."""

from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from regex import Pattern


@cache
def pattern(source: str) -> "Pattern[str]":
    # Loaded here because that takes a sixth of a delivery's time, and most mail needs none.
    import regex

    return regex.compile(source)
