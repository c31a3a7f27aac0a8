"""What a training run did."""

from collections import Counter

from spamnb.learner import Outcome
from spamnb.mail.folders import Skipped


class Summary:
    """`conflicts` are messages found under both labels; `waiting` is mail `retrain` holds back."""

    def __init__(self) -> None:
        self.new = self.known = self.relabelled = 0
        self.forgotten = self.unknown = self.waiting = self.pruned = 0
        self.folders: list[tuple[str, str]] = []
        self.conflicts: list[str] = []
        self.skipped: list[Skipped] = []

    def __repr__(self) -> str:
        return f"<Summary: {self.headline()}>"

    @property
    def errors(self) -> list[Skipped]:
        return [skipped for skipped in self.skipped if skipped.is_error]

    def record(self, outcomes: list[Outcome]) -> None:
        tally = Counter(outcomes)
        self.new += tally["new"]
        self.known += tally["known"]
        self.relabelled += tally["relabelled"]

    def headline(self) -> str:
        always = f"{self.new} new, {self.known} already known, {self.relabelled} relabelled"
        extras = [f"{getattr(self, k)} {k}" for k in ("waiting", "pruned") if getattr(self, k)]
        return ", ".join([always, f"{len(self.skipped)} skipped", *extras])
