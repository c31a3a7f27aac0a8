"""What a visit to an account did."""

from typing import NamedTuple

from spamnb.jobs.summary import Summary


class Moved(NamedTuple):
    sender: str
    subject: str
    probability: float


class Report:
    """What a visit to an account did.

    `moved` went to Junk, `unsure` to that folder, and `put_back` came from either. In a dry run
    they only would have. `is_first` holds until a run has been free to move mail. `hindrance` says
    why no mail can be filtered yet, and what to do.
    """

    def __init__(self, account: str, errors: list[str] | None = None) -> None:
        self.account, self.errors, self.learnt = account, errors or [], Summary()
        self.moved: list[Moved] = []
        self.unsure: list[Moved] = []
        self.put_back: list[Moved] = []
        self.is_first = False
        self.hindrance: str | None = None

    @property
    def problems(self) -> list[str]:
        """The errors, and then any hindrance."""
        return [*self.errors, self.hindrance] if self.hindrance else list(self.errors)

    def __repr__(self) -> str:
        return f"<Report: {self.account}: {len(self.moved)} moved, errors {self.errors}>"
