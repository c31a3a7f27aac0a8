"""What a training run did."""

from collections import Counter
from typing import TypeGuard

from spamnb.engine.learner import Outcome
from spamnb.jobs.advice import ham_from_elsewhere
from spamnb.jobs.labelled import Prepared
from spamnb.sources.folders import Folder, Skipped
from spamnb.store.store import Store
from spamnb.store.views import view_of

_MEANINGS = {
    "known": "already known: learnt before, and left as it was",
    "relabelled": "relabelled: learnt before as the other kind, and now changed",
    "waiting": (
        "waiting: not learnt yet, to give you time to sort it; that is two days for mail that you "
        "have read, and up to two weeks for the rest"
    ),
    "pruned": "pruned: dropped from the store as too old, by prune_days or prune_keep",
}


class Summary:
    """What a training run did.

    `conflicts` are messages found under both labels; `waiting` is mail `retrain` holds back.
    `outcomes` counts each label's messages as new, known or relabelled. `missing` lists the labels
    of which the store still has none.
    """

    def __init__(self) -> None:
        self.outcomes: dict[str, Counter[Outcome]] = {"spam": Counter(), "ham": Counter()}
        self.missing: list[str] = []
        self.warnings: list[str] = []
        self.correspondents: int | None = None
        self.forgotten = self.unknown = self.waiting = self.pruned = 0
        self.folders: list[tuple[str, str]] = []
        self.conflicts: list[str] = []
        self.skipped: list[Skipped] = []

    def __repr__(self) -> str:
        return f"<Summary: {self.headline()}>"

    @property
    def new(self) -> int:
        return self._total()["new"]

    @property
    def known(self) -> int:
        return self._total()["known"]

    @property
    def relabelled(self) -> int:
        return self._total()["relabelled"]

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

    def follow(self, role: str, path: str) -> None:
        """Note a folder that is read after all, although it holds no ham."""
        self.folders.append((role, path))
        self.skipped = [each for each in self.skipped if each.source != path]

    def admit(self, item: Prepared | Skipped, is_spam: bool) -> TypeGuard[Prepared]:
        """Whether a message can be learnt under this label. If not, the reason is noted."""
        if refusal := item if isinstance(item, Skipped) else item.refusal(is_spam):
            self.skipped.append(refusal)
        return refusal is None

    def record(self, is_spam: bool, outcome: Outcome) -> None:
        self.outcomes["spam" if is_spam else "ham"][outcome] += 1

    def note_shortcomings(self, store: Store) -> None:
        with store.reading() as session, view_of(session) as view:
            self.missing = view.totals.missing_classes
            if self.folders:  # one correction needn't pay for the search
                self.warnings = ham_from_elsewhere(view)

    def class_lines(self) -> list[str]:
        lines = [f"{label}: {_told(tally)}" for label, tally in self.outcomes.items() if tally]
        if self.correspondents is not None:
            lines.append(f"sent: {self.correspondents} correspondents in all")
        lines += (f"warning: {warning}" for warning in self.warnings)
        if self.missing:
            lacking = " or ".join(self.missing)
            lines.append(f"no {lacking} learnt yet: all mail is Unsure until there is some of each")
        return lines

    def glossary(self) -> list[str]:
        return [f"({meaning})" for name, meaning in _MEANINGS.items() if getattr(self, name)]

    def headline(self) -> str:
        extras = [f"{getattr(self, k)} {k}" for k in ("waiting", "pruned") if getattr(self, k)]
        return ", ".join([_told(self._total()), f"{len(self.skipped)} skipped", *extras])

    def _total(self) -> Counter[Outcome]:
        return self.outcomes["spam"] + self.outcomes["ham"]


def _told(tally: Counter[Outcome]) -> str:
    return f"{tally['new']} new, {tally['known']} already known, {tally['relabelled']} relabelled"
