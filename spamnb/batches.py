from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")


def batched(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    """Python has this from 3.12 on."""
    stream = iter(items)
    while batch := list(islice(stream, size)):
        yield batch
