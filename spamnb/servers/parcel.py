"""A message that waits in a server, with whom it is for, and their verdicts on it."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from spamnb.engine.classifier import Result

Pieces = Callable[[], Iterable[bytes]]


class Parcel(NamedTuple):
    """A message that waits in a server.

    It is for a `user`, or else for the envelope's recipients, which are listed one to a line. For
    mail that is being sent, `user` is the login and `sender` the envelope's.
    """

    pieces: Pieces
    size: int
    user: str = ""
    recipient_lines: Pieces = tuple
    recipient_bytes: int = 0
    sender: str = ""

    def recipients(self) -> list[str]:
        lines = b"".join(self.recipient_lines()).decode(errors="ignore").split("\n")
        return list(dict.fromkeys(filter(None, lines)))


class Verdicts(NamedTuple):
    """A message's verdicts by person, which are everyone's unless there were too many people.

    A stand-in comes from a follower's own stores, while the primary is away.
    """

    results: dict[str, Result]
    is_everyone: bool = True
    is_stand_in: bool = False
