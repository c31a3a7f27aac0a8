"""The counts that scoring and fitting see. A person's are their own on top of the shared ones."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

from spamnb.model.counts import Totals, WordCounts
from spamnb.store.session import Session

Counted = Sequence[tuple[str, WordCounts]]


class View:
    """The counts that scoring and fitting see.

    A store alone is only a `top`. `shared` is a person's shared store, even if it is empty.
    """

    def __init__(
        self, top: Session, under: Session | None = None, shared: Session | None = None
    ) -> None:
        self.top, self.under, self.shared = top, under, shared
        self.revision = (top.revision, under.revision if under else None)

    @cached_property
    def totals(self) -> Totals:
        """The totals of both layers together.

        The absent-word term is the larger layer's, since the exact one needs every word.
        """
        return self.top.totals.plus(self.under.totals) if self.under else self.top.totals

    def exact_totals(self) -> Totals:
        if not self.under:
            return self.totals
        own = dict(self.top.words.everything())
        return self.under.totals.merged(self.top.totals, own, dict(self.under.words.lookup(own)))

    def lookup(self, words: Collection[str]) -> Counted:
        """The counts of those words that have been learnt."""
        own = self.top.words.lookup(words)
        return self._added(own, self.under.words.lookup(words)) if self.under else own

    def counts_of(self, word_ids: Collection[int]) -> Counted:
        """The counts of the words of a message in the top layer's ledger."""
        own = self.top.words.by_ids(word_ids)
        return self._added(own, self.under.words.lookup(dict(own))) if self.under else own

    @staticmethod
    def _added(own: Counted, shared: Counted) -> Counted:
        sums = dict(shared)
        for word, (spam, ham, weight) in own:
            more_spam, more_ham, more_weight = sums.get(word, (0, 0, 0))
            sums[word] = spam + more_spam, ham + more_ham, weight + more_weight
        return list(sums.items())


@contextmanager
def view_of(session: Session) -> Iterator[View]:
    """A view of the session and of any shared store.

    A layer that has learnt nothing is left out.
    """
    if session.read_shared is None:
        yield View(session)
        return
    with session.read_shared() as shared:
        if not shared.totals.messages:
            yield View(session, shared=shared)
        elif not session.totals.messages:
            yield View(shared, shared=shared)
        else:
            yield View(session, under=shared, shared=shared)
