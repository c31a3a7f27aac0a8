"""Made-up mail for tests and fault scripts: the same seed always gives the same message."""

import random

_SPAM = [f"offer{n}" for n in range(120)]
_HAM = [f"agenda{n}" for n in range(120)]
_SHARED = [f"word{n}" for n in range(300)]


def message(label: str, seed: int, extra: str = "") -> bytes:
    chance = random.Random(f"{label}{seed}")
    own = _SPAM if label == "spam" else _HAM
    words = [*chance.choices(own, k=20), *chance.choices(_SHARED, k=25), f"only{label}{seed}"]
    chance.shuffle(words)
    return (
        f"From: {chance.choice(_SHARED)}@example.org\n"
        "To: reader@example.net\n"
        f"Subject: {' '.join(chance.choices(own, k=3))}\n"
        "Date: Mon, 03 Mar 2025 09:00:00 +0000\n"
        f"Message-ID: <{label}{seed}@example.org>\n"
        f"\n{' '.join(words)}\n{extra}"
    ).encode()


def messages(label: str, count: int, start: int = 0) -> list[bytes]:
    return [message(label, seed) for seed in range(start, start + count)]
