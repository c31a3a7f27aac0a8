"""Features to verdicts. One message, a batch, the server and `evaluate` all score here."""

import math
import threading
from collections.abc import Iterator, Sequence
from enum import StrEnum
from functools import partial
from typing import Literal, NamedTuple

from spamnb.engine.term_cache import TermCache
from spamnb.features import Reading
from spamnb.features.kinds import kind_of
from spamnb.model import parameters
from spamnb.model.counts import Part, Scoring
from spamnb.model.probability import logit, normalise
from spamnb.model.terms import Terms
from spamnb.model.textbook import Textbook
from spamnb.model.weighted import Weighted
from spamnb.settings import Settings
from spamnb.store.views import View

Verdict = Literal["spam", "ham", "unsure"]
SPAM_POINTS = 5.0
_MAX_POINTS = 99.9


class Rule(StrEnum):
    """What can decide a verdict in place of the score."""

    ALLOWED = "sender is on the allow list"
    CORRESPONDENT = "trusted sender: you have written to them"
    BLOCKED = "sender is on the block list"
    DIGEST = "spamnb's own digest"
    GTUBE = "holds the GTUBE test string"
    MARKED_SPAM = "this message was marked as spam"
    MARKED_HAM = "this message was marked as good"
    MARKED_TWICE = "this sender's mail was marked as spam twice running"
    RESCUED = "this sender's mail was last rescued, or marked as good"
    ONLY_HAM = "this sender has only ever sent good mail"
    RECIPIENTS_DIFFER = "the verdict differs between recipients"

    @property
    def means_spam(self) -> bool:
        return self in (Rule.BLOCKED, Rule.GTUBE, Rule.MARKED_SPAM, Rule.MARKED_TWICE)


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
        return isinstance(self.reason, Rule)

    @property
    def is_scored(self) -> bool:
        return self.reason is None or self.is_override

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
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._ham_up_to, self._spam_from = logit(settings.ham_cutoff), logit(settings.spam_cutoff)
        self._lock = threading.Lock()
        self._cache: tuple[object, TermCache] | None = None

    def classify(self, view: View, readings: Sequence[Reading]) -> list[Result]:
        if missing := view.totals.missing_classes:
            return [unsure(f"no {' or '.join(missing)} learnt yet")] * len(readings)
        with self._lock:
            return [self.result(log_odds) for log_odds, _ in self._scores(view, readings)]

    def explain(self, view: View, reading: Reading) -> Explanation:
        if view.totals.missing_classes:
            return Explanation(self.classify(view, [reading])[0], [], 0, 0, len(reading.features))
        with self._lock:
            ((log_odds, part),) = self._scores(view, [reading])
            scoring, counts = self._current_cache(view).scoring, view.lookup(words := part.words())
            shares, absent, prior = scoring.breakdown(scoring.terms(counts), part.terms, log_odds)
        evidence = [Evidence(word, spam, ham, shares[word]) for word, (spam, ham, _) in counts]
        evidence.sort(key=lambda each: (-abs(each.log_odds), each.word))
        made = Explanation(self.result(log_odds), evidence, absent, prior, len(words) - len(counts))
        made.is_stretch = part.is_stretch
        if view.under:
            made.personal = {
                word: (spam, ham) for word, (spam, ham, _) in view.top.words.lookup(words)
            }
            (made.shared,) = Classifier(self._settings).classify(View(view.under), [reading])
        return made

    def drop_cache(self) -> None:
        with self._lock:
            self._cache = None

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

    def _current_cache(self, view: View) -> TermCache:
        if self._cache is None or self._cache[0] != view.revision:
            scoring: Scoring
            if self._settings.scoring == "textbook":
                scoring = Textbook(view.exact_totals(), self._settings.alpha)
            else:
                scoring = weighted_model(view)
            self._cache = view.revision, TermCache(scoring, self._settings.user is not None)
        return self._cache[1]

    def _scores(self, view: View, readings: Sequence[Reading]) -> list[tuple[float, Part]]:
        """Each message's log-odds, and the part of it that gave them."""
        cache, features = self._current_cache(view), [each.features for each in readings]
        cache.make_room(view, features)

        def parts(reading: Reading, whole: Terms) -> Iterator[Part]:
            if reading.unseen:
                (unseen,) = cache.sums(view, [reading.unseen])
                yield Part(whole - unseen, lambda: set(reading.features).difference(reading.unseen))
            if reading.long_texts:
                frame, stretches = reading.stretches()
                framing, *sums = cache.sums(view, [frame, *stretches])
                for stretch, terms in zip(stretches, sums, strict=True):
                    yield Part(framing + terms, partial(frame.union, stretch), is_stretch=True)

        return [
            cache.scoring.best(Part(whole, partial(set, reading.features)), parts(reading, whole))
            for reading, whole in zip(readings, cache.sums(view, features), strict=True)
        ]
