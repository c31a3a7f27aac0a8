"""Verdicts from one store: its model as it stands, and then the trusted and blocked senders."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from spamnb.batches import batched
from spamnb.engine.classifier import Classifier, Explanation, Result
from spamnb.engine.trust import Trust
from spamnb.errors import StoreChangedError
from spamnb.features import READ_AT_ONCE, Reading
from spamnb.settings import Settings
from spamnb.store.session import Session
from spamnb.store.store import open_store
from spamnb.store.views import View, view_of

Value = TypeVar("Value")


class Scorer:
    """People's scorers that are given the `shared` one use its connection and its cache."""

    def __init__(self, settings: Settings, shared: "Scorer | None" = None) -> None:
        self.store = open_store(settings.store)
        self._owns_shared = shared is None and settings.user is not None
        self.shared: Scorer | None = (
            Scorer(settings._replace(user=None)) if self._owns_shared else shared
        )
        self.store.shared = self.shared.store if self.shared else None
        self._path = settings.store
        self._classifier, self._trust = Classifier(settings), Trust(settings)

    def close(self) -> None:
        self.store.close()
        if self.shared and self._owns_shared:
            self.shared.close()

    def classify(self, readings: list[Reading]) -> list[Result]:
        def job(classifier: Classifier, view: View, own: Session) -> list[Result]:
            results = classifier.classify(view, readings)
            if results and results[0].reason and not self.store.exists():  # a mistyped path?
                reason = f"{results[0].reason}: no store at {self._path}"
                results = [results[0]._replace(reason=reason)] * len(results)
            return [
                self._trust.applied(result, reading, own, view.shared)
                for result, reading in zip(results, readings, strict=True)
            ]

        return self._on_snapshot(job)

    def classify_many(self, readings: Iterable[Reading]) -> Iterator[Result]:
        for batch in batched(readings, READ_AT_ONCE):
            yield from self.classify(batch)

    def explain(self, reading: Reading) -> Explanation:
        def job(classifier: Classifier, view: View, own: Session) -> Explanation:
            parts = classifier.explain(view, reading)
            return parts.with_result(self._trust.applied(parts.result, reading, own, view.shared))

        return self._on_snapshot(job)

    def _on_snapshot(self, job: Callable[[Classifier, View, Session], Value]) -> Value:
        while True:
            classifier = self._classifier
            try:
                with self.store.reading() as session, view_of(session) as view:
                    if self.shared and view.top is not session:
                        classifier = self.shared._classifier
                    return job(classifier, view, session)
            except StoreChangedError:
                classifier.drop_cache()
