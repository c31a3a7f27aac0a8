import math
import random
from decimal import Decimal

import numpy as np
import pytest
from helpers import ROOT
from sklearn.naive_bayes import CategoricalNB, GaussianNB

from spamnb import Filter, NaiveBayes

DAYS = """
    sunny hot high weak no          sunny hot high strong no        overcast hot high weak yes
    rain mild high weak yes         rain cool normal weak yes       rain cool normal strong no
    overcast cool normal strong yes sunny mild high weak no         sunny cool normal weak yes
    rain mild normal weak yes       sunny mild normal strong yes    overcast mild high strong yes
    overcast hot normal weak yes    rain mild high strong no
""".split()


def day(*values):
    return dict(zip(("outlook", "temperature", "humidity", "wind"), values, strict=True))


def tennis(smoothing):
    return NaiveBayes(smoothing).fit([day(*DAYS[n : n + 4]) for n in range(0, 70, 5)], DAYS[4::5])


def chance(model, row, label):
    return model.predict_proba([row])[0][label]


def test_play_tennis():
    new = day("sunny", "cool", "high", "strong")
    assert round(chance(tennis(0), new, "no"), 3) == 0.795
    assert round(chance(tennis(1), new, "no"), 3) == 0.720
    assert chance(tennis(0), day("overcast", "hot", "high", "strong"), "no") == 0


def test_students():
    table = [(2, 60, 45), (1, 50, 35), (5, 75, 60), (8, 90, 80), (6, 80, 70), (4, 70, 55)]
    *rows, new = [dict(enumerate(student)) for student in table]
    model = NaiveBayes(bins={0: [4], 1: [70], 2: [55]}).fit(rows, ["fail"] * 2 + ["pass"] * 3)
    assert chance(model, new, "pass") == pytest.approx(0.3072 / (0.3072 + 0.00625))


def test_the_spam_example_matches_textbook_scoring(db):
    example = ROOT / "corpora" / "worked-example"
    files = [*example.glob("*/*.txt"), example / "message.txt"]
    *rows, new = [{w: w in f.read_text() for w in ("free", "money", "meeting")} for f in files]
    labels = [file.parent.name for file in files[:-1]]
    with Filter(scoring="textbook") as spamnb:
        spamnb.train(example / "spam", example / "ham")
        textbook = spamnb.classify("free money").probability
    assert chance(NaiveBayes().fit(rows, labels), new, "spam") == pytest.approx(textbook)
    assert textbook == pytest.approx(0.9)
    assert chance(NaiveBayes(0).fit(rows, labels), new, "spam") == 1


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("is_numeric", [False, True])
def test_against_scikit_learn(seed, is_numeric):
    draw = random.Random(seed)
    labels = [draw.randrange(4) for _ in range(200)]
    if is_numeric:
        table = [[draw.gauss(label + 1000, 10**n) for n in range(-1, 3)] for label in labels]
        reference, cell = GaussianNB(), float
    else:
        table = [[draw.randrange(2 + label + n) for n in range(4)] for label in labels]
        reference, cell = CategoricalNB(alpha=0.5), str
    rows = [dict(enumerate(map(cell, row))) for row in table]
    model = NaiveBayes(0.5).fit(rows[:70], labels[:70]).partial_fit(rows[70:], labels[70:])
    ours = [[row[label] for label in range(4)] for row in model.predict_proba(rows)]
    assert np.abs(ours - reference.fit(table, labels).predict_proba(table)).max() < 1e-9
    assert model.predict(rows) == list(reference.predict(table))


def test_missing_and_unseen_values_are_left_out():
    rows = [{"outlook": v} for v in (None, math.nan, "snow")] + [{}, {"mood": 1}]
    assert [row["no"] for row in tennis(0).predict_proba(rows)] == pytest.approx([5 / 14] * 5)


def test_a_tie_goes_to_the_higher_prior():
    model = NaiveBayes(0).fit([{"a": "x"}, {"a": "x"}, {"a": "y"}], ["rare", "common", "common"])
    assert model.predict([{"a": "x"}]) == ["common"]


def test_constant_columns():
    rows = [{"same": 1.0, "apart": 0.0}, {"same": 1.0, "apart": 9.0}]
    model = NaiveBayes(0).fit(rows, "ab")
    assert model.predict_proba([{"same": 7}, {"apart": 1}]) == [
        {"a": 0.5, "b": 0.5},
        {"a": 1, "b": 0},
    ]


@pytest.mark.parametrize("number", [np.int64, np.float32, Decimal])
def test_other_kinds_of_value(number):
    rows = [{"n": number(n), "big": np.bool_(n > 1)} for n in range(4)]
    assert NaiveBayes().fit(rows, "aabb").predict([{"n": 3, "big": True}]) == ["b"]


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda: NaiveBayes().predict([{}]), "not fitted"),
        (lambda: NaiveBayes(bins={"b": [1]}).fit([{"a": 1}], "a").predict([{}]), "bins names"),
        (lambda: NaiveBayes(-1), "smoothing"),
        (lambda: NaiveBayes().fit([{}], []), "1 rows but 0 labels"),
        (lambda: NaiveBayes().fit([{"a": 1}, {"a": "x"}], "ab"), "mixes"),
        (lambda: NaiveBayes().fit([{"a": math.inf}], "a"), "too large"),
        (lambda: NaiveBayes().fit([{"a": 10**400}], "a"), "too large"),
        (lambda: NaiveBayes().fit([{"a": (1, [])}], "a"), "can't take"),
        (
            lambda: (
                NaiveBayes(0)
                .fit([{1: "x", 2: "x"}, {1: "y", 2: "y"}], "ab")
                .predict([{1: "x", 2: "y"}])
            ),
            "probability 0",
        ),
    ],
)
def test_clear_errors(attempt, cause):
    with pytest.raises(ValueError, match=cause):
        attempt()
