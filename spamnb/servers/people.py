"""Each person's verdict on a message, whichever host holds their store."""

from collections.abc import Callable, Collection
from functools import partial
from typing import TypeVar

from spamnb.engine.classifier import Result, Rule, unsure
from spamnb.engine.delivery import or_unsure
from spamnb.engine.inputs import Parsed
from spamnb.servers.parcel import Parcel, Verdicts
from spamnb.servers.primary import Primary
from spamnb.servers.scoring import SHARED, Filters, gathered
from spamnb.servers.site import Site

Value = TypeVar("Value")

# More would keep other clients waiting.
FEW_PEOPLE, _FEW_RECIPIENT_BYTES = 4, 1000
_MOST_PEOPLE = 5000
# No recipe files it away, so that each person's own verdict can.
UNDECIDED = unsure(Rule.RECIPIENTS_DIFFER)


class People:
    def __init__(self, filters: Filters, site: Site, primary: Primary | None) -> None:
        self._filters, self._site = filters, site
        self._primary = primary if filters.per_user else None

    def store_of(self, user: str) -> str:
        return self._site.store_of(user) if self._filters.per_user else SHARED

    async def judge(
        self, parcel: Parcel, conclude: Callable[[Parsed, Verdicts], Value], may_ask: bool = True
    ) -> Value:
        """Get each person's verdict, and `conclude` from them while the message is in memory.

        A follower that `may_ask` gets them from the primary, which has the personal stores.
        """
        few = self._few_names(parcel)
        primary = self._primary if may_ask and parcel.user != SHARED else None
        known = await primary.verdicts(parcel, is_slow=not few) if primary else None

        def work() -> Value:
            mail = gathered(parcel.pieces())
            if known:
                return conclude(mail, known)
            names = few or self._names(parcel)
            results = {
                name: or_unsure(partial(self._filters.for_user(name).classify, mail))
                for name in names[:_MOST_PEOPLE]
            }
            is_everyone = len(results) == len(names)
            return conclude(mail, Verdicts(results, is_everyone, is_stand_in=primary is not None))

        return await self._filters.run(work, parcel.size, is_slow=not few)

    def record(self, mail: Parsed, verdicts: Verdicts, action: str) -> None:
        for name, result in verdicts.results.items():
            self._filters.for_user(name).recorder(mail, result, action=action)()

    async def learn_sent(self, parcel: Parcel) -> str:
        """Teach the store of the user who logged in whom they wrote to. Says how that went."""
        if self._primary:
            return await self._primary.pass_on_sent(parcel)

        def work() -> str:
            spamnb = self._filters.for_user(self._site.author(parcel.user, parcel.sender))
            if spamnb is self._filters.shared:  # that would affect everybody's mail
                return "unchanged"
            new = spamnb.wrote_to(gathered(parcel.pieces()), parcel.recipients())
            return f"correspondents={new}"

        return await self._filters.run(work, parcel.size, writes=True)

    def _few_names(self, parcel: Parcel) -> list[str] | None:
        """The people, if they are few. A long list mustn't be held while its message waits."""
        if self._filters.per_user and parcel.recipient_bytes > _FEW_RECIPIENT_BYTES:
            return None
        names = self._names(parcel)
        return names if len(names) <= FEW_PEOPLE else None

    def _names(self, parcel: Parcel) -> list[str]:
        if not self._filters.per_user:
            return [SHARED]
        if parcel.user:
            return [self.store_of(parcel.user)]
        return self._site.people(parcel.recipients()) or [SHARED]


def for_all(results: Collection[Result]) -> Result:
    """The verdict for one header that all of them get. It shows nothing of any one's senders."""
    if len({each.verdict for each in results}) > 1:
        return UNDECIDED
    mildest = min(results, key=lambda each: each.log_odds)
    is_common = all(each.reason == mildest.reason for each in results)
    return mildest if is_common else mildest._replace(reason=None)
