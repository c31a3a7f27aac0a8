"""Guards the figures in docs/accuracy.md on the SpamAssassin corpus."""

from pathlib import Path

import pytest
from compare import measure
from daily_use import play
from disguises import shares_called_spam
from habits import habits, in_bulk, one_by_one, score
from helpers import corpus
from padding import UNSEEN
from readers import READERS, month
from untidy import untidy_start

from spamnb import Filter
from spamnb.jobs.evaluate.corpus import read_index
from spamnb.model import parameters

# Today's (1−ROCA)%, spam missed and ham misfiled. A fifth more fails, or one more misfiled ham.
TODAY = {
    "online": (0.120, 495, 5),
    "corrections": (0.096, 535, 1),
    "stale": (0.130, 108, 1),
    "small": (1.98, 251, 2),
}


@pytest.fixture(scope="module")
def mail():
    return read_index(corpus("spamassassin") / "index")


@pytest.mark.parametrize("protocol", TODAY)
def test_protocol(protocol):
    ((_, (got,)),) = measure(corpus("spamassassin") / "index", protocol, with_bogofilter=False)
    roca, missed, misfiled = TODAY[protocol]
    assert got.one_minus_roca_percent <= 1.2 * roca and got.missed <= 1.2 * missed
    assert got.misfiled <= misfiled + 1


def test_disguises(mail):
    caught = dict(shares_called_spam(mail, other=mail[-1500:]))
    assert min(caught[name] for name in UNSEEN) >= 0.95
    # The reader's own ham is far harder padding than another corpus's, which the docs measure.
    assert caught["prose before"] >= 0.57 and caught["prose after"] >= 0.72
    assert caught["forwarded, attached"] <= 0.05 and caught["forwarded, quoted"] <= 0.05


def test_training_habits(mail):
    got = dict(habits(mail, most=3000))
    folders = got["folders"]
    for name, each in got.items():
        assert each.misfiled <= (7 if "worst" in name else 3), name
        assert each.missed <= 1.4 * folders.missed or name[0].isdigit(), name
    assert got["folders, then a personal 25 + 25"].missed <= folders.missed
    assert got["30 spam and all the ham"].missed <= 1.2 * 263


def test_untidy_folders(mail):
    tidy, untidy = (untidy_start(mail, strays, draws=2) for strays in (0, 50))
    assert untidy.missed <= 1.25 * tidy.missed and max(tidy.misfiled, untidy.misfiled) <= 8


def test_a_reader_who_only_deletes(mail):
    outcome = play(month(mail, 0, saved=(10, 300)), READERS["deletes spam"], has_unsure=False)
    assert outcome.spam_in_inbox <= 75 and outcome.ham_in_junk <= 4


def test_corrections_of_real_mail_get_their_verdict(mail):
    with Filter(":memory:") as spamnb:
        in_bulk(spamnb, mail[:2000])
        for is_spam, path in mail[3000::60]:
            label = "ham" if is_spam else "spam"
            spamnb.learn(data := Path(path).read_bytes(), label)
            assert spamnb.classify(data).verdict == label, path


def test_no_score_depends_on_the_cutoff(mail, spamnb):
    in_bulk(spamnb, mail[:3000])
    later = [each for each in mail[3000:] if each[0]]
    usual, strict = (score(each, later) for each in (spamnb, Filter(spam_cutoff=0.99999)))
    assert [each.result.log_odds for each in usual] == [each.result.log_odds for each in strict]


def outcome(mail):
    """Scores with little spam and some corrections, with little ham, and with untidy ham."""
    spam, ham = ([each for each in mail[1000:2000] if each[0] == kind] for kind in (True, False))
    with Filter(":memory:") as spamnb:
        in_bulk(spamnb, spam[:2] + ham[:400])
        one_by_one(spamnb, [*spam[5:7], (True, ham[0][1])])
        original = Path(ham[1][1]).read_bytes()
        for number in range(30):  # look-alikes, which a correction has to push against
            spamnb.learn(original + b"copy%d" % number, "ham")
        spamnb.learn(original, "spam")
        scored = score(spamnb, mail[2000:2120])
    with Filter(":memory:") as spamnb:
        in_bulk(spamnb, spam[:60] + ham[:3])
        scored += score(spamnb, mail[2000:2010])
    with Filter(":memory:") as spamnb:
        in_bulk(spamnb, spam[:60] + ham[:400] + [(False, path) for _, path in spam[60:90]])
        scored += score(spamnb, mail[2000:2060])
    return [each.result.log_odds for each in scored]


SWITCHED_OFF = {
    **dict.fromkeys(["bayes_share", "rarity", "margin", "replays", "max_push"], 0),
    **{"trial_push": 99, "suspect_from": 99},
    **dict.fromkeys(["smoothing", "floor", "aside_share", "emphasis", "damping"], 1),
    **{"stretch_penalty": 0, "stretch_from": -99},
    **{"slope": 1, "centre": 0, "imbalance": 0, "least_share": 1e-9, "scarcity": 0},
}


def test_every_parameter_matters(mail, monkeypatch):
    shipped = parameters.PARAMETERS
    assert {*shipped._fields, *shipped.calibration._fields} == {*SWITCHED_OFF, "calibration"}
    usual = outcome(mail)
    for name, value in SWITCHED_OFF.items():
        if name in shipped._fields:
            changed = shipped._replace(**{name: value})
        else:
            changed = shipped._replace(calibration=shipped.calibration._replace(**{name: value}))
        monkeypatch.setattr(parameters, "PARAMETERS", changed)
        assert outcome(mail) != pytest.approx(usual, abs=0.1), name
