"""One look at every followed mailbox: what has come and gone, and what that teaches."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from spamnb.engine import learner
from spamnb.engine.classifier import Classifier, Rule
from spamnb.engine.learner import Lesson
from spamnb.engine.trust import Trust
from spamnb.jobs.follow.moves import Appearance
from spamnb.jobs.labelled import Prepared, batches, prepare
from spamnb.jobs.policy import HAM_WAIT_SECONDS, Action, Case, decide, suspect_from
from spamnb.jobs.summary import Summary
from spamnb.mail.verdicts import Mark
from spamnb.settings import Settings
from spamnb.sources.folders import Skipped
from spamnb.sources.pipeline import map_mail
from spamnb.sources.reader import VANISHED
from spamnb.sources.source import Listing, Source
from spamnb.store.ledger import Entry, Origin
from spamnb.store.session import Session
from spamnb.store.sightings import Place, Sighting, Sightings
from spamnb.store.store import Store
from spamnb.store.views import view_of

# How long a copy that has gone, and a sign of what delivery does, are remembered.
_MEMORY_SECONDS = 30 * 24 * 3600


class _Where(NamedTuple):
    place: int
    key: bytes
    is_spam: bool
    in_new_place: bool


class Run:
    """With `everything`, no mail waits to be read. With `reread`, learnt mail is read again.

    `marks` gives delivery's verdict on a copy, in spam or not, where no header can carry it.
    """

    def __init__(
        self,
        store: Store,
        settings: Settings,
        summary: Summary,
        everything: bool = False,
        reread: bool = False,
        marks: Callable[[Session, Prepared, bool], Mark | None] | None = None,
    ) -> None:
        self._store, self._summary, self._marks = store, summary, marks
        self._everything, self._reread = everything, reread
        self._classifier = Classifier(settings._replace(scoring="weighted"))
        self._trust = Trust(settings)
        self._counted: list[bytes] = []

    def follow(self, sources: Sequence[tuple[bool, Source]]) -> list[bytes]:
        """Learn what has changed, and return the digests that now await a fit."""
        with self._store.writing() as session:
            sightings = Sightings(session.connection)
            self.last_run = sightings.last_run()
            known = [sightings.place(source.name, is_spam) for is_spam, source in sources]
        self._started = max(time.time(), math.nextafter(self.last_run, math.inf))
        listings = [
            source.listing(place.cursor if place else b"")
            for (_, source), place in zip(sources, known, strict=True)
        ]
        with self._store.writing() as session:
            taken = [
                self._take_listing(session, is_spam, source, listing)
                for (is_spam, source), listing in zip(sources, listings, strict=True)
            ]
            wanted = {place.id: keys for place, keys in taken}
            by_id = {place.id: each for (place, _), each in zip(taken, listings, strict=True)}
            for copy in self._due(Sightings(session.connection), by_id):
                wanted[copy.place].add(copy.key)
        items = (
            (_Where(place.id, key, is_spam, place.is_new), item)
            for (is_spam, source), (place, keys) in zip(sources, taken, strict=True)
            for key, item in source.read(keys)
        )
        for batch in batches(_with_rescues_last(map_mail(items, partial(prepare, in_full=True)))):
            with self._store.writing(in_bulk=True) as session:
                self._learn(session, batch)
        with self._store.writing() as session:
            sightings = Sightings(session.connection)
            sightings.finish_run(self._started, wanted, self._started - _MEMORY_SECONDS)
            self._summary.waiting = sum(not each.is_contested for each in sightings.waiting())
        return self._counted

    def _take_listing(
        self, session: Session, is_spam: bool, source: Source, listing: Listing
    ) -> tuple[Place, set[bytes]]:
        """Record what has gone or is back, and return the keys that are to be read."""
        sightings, present = Sightings(session.connection), listing.flags.keys()
        place = sightings.save_cursor(source.name, is_spam, listing.cursor)
        self._summary.skipped += listing.skipped
        for key in listing.withdrawn:
            if fragment := sightings.at(place.id, key):
                sightings.drop([fragment])
                if (entry := session.ledger.get(fragment.digest)) and not entry.decided:
                    session.remove([entry])
        sightings.set_gone(place.id, sightings.keys(place.id, away=True) & present, None, False)
        known = sightings.keys(place.id)
        sightings.set_gone(place.id, known - present, self.last_run, away=not present)
        if is_spam and listing.had_passing_mail:
            sightings.add_filing_signs(Counter(["new in spam"]), self._started)
        return place, set(present) if self._reread else present - known

    def _due(self, sightings: Sightings, listings: dict[int, Listing]) -> Iterator[Sighting]:
        for copy in sightings.waiting():
            if copy.place not in listings:
                continue
            if copy.is_contested:
                hams = [each for each in sightings.of(copy.digest) if not each.is_spam]
                if all(each.gone is not None and not each.is_away for each in hams):
                    yield copy
            elif self._everything or (copy.due or 0) <= self._started:
                yield copy
            elif listings[copy.place].flags[copy.key].packed() != copy.flags:
                yield copy

    def _learn(self, session: Session, batch: list[tuple[_Where, Prepared | Skipped]]) -> None:
        sightings = Sightings(session.connection)
        for n, (where, found) in enumerate(batch):
            if self._marks and isinstance(found, Prepared):
                batch[n] = where, found._replace(mark=self._marks(session, found, where.is_spam))
        seen = self._sight(sightings, batch)
        signs = Counter(it.filing_sign() or "" for it, _, before in seen if before is None)
        del signs[""]
        sightings.add_filing_signs(signs, self._started)
        signs = sightings.filing_signs()
        lessons: dict[bytes, Lesson] = {}
        stale = {}
        for appearance, item, before in seen:
            copy, entry = appearance.copy, session.ledger.get(item.digest)
            if entry and (self._reread or entry.is_outdated):
                stale[item.digest] = item
            decided = entry.decided if entry else session.ledger.dismissal(item.digest).decided
            was_brought = appearance.was_brought(before, entry, decided or 0, signs)
            case = self._case(appearance, item, entry, decided is not None, was_brought)
            if case.in_spam and case.was_called_spam:
                rule = self._trust.rule(item.to_score(), session)
                case = case._replace(is_blocked=rule is Rule.BLOCKED)
            action = self._decide(session, case, item)
            if before is None or was_brought:
                sightings.drop(appearance.accounted_for(was_brought))
            due = {"ripen": copy.arrived + HAM_WAIT_SECONDS, "wait": math.inf, "yield": math.inf}
            if action in due:
                sightings.record([copy._replace(due=due[action], is_contested=action == "yield")])
            if action == "yield":
                self._summary.conflicts.append(item.mail.source)
            elif action == "leave" or (action == "learn" and item.digest in lessons):
                self._summary.record(copy.is_spam, "known")
            elif action not in due:
                origin: Origin = "hand" if action == "correct" else "folder"
                lessons[item.digest] = item.lesson(copy.is_spam, origin, decided=0)
        learner.refresh(session, (item for key, item in stale.items() if key not in lessons))
        outcomes = learner.count(session, list(lessons.values()))
        for lesson, outcome in zip(lessons.values(), outcomes, strict=True):
            self._summary.record(lesson.is_spam, outcome)
        self._counted += lessons

    def _sight(
        self, sightings: Sightings, batch: list[tuple[_Where, Prepared | Skipped]]
    ) -> list[tuple[Appearance, Prepared, Sighting | None]]:
        """Record every copy before any is judged. Each comes with any earlier record of it."""
        found = []
        for (place, key, is_spam, in_new_place), item in batch:
            copy = Sighting(place, key, is_spam, b"", 0, 0, 0, self.last_run)
            if not self._summary.admit(item, is_spam):
                if (
                    not (skipped := self._summary.skipped[-1]).is_error
                    and skipped.reason != VANISHED
                ):
                    sightings.record([copy])
                continue
            before = sightings.at(place, key)
            copy = copy._replace(digest=item.digest, trace=item.trace, arrived=item.mail.arrived)
            if before and before.gone is None:
                copy = copy._replace(came=before.came, arrived=before.arrived)
            copy = copy._replace(flags=item.mail.flags.packed())
            sightings.record([copy])
            found.append((copy, item, before, in_new_place))
        seen = []
        for copy, item, before, in_new_place in found:
            others = [each for each in sightings.of(copy.digest) if each[:2] != copy[:2]]
            if before and before.gone is not None:
                others, before = [*others, before], None
            appearance = Appearance(
                copy, others, item.mail.flags, item.mail.placed, item.mark, in_new_place
            )
            seen.append((appearance, item, before))
        return seen

    def _decide(self, session: Session, case: Case, item: Prepared) -> Action:
        action = decide(case)
        # Scoring costs time, so it is left until it can matter.
        if action == "learn" and (item.mark == "claimed" or not case.in_spam):
            if not self._everything and self._looks_like_spam(session, item):
                return decide(case._replace(looks_like_spam=True))
        return action

    def _looks_like_spam(self, session: Session, item: Prepared) -> bool:
        with view_of(session) as view:
            (result,) = self._classifier.classify(view, [item.to_score()])
            return not result.reason and result.log_odds > suspect_from(view.totals)

    def _case(
        self,
        appearance: Appearance,
        item: Prepared,
        entry: Entry | None,
        is_decided: bool,
        was_brought: bool,
    ) -> Case:
        flags, copy, is_patient = item.mail.flags, appearance.copy, not self._everything
        return Case(
            in_spam=bool(copy.is_spam),
            label=entry.is_spam if entry and entry.origin != "auto" else None,
            is_forgotten=is_decided and not entry,
            was_brought=was_brought,
            has_rival=bool(appearance.rivals),
            was_called_spam=item.mark == "spam",
            was_filtered=item.mark in ("spam", "passed"),
            is_new=flags.is_new,
            is_unread=is_patient and (not flags.read if copy.is_spam else flags.read is False),
            is_answered=flags.answered,
            is_young=is_patient and copy.arrived + HAM_WAIT_SECONDS > self._started,
        )


def _with_rescues_last(
    items: Iterable[tuple[_Where, Prepared | Skipped]],
) -> Iterator[tuple[_Where, Prepared | Skipped]]:
    """Marked spam among ham is judged by what the spam folders show of delivery."""
    held = []
    for where, item in items:
        if not where.is_spam and isinstance(item, Prepared) and item.mark == "spam":
            held.append((where, item))
        else:
            yield where, item
    yield from held
