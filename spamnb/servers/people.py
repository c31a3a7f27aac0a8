"""Each person's verdict on a message, whichever host holds their store."""

from collections.abc import Collection
from functools import partial
from typing import NamedTuple

from spamnb.engine.classifier import Result, Rule, unsure
from spamnb.engine.delivery import or_unsure
from spamnb.engine.inputs import Parsed
from spamnb.servers.parcel import Parcel
from spamnb.servers.primary import Primary
from spamnb.servers.scoring import SHARED, Filters, gathered
from spamnb.servers.site import Site

# More would keep other clients waiting.
_FEW_PEOPLE, _FEW_RECIPIENT_BYTES = 4, 1000
_MOST_PEOPLE = 5000
# No recipe files it away, so that each person's own verdict can.
UNDECIDED = unsure(Rule.RECIPIENTS_DIFFER)


class Verdicts(NamedTuple):
    """A message's verdicts by person, unless there were too many.

    A stand-in comes from a follower's own stores.
    """

    results: dict[str, Result]
    is_everyone: bool = True
    is_stand_in: bool = False


class People:
    def __init__(self, filters: Filters, site: Site, primary: Primary | None) -> None:
        self._filters, self._site = filters, site
        self._primary = primary if filters.per_user else None

    def store_of(self, user: str) -> str:
        return self._site.store_of(user) if self._filters.per_user else SHARED

    def are_many(self, parcel: Parcel) -> bool:
        if not self._filters.per_user:
            return False
        is_long = parcel.recipient_bytes > _FEW_RECIPIENT_BYTES
        return is_long or len(self._names(parcel)) > _FEW_PEOPLE

    async def from_primary(self, parcel: Parcel) -> Verdicts | None:
        """Ask the primary, which has the personal stores. Without any results, it is away."""
        if not self._primary or parcel.user == SHARED:
            return None
        answer = await self._primary.verdicts(parcel, is_slow=self.are_many(parcel))
        return Verdicts(*answer) if answer else Verdicts({}, is_stand_in=True)

    def verdicts(self, parcel: Parcel, mail: Parsed, known: Verdicts | None = None) -> Verdicts:
        """Each person's verdict: as `known` from the primary, or else from this host's stores."""
        if known and known.results:
            return known
        names = self._names(parcel)
        results = {
            name: or_unsure(partial(self._filters.for_user(name).classify, mail))
            for name in names[:_MOST_PEOPLE]
        }
        return Verdicts(results, len(results) == len(names), is_stand_in=known is not None)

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
            return (
                f"correspondents={spamnb.wrote_to(gathered(parcel.pieces()), parcel.recipients())}"
            )

        return await self._filters.run(work, parcel.size, writes=True)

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
