"""What a training run did."""

from collections import Counter
from typing import TypeGuard

from spamnb.engine.learner import Outcome
from spamnb.jobs.labelled import Prepared
from spamnb.sources.folders import Folder, Skipped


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

    def take(self, found: Folder | Skipped, is_spam: bool) -> TypeGuard[Folder]:
        """Note a folder that was found or skipped, and say whether it is one to read."""
        if isinstance(found, Skipped):
            self.skipped.append(found)
        elif found.path and found.names:
            self.folders.append(("spam" if is_spam else "ham", found.path))
        return isinstance(found, Folder)

    def admit(self, item: Prepared | Skipped, is_spam: bool) -> TypeGuard[Prepared]:
        """Whether a message can be learnt under this label. If not, the reason is noted."""
        if refusal := item if isinstance(item, Skipped) else item.refusal(is_spam):
            self.skipped.append(refusal)
        return refusal is None

    def record(self, outcomes: list[Outcome]) -> None:
        tally = Counter(outcomes)
        self.new += tally["new"]
        self.known += tally["known"]
        self.relabelled += tally["relabelled"]

    def headline(self) -> str:
        always = f"{self.new} new, {self.known} already known, {self.relabelled} relabelled"
        extras = [f"{getattr(self, k)} {k}" for k in ("waiting", "pruned") if getattr(self, k)]
        return ", ".join([always, f"{len(self.skipped)} skipped", *extras])
