"""Features to verdicts. One message, a batch, the server and `evaluate` all score here."""

import math
import threading
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

from spamnb.features import Reading, kind_of
from spamnb.model import parameters
from spamnb.model.counts import Scoring
from spamnb.model.probability import logit, normalise
from spamnb.model.terms import Terms
from spamnb.model.textbook import Textbook
from spamnb.model.weighted import Weighted
from spamnb.settings import Settings
from spamnb.store.views import View

Verdict = Literal["spam", "ham", "unsure"]
SPAM_POINTS = 5.0
ALLOWED, BLOCKED = "sender is on the allow list", "sender is on the block list"
CORRESPONDENT = "trusted sender: you have written to them"
_MAX_POINTS = 99.9
# A server's memory should stay small and flat, however many use it. A batch can spend more.
_CACHED_WORDS, _CACHED_PERSONAL_WORDS, _CACHED_WORDS_IN_BULK = 80_000, 4000, 400_000


class Result(NamedTuple):
    """`probability` and `log_odds` are for spam. `reason` says why the verdict isn't the score's.

    `points` is SpamAssassin's scale: one per unit of log-odds, with 5.0 at the spam cut-off.
    """

    verdict: Verdict
    probability: float
    log_odds: float
    points: float = 0.0
    reason: str | None = None
    source: str | None = None

    @property
    def is_override(self) -> bool:
        return self.reason in (ALLOWED, BLOCKED, CORRESPONDENT)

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


class _Parts(NamedTuple):
    result: Result
    words: list[Evidence]
    absent: float
    prior: float
    unknown_words: int


class Explanation(_Parts):
    """`words` (strongest first), `absent` and `prior` add up to `result.log_odds`.

    If `is_stretch`, they are those of the stretch of text that gave the score. Over a shared store,
    `personal` has the person's own part of each word's counts, and `shared` the result without it.
    """

    is_stretch = False
    personal: dict[str, tuple[int, int]] | None = None
    shared: Result | None = None

    def with_result(self, result: Result) -> "Explanation":
        made = self._replace(result=result)
        vars(made).update(vars(self))
        return made


def unsure(reason: str) -> Result:
    return Result("unsure", 0.5, 0.0, reason=reason)


def weighted_model(view: View) -> Weighted:
    return Weighted(view.totals, kind_of, parameters.PARAMETERS)


class Classifier:
    """Remembers words' terms for as long as the model stands."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._ham_up_to, self._spam_from = logit(settings.ham_cutoff), logit(settings.spam_cutoff)
        self._lock = threading.Lock()
        self._model: tuple[object, Scoring] | None = None
        self._terms: dict[str, Terms] = {}

    def classify(self, view: View, readings: Sequence[Reading]) -> list[Result]:
        if missing := view.totals.missing_classes:
            return [unsure(f"no {' or '.join(missing)} learnt yet")] * len(readings)
        with self._lock:
            scoring = self._prepared(view, readings)
            return [self.result(scoring.best(*self._sums(each))[0]) for each in readings]

    def explain(self, view: View, reading: Reading) -> Explanation:
        if view.totals.missing_classes:
            return Explanation(self.classify(view, [reading])[0], [], 0, 0, len(reading.features))
        with self._lock:
            scoring = self._prepared(view, [reading])
            log_odds, chosen = scoring.best(*self._sums(reading))
            words = reading.features
            if chosen is not None:
                words = [*reading.frame, *reading.stretches[chosen]]
            counts = dict(view.lookup(words))
            terms = {word: self._terms[word] for word in counts}
            shares, absent, prior = scoring.breakdown(terms, self._sum(words), log_odds)
        evidence = [Evidence(word, *counts[word][:2], share) for word, share in shares.items()]
        evidence.sort(key=lambda each: (-abs(each.log_odds), each.word))
        made = Explanation(self.result(log_odds), evidence, absent, prior, len(words) - len(counts))
        made.is_stretch = chosen is not None
        if view.under:
            made.personal = {word: own[:2] for word, own in view.top.words.lookup(words)}
            (made.shared,) = Classifier(self._settings).classify(View(view.under), [reading])
        return made

    def drop_cache(self) -> None:
        with self._lock:
            self._model = None

    def result(self, log_odds: float) -> Result:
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

    def _prepared(self, view: View, readings: Sequence[Reading]) -> Scoring:
        """The model, once the cache has the terms of every word in the readings."""
        if self._model is None or self._model[0] != view.revision:
            scoring: Scoring
            if self._settings.scoring == "textbook":
                scoring = Textbook(view.exact_totals(), self._settings.alpha)
            else:
                scoring = weighted_model(view)
            self._model, self._terms = (view.revision, scoring), {}
        scoring, cache = self._model[1], self._terms
        most = _CACHED_WORDS if self._settings.user is None else _CACHED_PERSONAL_WORDS
        if len(cache) > (most if len(readings) == 1 else _CACHED_WORDS_IN_BULK):
            cache.clear()
        groups = [words for each in readings for words in (each.features, *each.stretches)]
        if missing := set[str]().union(*groups).difference(cache):
            known = {word: scoring.terms(word, counts) for word, counts in view.lookup(missing)}
            cache.update(dict.fromkeys(missing, scoring.unknown))
            cache.update(known)
        return scoring

    def _sums(self, reading: Reading) -> tuple[Terms, list[Terms]]:
        frame = self._sum(reading.frame)
        return self._sum(reading.features), [frame + self._sum(each) for each in reading.stretches]

    def _sum(self, words: Collection[str]) -> Terms:
        return sum(map(self._terms.__getitem__, words))
