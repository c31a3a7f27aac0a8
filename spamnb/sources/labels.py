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
_UNDECIDED = re.compile(
    r"^$|^(?:null|none)$|trash|delet|remov|reject|block|pend|hold|held|moderat|review|flag|suspect"
    r"|un(?:approv|sure|known|publish)|ishing|scam|fraud|abus|malware|virus"
)
# Under a name with one of these, true is unlikely to mean spam.
_GOOD = re.compile(
    r"\b(?:no[nt]?|ham|ok|good|real|live|safe|human|status)\b|approv|accept|allow|legit|valid|clean"
    r"|publi[sc]|visib|show|pass|activ|enabl|verif|genuine|want|keep|trust"
)
_ADVICE = "say what the values mean with --spam-value and --ham-value"


def plain(text: str) -> str:
    return " ".join(re.split(r"[\s_-]+", text.strip().lower()))


def words_of(name: str) -> list[str]:
    """The words of a column's name, such as is_spam, isSpam or "Spam?"."""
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
        if both := set(map(plain, spam)) & set(map(plain, ham)):
            raise MailboxError(f"the label {min(both)[:30]!r} can't mean both spam and ham")
        self._given = dict.fromkeys(map(plain, spam), True) | dict.fromkeys(map(plain, ham), False)
        self._meanings = _WORDS | self._given
        self._skips_others = bool(spam and ham)
        # Set where one value is taken for ham only because it stands beside "spam".
        self._other: str | None = None
        self._has_had_spam = False
        if not self._given:
            self._choose(set(words_of(name)), set(map(plain, sample)))

    def of(self, cell: str) -> bool | None:
        """Whether a cell means spam, or None for a row that is to be left out."""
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
        others, is_about_good = values - _WORDS.keys(), _GOOD.search(" ".join(name))
        if not classes and others & _TRUTHS.keys():
            if is_about_good:
                raise MailboxError(f"can't tell whether true means spam here; {_ADVICE}")
            self._meanings = _TRUTHS
        elif False not in classes and len(others) == 1:
            (other,) = others
            # True under "spam", and false under "approved", aren't good mail.
            truth, is_about_spam = _TRUTHS.get(other), not name.isdisjoint(_WORDS)
            is_bad = (truth is True and is_about_spam) or (truth is False and is_about_good)
            if not is_bad and not _UNDECIDED.search(other):
                self._other = other
                self._meanings = {word: True for word in _WORDS if _WORDS[word]} | {other: False}
