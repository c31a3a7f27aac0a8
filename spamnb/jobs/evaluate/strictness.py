"""What other spam cut-offs would have caught and lost."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from spamnb.engine.classifier import Result
from spamnb.jobs.evaluate.metrics import Scored

# The filter is judged from when it has been shown so many of each class.
TRAINED_FROM = 50
STRICTNESS_COLUMNS = ("Spam cut-off", "Spam caught", "Good mail lost")
_CUTOFFS = (0.9, 0.98, 0.99, 0.999, 0.9999)
# How many more misses one good message is worth.
_HAM_WORTH = 20
# On less ham, none lost says too little to lower the cut-off.
_HAM_TO_LOOSEN = 2000


class Strictness(NamedTuple):
    cutoff: float
    caught: int
    spam: int
    lost: int
    ham: int

    def cells(self) -> tuple[str, str, str]:
        caught = f"{self.caught} of {self.spam} ({self.caught / self.spam:.1%})"
        return f"{self.cutoff:g}", caught, f"{self.lost} of {self.ham}"


def strictness(scored: Sequence[Scored], current: float) -> list[Strictness]:
    """What each cut-off catches and loses. Empty if too little follows the untrained start."""
    trained = _once_trained(scored)
    spam = [_standing(each.result) for each in trained if each.is_spam]
    ham = [_standing(each.result) for each in trained if not each.is_spam]
    if not spam or not ham:
        return []
    rows = []
    for cutoff in sorted({*_CUTOFFS, current}):
        caught, lost = sum(it >= cutoff for it in spam), sum(it >= cutoff for it in ham)
        rows.append(Strictness(cutoff, caught, len(spam), lost, len(ham)))
    return rows


def _once_trained(scored: Sequence[Scored]) -> Sequence[Scored]:
    seen = {"spam": 0, "ham": 0}
    for position, each in enumerate(scored):
        if min(seen.values()) >= TRAINED_FROM:
            return scored[position:]
        seen[each.label] += 1
    return []


def _standing(result: Result) -> float:
    """The score to compare with cut-offs. A verdict that a rule gave holds at any of them."""
    if result.is_override:
        return math.inf if result.verdict == "spam" else -math.inf
    return result.probability


def better_cutoff(rows: list[Strictness], current: float) -> Strictness | None:
    """A stricter cut-off that saves good mail cheaply, or a looser one that loses no more."""
    if not rows:
        return None
    now = next(row for row in rows if row.cutoff == current)

    def gain(row: Strictness) -> int:
        return row.caught - now.caught + _HAM_WORTH * (now.lost - row.lost)

    safe = [
        r for r in rows if r.cutoff >= current or (r.lost <= now.lost and r.ham >= _HAM_TO_LOOSEN)
    ]
    best = max(safe, key=lambda row: (gain(row), -abs(row.cutoff - current)))
    return best if gain(best) > 0 else None
