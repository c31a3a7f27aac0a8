"""Several numbers packed into one integer, so that a message's sums take one quick, exact `sum`.

Being exact, a score doesn't depend on the order of the words.
"""

Terms = int

_SCALE = float(1 << 40)
_BITS = 64
_SHIFTS = range(0, 5 * _BITS, _BITS)
_HALF, _MASK = 1 << _BITS - 1, (1 << _BITS) - 1
_BIAS = sum(_HALF << shift for shift in _SHIFTS)


def packed(
    a: float = 0, b: float = 0, c: float = 0, d: float = 0, e: float = 0, last: float = 0
) -> Terms:
    """Sums of the first five must stay within eight million. The last has no limit."""
    return (
        int(a * _SCALE)
        + (int(b * _SCALE) << _BITS)
        + (int(c * _SCALE) << 2 * _BITS)
        + (int(d * _SCALE) << 3 * _BITS)
        + (int(e * _SCALE) << 4 * _BITS)
        + (int(last * _SCALE) << 5 * _BITS)
    )


def unpacked(terms: Terms) -> list[float]:
    terms += _BIAS
    bounded = [((terms >> shift & _MASK) - _HALF) / _SCALE for shift in _SHIFTS]
    return [*bounded, (terms >> 5 * _BITS) / _SCALE]
