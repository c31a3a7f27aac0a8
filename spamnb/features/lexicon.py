"""Many messages' features with each word held once, so that they are cheap to send and to count."""

from array import array
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import count


class Lexicon:
    """Numbers words as they come. Once it has been read or sent, it takes no more."""

    def __init__(self) -> None:
        self._numbers: defaultdict[str, int] = defaultdict(count().__next__)

    def __getstate__(self) -> dict[str, str]:
        return {"text": self.text}

    def pack(self, words: Collection[str]) -> "PackedWords":
        return PackedWords(self, array("I", list(map(self._numbers.__getitem__, words))).tobytes())

    @cached_property
    def text(self) -> str:
        return " ".join(vars(self).pop("_numbers"))

    @cached_property
    def words(self) -> list[str]:
        return self.text.split(" ")


class PackedWords(Collection[str]):
    def __init__(self, lexicon: Lexicon, numbers: bytes) -> None:
        self.lexicon, self.numbers = lexicon, numbers

    def __reduce__(self) -> tuple[object, ...]:
        return PackedWords, (self.lexicon, self.numbers)

    def __iter__(self) -> Iterator[str]:
        return map(self.lexicon.words.__getitem__, array("I", self.numbers))

    def __len__(self) -> int:
        return len(memoryview(self.numbers).cast("I"))

    def __contains__(self, word: object) -> bool:
        return word in list(self)
