"""Guards the figures in docs/accuracy.md on the SpamAssassin corpus."""

import pytest
from compare import measure
from habits import habits
from helpers import corpus, needs

from spamnb.jobs.evaluate.corpus import read_index

# The most (1−ROCA)%, spam missed and ham misfiled. Online spam missed is held at today's figure,
# which is short of its target of 227.
LIMITS = {
    "online": (0.1004, 480, 9),
    "corrections": (0.2291, 548, 5),
    "stale": (0.7937, 198, 2),
    "small": (4.7476, 317, 2),
}


@pytest.mark.parametrize("protocol", LIMITS)
def test_protocol(protocol):
    ((_, (got,)),) = measure(corpus("spamassassin") / "index", protocol, with_bogofilter=False)
    roca, missed, misfiled = LIMITS[protocol]
    assert got.one_minus_roca_percent <= roca and got.missed <= missed and got.misfiled <= misfiled


def test_padding_lets_no_more_through_than_bogofilter():
    needs("bogofilter")
    tests = dict(measure(corpus("spamassassin") / "index", "padding", with_bogofilter=True))
    assert len(tests) == 6
    assert all(ours.missed <= theirs.missed for ours, theirs in tests.values())


def test_training_habits():
    got = dict(habits(read_index(corpus("spamassassin") / "index"), most=3000))
    mixed = got["one by one, mixed"]
    for name in ("one by one, spam first", "one by one, ham first", "folders, in any order"):
        assert got[name].missed + got[name].misfiled <= 1.25 * (mixed.missed + mixed.misfiled)
    for name in ("10 spam to 1 ham", "1 spam to 10 ham"):
        assert got[name].misfiled < got[name].ham / 1000
    mended = got["folders, 20 wrong labels put right"]
    assert mended.missed <= 1.25 * mixed.missed and mended.misfiled <= 3
    assert got["folders, then the 200 worst spam"].misfiled <= 2
