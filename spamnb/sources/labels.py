"""What the values in a table's label column mean."""

import re
from collections.abc import Collection, Iterable

from spamnb.errors import MailboxError

_WORDS = {
    **dict.fromkeys(("spam", "junk"), True),
    **dict.fromkeys(("ham", "not spam", "non spam", "nonspam", "not junk"), False),
}
_TRUTHS = {
    **dict.fromkeys(("1", "1.0", "true", "t", "yes", "y"), True),
    **dict.fromkeys(("0", "0.0", "false", "f", "no", "n"), False),
}
# Beside "spam", these don't mean good mail.
_UNDECIDED = frozenset(
    ",trash,deleted,pending,hold,unapproved,unsure,unknown,null,none,phishing,scam".split(",")
)
# Under a name with one of these words, true is unlikely to mean spam.
_GOOD = frozenset("not non no ham approved good legit legitimate valid clean published ok".split())
_ADVICE = "say what the values mean with --spam-value and --ham-value"


def plain(text: str) -> str:
    return " ".join(re.split(r"[\s_-]+", text.strip().lower()))


def words_of(name: str) -> list[str]:
    """Of a column's name, such as is_spam, isSpam or "Spam?"."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def is_class(cell: str) -> bool:
    return plain(cell) in _WORDS


def is_label(cell: str) -> bool:
    return is_class(cell) or plain(cell) in _TRUTHS


class Labels:
    """One way of reading the whole column, chosen from its name and its first values."""

    def __init__(
        self, name: str, sample: Iterable[str], spam: Collection[str], ham: Collection[str]
    ) -> None:
        self._given = dict.fromkeys(map(plain, spam), True) | dict.fromkeys(map(plain, ham), False)
        self._meanings = _WORDS | self._given
        self._skips_others = bool(spam and ham)
        # Set where one value is taken for ham only because it stands beside "spam".
        self._other: str | None = None
        self._has_had_spam = False
        if not self._given:
            self._choose(set(words_of(name)), set(map(plain, sample)))

    def of(self, cell: str) -> bool | None:
        """Whether it means spam, or None for a row that is to be left out."""
        value = plain(cell)
        if self._skips_others:
            return self._given.get(value)
        if value not in self._meanings:
            raise MailboxError(f"the label {cell[:30]!r} doesn't fit the others; {_ADVICE}")
        self._has_had_spam |= self._meanings[value]
        return self._meanings[value]

    def finish(self) -> None:
        if self._other is not None and not self._has_had_spam:
            raise MailboxError(f"the label {self._other[:30]!r} is not spam or ham; {_ADVICE}")

    def _choose(self, name: set[str], values: set[str]) -> None:
        classes = {_WORDS[value] for value in values & _WORDS.keys()}
        others = values - _WORDS.keys()
        if not classes and others & _TRUTHS.keys():
            if name & _GOOD:
                raise MailboxError(f"can't tell whether true means spam here; {_ADVICE}")
            self._meanings = _TRUTHS
        elif False not in classes and len(others) == 1 and not others & _UNDECIDED:
            (other,) = others
            if not (_TRUTHS.get(other) and name & _WORDS.keys()):
                self._other = other
                self._meanings = {word: True for word in _WORDS if _WORDS[word]} | {other: False}
