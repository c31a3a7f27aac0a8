"""Spam with ordinary words added, as senders add them to get past a filter."""

import random
import re
from collections import Counter
from pathlib import Path

from common import Corpus

_LINES, _WORDS_PER_LINE = 50, 10
_MESSAGES = 500
_ORDINARY_WORDS = 5000
# Each test's name, where the words go, and what ends each line of them.
_TESTS = (
    ("not padded", "nowhere", ""),
    ("words before", "before", ""),
    ("words after", "after", ""),
    ("words hidden", "hidden", ""),
    ("sentences before", "before", "."),
    ("sentences after", "after", "."),
)


def padded(folder: Path, learnt: Corpus, unseen: Corpus) -> list[tuple[str, Corpus]]:
    """Tests on unseen spam. The words are drawn evenly from the commonest in the learnt ham."""
    common: Counter[str] = Counter()
    for is_spam, path in learnt:
        if not is_spam:
            body = _split(Path(path).read_bytes())[1].decode("latin-1")
            common.update(sorted(set(re.findall(r"\b[a-z]{3,12}\b", body))))
    ordinary = [word for word, _ in common.most_common(_ORDINARY_WORDS)]
    chance = random.Random(0)
    spam = [path for is_spam, path in unseen if is_spam]
    spam = chance.sample(spam, min(len(spam), _MESSAGES))
    tests: list[tuple[str, Corpus]] = []
    for name, place, stop in _TESTS:
        files = [folder / f"{name}-{number}.eml".replace(" ", "-") for number in range(len(spam))]
        for path, file in zip(spam, files, strict=True):
            lines = [" ".join(chance.choices(ordinary, k=_WORDS_PER_LINE)) for _ in range(_LINES)]
            words = "".join(f"{line}{stop}\n" for line in lines).encode()
            file.write_bytes(_pad(Path(path).read_bytes(), words, place))
        tests.append((name, [(True, str(file)) for file in files]))
    return tests


def _split(data: bytes) -> tuple[bytes, bytes]:
    """The header lines, and the rest with any blank line before it."""
    data = data.replace(b"\r\n", b"\n")
    head = re.match(rb"(?:(?:From |[!-9;-~]+:|[ \t]).*\n)*", data)
    assert head
    return head[0], data[head.end() :]


def _pad(data: bytes, words: bytes, place: str) -> bytes:
    if place == "nowhere":
        return data
    head, rest = _split(data)
    fields = re.findall(rb".+\n(?:[ \t].*\n)*", head)
    content = [field for field in fields if field.lower().startswith(b"content-")]
    blank, body = (b"\n", rest[1:]) if rest.startswith(b"\n") else (b"", rest)
    if place != "hidden" and not content:
        return head + blank + (words + body if place == "before" else body + b"\n" + words)
    # A MIME body is kept as it is, beside a part that holds the words.
    original, padding = b"".join(content) + b"\n" + body, b"\n" + words
    if place == "hidden":
        padding = b'Content-Type: text/html\n\n<div style="display:none">' + words + b"</div>"
    outer = b"".join(field for field in fields if field not in content)
    outer += b"Content-Type: multipart/mixed; boundary=padded\n"
    parts = [original, padding] if place == "after" else [padding, original]
    return b"\n--padded\n".join([outer, *parts]) + b"\n--padded--\n"
