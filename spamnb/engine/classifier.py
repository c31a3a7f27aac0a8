"""Features to verdicts. One message, a batch, the server and `evaluate` all score here."""

import math
import threading
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

from spamnb.features import is_context
from spamnb.model.counts import Scoring, Terms, Totals
from spamnb.model.probability import logit, normalise
from spamnb.model.textbook import Textbook
from spamnb.model.weighted import Weighted
from spamnb.settings import Settings
from spamnb.store.session import Session

Verdict = Literal["spam", "ham", "unsure"]
SPAM_POINTS = 5.0
_MAX_POINTS = 99.9
# A server's memory should stay small and flat; a batch can spend more.
_CACHED_WORDS, _CACHED_WORDS_IN_BULK = 40_000, 300_000


class Result(NamedTuple):
    """`probability` and `log_odds` are for spam. `reason` says why there is no real score.

    `points` is SpamAssassin's scale: one per unit of log-odds, with 5.0 at the spam cut-off.
    """

    verdict: Verdict
    probability: float
    log_odds: float
    points: float = 0.0
    reason: str | None = None
    source: str | None = None

    def as_json(self, **more: object) -> str:
        import json

        names = ("source", "verdict", "probability", "log_odds", "reason")
        fields = {name: value for name in names if (value := getattr(self, name)) is not None}
        return json.dumps(fields | more)


class Evidence(NamedTuple):
    """A present word, how many learnt spam and ham hold it, and what it adds to the log-odds."""

    word: str
    spam: int
    ham: int
    log_odds: float


class Explanation(NamedTuple):
    """`words` (strongest first), `absent` and `prior` add up to `result.log_odds`."""

    result: Result
    words: list[Evidence]
    absent: float
    prior: float
    unknown_words: int


def unsure(reason: str) -> Result:
    return Result("unsure", 0.5, 0.0, reason=reason)


class Classifier:
    """Remembers words' terms for as long as the model stands."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._ham_up_to, self._spam_from = logit(settings.ham_cutoff), logit(settings.spam_cutoff)
        self._lock = threading.Lock()
        self._model: tuple[int, Scoring] | None = None
        self._terms: dict[str, Terms] = {}

    def classify(self, session: Session, messages: Sequence[Collection[str]]) -> list[Result]:
        if not session.totals.has_both_classes:
            return [_untrained(session.totals)] * len(messages)
        with self._lock:
            scoring = self._scoring(session)
            if len(self._terms) > (_CACHED_WORDS if len(messages) == 1 else _CACHED_WORDS_IN_BULK):
                self._terms.clear()
            cache, terms = self._terms, scoring.terms
            missing = set[str]().union(*messages).difference(cache)
            cache.update({word: terms(word, held) for word, held in session.words.lookup(missing)})
            results = []
            for words in messages:
                known = list(filter(None, map(cache.get, words)))
                results.append(self._result(scoring.log_odds(known, len(words) - len(known))))
            return results

    def explain(self, session: Session, words: Collection[str]) -> Explanation:
        (result,) = self.classify(session, [words])
        if result.reason:
            return Explanation(result, [], 0.0, 0.0, len(words))
        with self._lock:
            scoring = self._scoring(session)
        counts = dict(session.words.lookup(words))
        unknown = len(words) - len(counts)
        parts = scoring.breakdown(
            {w: scoring.terms(w, held) for w, held in counts.items()}, unknown
        )
        evidence = [Evidence(w, *counts[w][:2], share) for w, share in parts.words.items()]
        evidence.sort(key=lambda each: (-abs(each.log_odds), each.word))
        return Explanation(result, evidence, parts.absent, parts.prior, unknown)

    def _scoring(self, session: Session) -> Scoring:
        if self._model is None or self._model[0] != session.revision:
            scoring: Scoring
            if self._settings.scoring == "textbook":
                scoring = Textbook(session.totals, self._settings.alpha)
            else:
                scoring = Weighted(session.totals, is_context)
            self._model, self._terms = (session.revision, scoring), {}
        return self._model[1]

    def _result(self, log_odds: float) -> Result:
        verdict: Verdict = "unsure"
        if log_odds >= self._spam_from:
            verdict = "spam"
        elif log_odds <= self._ham_up_to:
            verdict = "ham"
        # Callers compare points at one decimal, so they are rounded down: only spam reaches 5.0.
        above = min(
            max(log_odds - self._spam_from, -_MAX_POINTS - SPAM_POINTS), _MAX_POINTS - SPAM_POINTS
        )
        points = (SPAM_POINTS * 10 + math.floor(above * 10)) / 10
        return Result(verdict, normalise((log_odds, 0.0))[0], log_odds, points)


def _untrained(totals: Totals) -> Result:
    return unsure(f"no {' or '.join(totals.missing_classes)} learnt yet")
