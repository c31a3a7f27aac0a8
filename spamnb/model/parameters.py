"""Every number in the weighted model. docs/model.md shows where each stands in the formulas."""

from typing import NamedTuple


class Calibration(NamedTuple):
    """From a score z to log-odds. scripts/calibrate.py fits all but `least_share`."""

    # Log-odds for each unit of z, in a store of unlimited size.
    slope: float = 3.58
    # The z at which spam and ham are equally likely.
    centre: float = 0.38
    # Where there is less spam than ham, spam is harder to recognise, and all scores fall.
    imbalance: float = 0.6
    # They stop falling at this share of spam to ham, so that a huge archive can't tip ham over.
    least_share: float = 0.08
    # A small class is a poor sample of what will come, so the slope is lower.
    scarcity: float = 1.87


class Parameters(NamedTuple):
    # Messages added to each word's count in the smaller class. The larger gets more, in proportion,
    # or whatever a few ham happen to lack would look like spam.
    smoothing: float = 0.35
    # The share of plain Naive Bayes in z. With none, small stores rank worse; with more, its
    # correlated words outvote the weights.
    bayes_share: float = 0.28
    # The reach of a word that tells nothing by itself. It also keeps a few words from being sure.
    floor: float = 4.0
    # How quickly reach falls as a word gets commoner. Rare words tie a message to its like.
    rarity: float = 0.35
    # The route and quoted text aren't the sender's own: lists relay spam, and spam quotes ham.
    aside_share: float = 0.68
    # The subject and the sender's relations are few against hundreds of words, and say more.
    emphasis: float = 1.75
    # A message that the others put so far on its own side needs no weight. It is also the most that
    # spam from a folder pushes, which bounds the harm that a wrong label does to good mail.
    margin: float = 2.4
    # Ham and corrections may push harder, to hold against look-alikes under the other label.
    max_push: float = 9.0
    # While presumed labels are tested, ham pushes so little that spam among it can't vouch for its
    # look-alikes.
    trial_push: float = 0.6
    # The log-odds against a presumed label from which it counts towards its class's untidiness.
    suspect_from: float = 2.0
    # Stopping short of the margin leaves room for wrong labels.
    damping: float = 1.15
    # The best of many stretches scores high by chance.
    stretch_penalty: float = 0.22
    # The log-odds from which a part counts. Lower ones would only make ham look doubtful.
    stretch_from: float = 1.5
    # Stored messages of each sort that are fitted again in a round after one changes. With none, a
    # run of one class drags every score its way.
    replays: int = 3
    calibration: Calibration = Calibration()


PARAMETERS = Parameters()
