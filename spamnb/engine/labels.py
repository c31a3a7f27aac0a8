"""Which of two labels for one message stands."""

from typing import NamedTuple

from spamnb.store.ledger import Origin
from spamnb.store.session import Session

# A person's decision, a presumption from where mail lies, and one from the filter's own verdict.
_RANKS: dict[Origin, int] = {"hand": 2, "folder": 1, "auto": 0}


class Label(NamedTuple):
    """`is_spam` is None for a message that is to be left out. `time` is 0 if it isn't known."""

    is_spam: bool | None
    origin: Origin
    time: float = 0

    def overrules(self, other: "Label | None") -> bool:
        """A decision overrules a presumption. Of two of a kind, the one known to be later does."""
        if other is None:
            return True
        if self.origin != other.origin:
            return _RANKS[self.origin] > _RANKS[other.origin]
        return self.time > 0 and self.time >= other.time


def stands(session: Session, digest: bytes, wanted: Label) -> bool:
    """Whether this label overrules whatever the store holds for the message."""
    return wanted.overrules(_held(session, digest, wanted))


def _held(session: Session, digest: bytes, wanted: Label) -> Label | None:
    if held := session.ledger.label(digest):
        return Label(*held)
    forgotten, had_been = session.ledger.dismissal(digest)
    if forgotten is None:
        return None
    # A folder that was taught under the wrong label may be taught again under the right one.
    if not forgotten or had_been not in (None, wanted.is_spam):
        return Label(None, "folder", forgotten)
    return Label(None, "hand", forgotten)
