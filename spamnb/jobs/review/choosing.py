"""Which messages a person's answer would teach most about."""

import time
from typing import NamedTuple

from spamnb.engine.classifier import Classifier, weighted_model
from spamnb.features import Reading
from spamnb.model.fitting import Fitter
from spamnb.model.probability import logit, normalise
from spamnb.settings import Settings
from spamnb.store.history import Delivery, History
from spamnb.store.ledger import Entry
from spamnb.store.sightings import Role
from spamnb.store.store import Store
from spamnb.store.views import View, view_of
from spamnb.units import DAY_SECONDS

_DAYS = 30
_MOST_LOOKED_AT = 2000
# Good mail in Junk is the worst mistake, and an answer also brings it back.
_JUNK_WORTH = 10
# A doubted label is probably wrong, but it has no weight, and so does little harm as it is.
_DOUBTED_WORTH = 0.2
_LEAST_WORTH = 0.01
# People keep good mail and delete spam, which says about so much beside the words.
_HABIT_LOG_ODDS = 2


class Candidate(NamedTuple):
    """A message that a person could be asked about.

    `worth` is the chance that spamnb would otherwise get it wrong, weighted by the harm.
    """

    worth: float
    digest: bytes
    why: str
    message_id: str | None


def candidates(store: Store, settings: Settings, history: History) -> list[Candidate]:
    """The messages worth asking about, the most telling first."""
    pages = history.newest_first(_DAYS)
    delivered = {each.digest: each for page in pages for each in reversed(page)}
    with store.snapshot() as session, view_of(session) as view:
        if not view.totals.has_both_classes:
            return []
        chooser = _Chooser(view, Classifier(settings._replace(scoring="weighted")))
        digests = [key for key, each in delivered.items() if each.verdict != "ham"]
        digests += session.ledger.in_doubt(time.time() - _DAYS * DAY_SECONDS)
        chosen = list(dict.fromkeys(digests))[:_MOST_LOOKED_AT]
        found = [chooser.judged(digest, delivered.get(digest)) for digest in chosen]
    return sorted((each for each in found if each and each.worth >= _LEAST_WORTH), reverse=True)


class _Chooser:
    def __init__(self, view: View, classifier: Classifier) -> None:
        self._view, self._classifier = view, classifier
        self._fitter = Fitter(weighted_model(view))

    def judged(self, digest: bytes, delivery: Delivery | None) -> Candidate | None:
        session = self._view.top
        entry, message_id = session.ledger.get(digest), delivery.message_id if delivery else None
        is_dismissed = session.ledger.dismissal(digest).decided is not None
        if is_dismissed or (entry and entry.origin == "hand"):
            return None
        if entry and entry.is_doubted and not entry.is_spam:
            return Candidate(
                _DOUBTED_WORTH, digest, "taken for good mail, but like spam", message_id
            )
        roles = session.sightings.roles(digest)
        log_odds = self._log_odds(digest, entry, delivery)
        if Role.HAM in roles:
            log_odds -= _HABIT_LOG_ODDS
        elif roles == {Role.TRASH}:
            log_odds += _HABIT_LOG_ODDS
        spam, good = normalise((min(max(log_odds, -50), 50), 0))
        is_called_spam = delivery is not None and delivery.verdict == "spam"
        is_learnt_as_spam = entry is not None and entry.is_spam
        if (
            Role.SPAM in roles
            or (is_called_spam and not roles)
            or (is_learnt_as_spam and not delivery)
        ):
            worth = min(1, _JUNK_WORTH * good) if is_called_spam else good
            return Candidate(worth, digest, "in Junk, but may be good", message_id)
        if not delivery:
            return None
        # Deleted mail that has no label by now will never get one.
        is_presumed_spam = entry.is_spam if entry else Role.UNSURE in roles
        return Candidate(good if is_presumed_spam else spam, digest, "Unsure", message_id)

    def _log_odds(self, digest: bytes, entry: Entry | None, delivery: Delivery | None) -> float:
        """By the message's words, without its own label, or else as it was delivered."""
        if entry:
            words = self._view.counts_of(entry.word_ids)
            return self._fitter.left_out_log_odds(words, entry.is_spam, entry.weight)
        if waiting := self._view.top.waiting.get(digest):
            (result,) = self._classifier.classify(self._view, [Reading(set(waiting.words))])
            return result.log_odds
        return logit(delivery.probability) if delivery else 0
