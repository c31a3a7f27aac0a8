"""Several numbers packed into one integer, so that a message's sums take one quick, exact `sum`.

Being exact, a score doesn't depend on the order of the words.
"""

from typing import Any, NamedTuple

Terms = int

_SCALE = float(1 << 40)
_BITS = 64
_SHIFTS = range(0, 5 * _BITS, _BITS)
_HALF, _MASK = 1 << _BITS - 1, (1 << _BITS) - 1
_BIAS = sum(_HALF << shift for shift in _SHIFTS)


class Sums(NamedTuple):
    """Sums over a message's words, as numbers or numpy's arrays.

    `not_absent` is their part of the term for a message in which every word is absent, and
    `unknown` counts the words that were never learnt.
    """

    evidence: Any
    not_absent: Any
    squares: Any
    reach: Any
    unknown: Any
    pull: Any


def packed(
    evidence: float = 0,
    not_absent: float = 0,
    squares: float = 0,
    reach: float = 0,
    unknown: float = 0,
    pull: float = 0,
) -> Terms:
    """Each sum must stay within eight million, except the pull, which has no limit."""
    return (
        int(evidence * _SCALE)
        + (int(not_absent * _SCALE) << _BITS)
        + (int(squares * _SCALE) << 2 * _BITS)
        + (int(reach * _SCALE) << 3 * _BITS)
        + (int(unknown * _SCALE) << 4 * _BITS)
        + (int(pull * _SCALE) << 5 * _BITS)
    )


def unpacked(terms: Terms) -> Sums:
    terms += _BIAS
    bounded = [((terms >> shift & _MASK) - _HALF) / _SCALE for shift in _SHIFTS]
    return Sums._make([*bounded, (terms >> 5 * _BITS) / _SCALE])
