"""Naive Bayes for rows of categories and numbers."""

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any, Self

from spamnb.model.probability import normalise, smoothed

Row = Mapping[Any, Any]
# As in scikit-learn: every variance is raised by this share of the largest column's.
_VARIANCE_SMOOTHING = 1e-9
_LARGEST_NUMBER = 1e100
_TIE = 1e-12


class NaiveBayes:
    """Text and boolean columns are categorical. Numeric ones are Gaussian, unless `bins` gives
    the column's edges; each edge starts a bin. Missing and unseen values are left out.

    >>> model = NaiveBayes().fit([{"sky": "clear"}, {"sky": "grey"}], ["dry", "wet"])
    >>> model.predict([{"sky": "grey"}])
    ['wet']
    """

    def __init__(
        self, smoothing: float = 1, bins: Mapping[Any, Sequence[float]] | None = None
    ) -> None:
        if not 0 <= smoothing <= _LARGEST_NUMBER:
            raise ValueError(f"smoothing must be zero or a positive number, not {smoothing}")
        self.smoothing = smoothing
        self.bins = {column: sorted(set(edges)) for column, edges in (bins or {}).items()}
        self._sizes: Counter[Hashable] = Counter()
        self._columns: dict[Any, _Categorical | _Gaussian] = {}

    def fit(self, rows: Iterable[Row], labels: Iterable[Hashable]) -> Self:
        fresh = NaiveBayes(self.smoothing, self.bins).partial_fit(rows, labels)
        self._sizes, self._columns = fresh._sizes, fresh._columns
        return self

    def partial_fit(self, rows: Iterable[Row], labels: Iterable[Hashable]) -> Self:
        """Learn more rows. If any is bad, none is learnt."""
        columns = dict(self._columns)
        cells, labels = [self._cells(row, columns) for row in rows], list(labels)
        if len(cells) != len(labels):
            raise ValueError(f"{len(cells)} rows but {len(labels)} labels")
        self._sizes += Counter(labels)
        self._columns = columns
        for row, label in zip(cells, labels, strict=True):
            for column, value in row.items():
                columns[column].add(value, label)
        return self

    def predict(self, rows: Iterable[Row]) -> list[Hashable]:
        """The likeliest label for each row. A tie goes to the higher prior."""
        predictions = []
        for chances in self.predict_proba(rows):
            best = max(chances.values())
            tied = [label for label, chance in chances.items() if best - chance <= _TIE]
            predictions.append(max(tied, key=self._sizes.__getitem__))
        return predictions

    def predict_proba(self, rows: Iterable[Row]) -> list[dict[Hashable, float]]:
        if not self._sizes:
            raise ValueError("the model is not fitted: call fit or partial_fit first")
        if strays := self.bins.keys() - self._columns.keys():
            raise ValueError(f"bins names columns that no row has had: {list(strays)}")
        spreads = [c.overall.variance for c in self._columns.values() if isinstance(c, _Gaussian)]
        floor = _VARIANCE_SMOOTHING * max(spreads, default=0)
        return [self._probabilities(row, floor) for row in rows]

    def _probabilities(self, row: Row, variance_floor: float) -> dict[Hashable, float]:
        terms = {label: [math.log(size)] for label, size in self._sizes.items()}
        for name, value in self._cells(row, dict(self._columns)).items():
            column = self._columns.get(name)
            if column and column.can_judge(value):
                smoothing = variance_floor if isinstance(column, _Gaussian) else self.smoothing
                for label, logs in terms.items():
                    logs.append(column.log_likelihood(value, label, smoothing))
        scores = [math.fsum(logs) for logs in terms.values()]
        if max(scores) == -math.inf:
            raise ValueError(
                f"every class has probability 0 for {dict(row)}; use smoothing above 0"
            )
        return dict(zip(terms, normalise(scores), strict=True))

    def _cells(self, row: Row, columns: dict[Any, "_Categorical | _Gaussian"]) -> dict[Any, Any]:
        """The row's present values, checked and binned. New columns are added to `columns`."""
        if not isinstance(row, Mapping):
            raise TypeError(f"a row is a dict, and rows a list of them, not {row!r}")
        cells = {}
        value: Any
        for name, value in row.items():
            if value is None or value != value:
                continue
            is_number = isinstance(value, Real | Decimal) and not isinstance(value, bool)
            if is_number and name in self.bins:
                value, is_number = bisect_right(self.bins[name], value), False
            elif name in self.bins or not _is_hashable(value):
                raise ValueError(f"column {name!r} can't take {value!r}")
            elif is_number and _is_too_large(value):
                raise ValueError(f"column {name!r}: {value!r} is too large")
            if name not in columns:
                bins = len(self.bins[name]) + 1 if name in self.bins else 0
                columns[name] = _Gaussian() if is_number else _Categorical(bins)
            if is_number != isinstance(columns[name], _Gaussian):
                raise ValueError(f"column {name!r} mixes numbers and categories, at {value!r}")
            cells[name] = float(value) if is_number else value
        return cells


def _is_hashable(value: object) -> bool:
    try:
        hash(value)
    except TypeError:
        return False
    return True


def _is_too_large(number: Any) -> bool:
    try:
        return abs(float(number)) > _LARGEST_NUMBER
    except OverflowError:
        return True


class _Categorical:
    def __init__(self, bins: int) -> None:
        self._bins = bins
        self._counts: dict[Hashable, Counter[Hashable]] = defaultdict(Counter)
        # Rows that lack the column don't count towards its class sizes.
        self._sizes: Counter[Hashable] = Counter()

    def add(self, value: Hashable, label: Hashable) -> None:
        self._counts[value][label] += 1
        self._sizes[label] += 1

    def can_judge(self, value: Hashable) -> bool:
        return value in self._counts

    def log_likelihood(self, value: Hashable, label: Hashable, smoothing: float) -> float:
        values = self._bins or len(self._counts)
        if not self._sizes[label]:
            return -math.log(values)
        chance = smoothed(self._counts[value][label], self._sizes[label], smoothing, values)
        return math.log(chance) if chance else -math.inf


class _Moments:
    """Mean and variance, by Welford's method."""

    def __init__(self) -> None:
        self.count, self.mean, self._squares = 0, 0.0, 0.0

    @property
    def variance(self) -> float:
        return self._squares / self.count

    def add(self, value: float) -> None:
        self.count += 1
        step = value - self.mean
        self.mean += step / self.count
        self._squares += step * (value - self.mean)


class _Gaussian:
    def __init__(self) -> None:
        self.overall = _Moments()
        self._by_label: dict[Hashable, _Moments] = defaultdict(_Moments)

    def add(self, value: float, label: Hashable) -> None:
        self.overall.add(value)
        self._by_label[label].add(value)

    def can_judge(self, value: float) -> bool:
        """A constant column says nothing about the class."""
        return self.overall.variance * _VARIANCE_SMOOTHING > 0

    def log_likelihood(self, value: float, label: Hashable, smoothing: float) -> float:
        moments = self._by_label.get(label, self.overall)
        variance, distance = moments.variance + smoothing, value - moments.mean
        return -(math.log(2 * math.pi * variance) + distance * distance / variance) / 2
