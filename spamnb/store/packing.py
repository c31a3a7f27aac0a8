"""A message's word ids in a third of the room.

They are sorted, and each step from one to the next is written as a UTF-8 character. That is a code
in which small numbers take one byte, and Python reads and writes it without a loop.
"""

import sys
from array import array
from collections.abc import Iterable
from itertools import accumulate, chain, compress
from operator import sub

# The largest character. It moves on by so much without naming a word.
SKIP = 0x10FFFF
_NATIVE = f"utf-32-{sys.byteorder[0]}e"


def pack(ids: Iterable[int]) -> bytes:
    ordered = sorted(ids)
    steps = list(map(sub, ordered, chain([0], ordered)))
    if ordered and ordered[-1] >= SKIP:
        for at in reversed([at for at, step in enumerate(steps) if step >= SKIP]):
            skips, rest = divmod(steps[at], SKIP)
            steps[at : at + 1] = [SKIP] * skips + [rest]
    text = array("I", steps).tobytes().decode(_NATIVE, "surrogatepass")
    return text.encode("utf-8", "surrogatepass")


def unpack(packed: bytes) -> list[int]:
    steps = array("I", steps_in(packed))
    ids = list(accumulate(steps))
    return list(compress(ids, map(SKIP.__ne__, steps))) if ids and ids[-1] >= SKIP else ids


def steps_in(packed: bytes) -> bytes:
    """The steps as this machine's 32-bit numbers. A damaged row gives those before the damage."""
    try:
        return packed.decode("utf-8", "surrogatepass").encode(_NATIVE, "surrogatepass")
    except UnicodeDecodeError as error:
        return steps_in(packed[: error.start])


def repack(plain: bytes) -> bytes:
    """Pack ids from before format 3, when each took four bytes, the lowest first."""
    ids = array("I", plain[: len(plain) & ~3])
    if sys.byteorder == "big":
        ids.byteswap()
    return pack(ids)
