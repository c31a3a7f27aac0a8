"""Every number in the weighted model. docs/model.md shows where each stands in the formulas."""

from typing import NamedTuple


class Calibration(NamedTuple):
    """From a score z to log-odds. scripts/calibrate.py fits all but the two bounds."""

    # Log-odds for each unit of z, in a store of unlimited size.
    slope: float = 4.15
    # The z at which spam and ham are equally likely.
    centre: float = 0.24
    # Where there is less spam than ham, spam is harder to recognise, and all scores fall.
    imbalance: float = 0.28
    # They stop falling at this share of spam to ham, so that a huge archive can't tip ham over.
    least_share: float = 0.02
    # A small class is a poor sample of what will come, so the slope is lower. It is set
    # above the best fit, which misfiles twice as much ham in the smallest stores.
    scarcity: float = 1.6
    # Against a few ham, whatever they happen to lack looks like spam, and all scores rise.
    surplus: float = 0.29


class Parameters(NamedTuple):
    # The share of plain Naive Bayes in z. With none, small stores rank worse; with more, its
    # correlated words outvote the weights.
    bayes_share: float = 0.33
    # The reach of a word that tells nothing by itself. It also keeps a few words from being sure.
    floor: float = 8.0
    # How quickly reach falls as a word gets commoner. Rare words tie a message to its like.
    rarity: float = 0.35
    # Hosts and mail programs change sooner than words do, and lists relay spam too.
    route_share: float = 0.68
    # A dozen relations stand against hundreds of words, and say more than those on today's mail.
    relation_emphasis: float = 2.0
    # A message that the others put so far on its own side needs no weight.
    margin: float = 2.0
    # Bounds the harm that one wrong label in a folder can do.
    max_push: float = 3.0
    # A correction may push harder, to get its verdict against look-alikes under the other label.
    max_correction_push: float = 9.0
    # The best of many stretches scores high by chance.
    stretch_penalty: float = 0.25
    # Stored messages of each sort that are fitted again in a round after one changes. With none, a
    # run of one class drags every score its way.
    replays: int = 3
    # Rounds go on while they move a message's push by more than this on average.
    calm: float = 0.05
    calibration: Calibration = Calibration()


PARAMETERS = Parameters()
