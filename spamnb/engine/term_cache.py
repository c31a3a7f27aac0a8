"""Words' terms, kept for as long as the model stands."""

from collections.abc import Collection, Sequence
from itertools import repeat

from spamnb.model.counts import Scoring
from spamnb.model.terms import Terms
from spamnb.store.views import View

# A server's memory should stay small and flat, however many use it. A batch can spend more.
_WORDS, _PERSONAL_WORDS, _WORDS_IN_BULK = 80_000, 4000, 500_000
# Looking a word up takes as long as reading so many in a row.
_LOOKUP_COST = 4


class TermCache:
    def __init__(self, scoring: Scoring, is_personal: bool) -> None:
        self.scoring = scoring
        self._most = _PERSONAL_WORDS if is_personal else _WORDS
        self._terms: dict[str, Terms] = {}
        self._is_complete = False
        self._asked_in_bulk = 0

    def make_room(self, view: View, messages: Sequence[Collection[str]]) -> None:
        """Get ready for these messages, by reading the whole vocabulary once that would pay.

        That reads only saved words, so whoever scores inside a write must do it one at a time.
        """
        if self._is_complete:
            return
        if len(self._terms) > (self._most if len(messages) == 1 else _WORDS_IN_BULK):
            self._terms.clear()
        if len(messages) > 1 and not view.under and view.totals.words < _WORDS_IN_BULK:
            self._asked_in_bulk += sum(map(len, messages))
            if self._asked_in_bulk * _LOOKUP_COST > view.totals.words:
                self._terms = self.scoring.terms(view.top.words.everything())
                self._is_complete = True

    def sums(self, view: View, groups: Sequence[Collection[str]]) -> list[Terms]:
        terms, unknown = self._terms, self.scoring.unknown
        if not self._is_complete and (missing := set[str]().union(*groups).difference(terms)):
            known = self.scoring.terms(view.lookup(missing))
            terms.update(dict.fromkeys(missing, unknown))
            terms.update(known)
        # Looking all of them up first lets the processor wait for several at once.
        return [sum(list(map(terms.get, words, repeat(unknown)))) for words in groups]
