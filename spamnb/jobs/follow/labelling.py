"""Turning what has changed in an account's mailboxes into labels, within one transaction."""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from spamnb.engine import learner
from spamnb.engine.classifier import Classifier
from spamnb.engine.labels import Label, stands
from spamnb.engine.learner import Lesson
from spamnb.engine.trust import Trust
from spamnb.features import Reading
from spamnb.jobs.follow import policy
from spamnb.jobs.follow.events import Event, events
from spamnb.jobs.follow.looks import CLOCK_SLACK_SECONDS, Look
from spamnb.jobs.labelled import Prepared
from spamnb.jobs.summary import Summary
from spamnb.model.kinds import EDITION
from spamnb.sources.flags import Flags
from spamnb.store.senders import Remembered
from spamnb.store.session import Session
from spamnb.store.sightings import Copy, Role
from spamnb.store.views import view_of
from spamnb.store.waiting import Unlabelled


class Context(NamedTuple):
    """What a run's transactions share. Presumptions that are due by `patient_until` are learnt.

    Mail that arrived after `held_from` and awaits its verdict isn't, or it would vouch for itself.
    """

    account: str
    looks: Mapping[int, Look]
    last_look: float
    patient_until: float
    held_from: float
    is_junk_written: bool
    sees_all: bool
    classifier: Classifier
    trust: Trust
    summary: Summary


class Labelling:
    def __init__(self, session: Session, context: Context) -> None:
        self._session, self._context = session, context
        self._sightings, self._waiting = session.sightings, session.waiting
        self._read: dict[bytes, Prepared] = {}
        self._lessons: dict[bytes, Lesson] = {}
        self._in_both: list[Prepared] = []

    def see(self, look: Look, copy: Copy, item: Prepared | None) -> None:
        """Take in a copy that is new or has other flags, with its message if that was read."""
        if item:
            self._read[copy.digest] = item
        known = self._sightings.of(copy.digest, self._context.account)
        before = [each for each in known if each.address == copy.address or not self._is_new(each)]
        after = [each for each in before if each.address != copy.address and self._is_there(each)]
        if item and not known:
            before = self._as_trained(copy, item)
        time = look.time_of_change(item.mail.placed if item else None) or self._context.last_look
        for event in events(before, [*after, copy]):
            if event.kind != "gone":  # it may yet turn up among the copies that are to come
                copy = self._take(look, event, time)
        self._sightings.record(copy)
        if item and copy.role == Role.SPAM and any(each.role == Role.HAM for each in known):
            self._in_both.append(item)
        self.presume(copy.digest)

    def lose(self, look: Look, key: bytes) -> None:
        """Take in that a copy has gone, and hasn't turned up elsewhere."""
        if not (copy := self._sightings.at(look.place.id, key)):
            return
        self._sightings.record(copy._replace(gone=look.time))
        # Then a copy in Junk is the second half of a move. A folder that is empty may be unmounted.
        has_left_ham = copy.role == Role.HAM and bool(look.listing.flags)
        if copy.digest:
            self.presume(copy.digest, spam_since=look.time if has_left_ham else 0)

    def presume(self, digest: bytes, spam_since: float = 0) -> None:
        if not self._stands(digest, Label(None, "folder", spam_since)):
            self._waiting.remove(digest)
            return
        account = self._context.account
        copies = [
            each if self._is_there(each) else each._replace(gone=0)
            for each in self._sightings.of(digest, account)
        ]
        log_odds = cache(lambda: self._log_odds(digest))
        is_known_where = any(each.gone is None for each in copies) or (
            self._context.sees_all and not self._sightings.lies_outside(digest, account)
        )
        found = policy.presumption(copies, lambda: log_odds() > 0) if is_known_where else None
        is_held = any(
            each.is_unjudged and each.gone is None and each.arrived >= self._context.held_from
            for each in copies
        )
        if found and (is_held or found.due > self._context.patient_until):
            if message := self._message(digest):
                self._waiting.keep(message, account, max(found.due, copies[0].arrived))
            return
        if found and (label := found.label):
            if label.origin == "folder":
                self._want(digest, label._replace(time=spam_since if label.is_spam else 0), copies)
            elif self._is_worth_learning(digest, log_odds()):
                self._want(digest, label, copies)
        self._waiting.remove(digest, account)

    def learn(self, refreshes_all: bool) -> list[bytes]:
        """Count the labels that stand, and return their messages' digests."""
        session, summary = self._session, self._context.summary
        known = []
        for digest in self._read.keys() - self._lessons.keys():
            if entry := session.ledger.get(digest):
                summary.record(entry.is_spam, "known")
                if refreshes_all or entry.edition < EDITION:
                    known.append(self._read[digest])
        learner.refresh(session, known)
        lessons = list(self._lessons.values())
        for lesson, outcome in zip(lessons, learner.count(session, lessons), strict=True):
            summary.record(lesson.is_spam, outcome)
        for item in self._in_both:
            is_spam, origin, _ = session.ledger.label(item.digest) or (True, None, 0)
            if not is_spam and origin == "folder":
                summary.conflicts.append(item.mail.source)
        return list(self._lessons)

    def _take(self, look: Look, event: Event, time: float) -> Copy:
        """Act on an event, and return its copy with the verdict that its origin got."""
        copy, origin = event.copy, event.origin
        if event.kind == "moved" and origin and origin.gone is None:
            self._sightings.drop([origin.address])
        if label := policy.decision(event, time):
            self._want(copy.digest, label, [copy])
        elif (
            policy.may_be_rescue(event) and look.mailbox.is_inbox and self._context.is_junk_written
        ):
            self._protect_sender(copy, time)
        if event.kind == "flagged":
            return copy
        if not origin:
            is_filed = Flags.unpacked(copy.flags).filed_by_us is not None
            is_to_filter = look.mailbox.is_filtered and not is_filed
            return copy._replace(is_unjudged=is_to_filter)
        is_unjudged = origin.is_unjudged and origin.place == copy.place
        return copy._replace(mark=origin.mark or copy.mark, is_unjudged=is_unjudged)

    def _protect_sender(self, copy: Copy, time: float) -> None:
        """Remember a seeming rescue in its sender's favour.

        The message isn't learnt, so that a wrong guess can't make its words look good.
        """
        message = self._message(copy.digest)
        if message and message.sender and self._stands(copy.digest, Label(False, "hand", time)):
            rescue = Remembered(copy.digest, message.sender, False, "hand", time, copy.arrived)
            self._session.senders.remember(rescue)

    def _is_worth_learning(self, digest: bytes, log_odds: float) -> bool:
        """Whether mail that only the filter has called spam is worth learning."""
        if not (message := self._message(digest)) or log_odds < 0:
            return False
        session, sender = self._session, message.sender
        with view_of(session) as view:
            is_named = self._context.trust.named(sender, session, view.shared)
        return not is_named and not session.senders.has_sent_ham(sender)

    def _want(self, digest: bytes, label: Label, copies: list[Copy]) -> None:
        if self._stands(digest, label) and (message := self._message(digest)):
            assert label.is_spam is not None
            arrived = min(each.arrived for each in copies)
            self._lessons[digest] = Lesson(
                digest,
                message.words,
                label.is_spam,
                label.origin,
                label.time,
                arrived,
                message.sender,
                message.edition,
            )

    def _stands(self, digest: bytes, label: Label) -> bool:
        """Whether this label stands against the message's present one.

        A presumption that isn't counted yet gives way to one that has seen more copies.
        """
        pending = self._lessons.get(digest)
        if pending and pending.origin == "hand":
            return label.overrules(pending.label)
        return stands(self._session, digest, label)

    def _message(self, digest: bytes) -> Unlabelled | None:
        if read := self._read.get(digest):
            return Unlabelled(digest, read.sender, read.words)
        if lesson := self._lessons.get(digest):
            return Unlabelled(digest, lesson.sender, lesson.words, lesson.edition)
        if entry := self._session.ledger.get(digest):
            words = self._session.words.texts(entry.word_ids).values()
            return Unlabelled(digest, entry.sender, words, entry.edition)
        return self._waiting.get(digest)

    def _log_odds(self, digest: bytes) -> float:
        with view_of(self._session) as view:
            if not view.totals.has_both_classes or not (message := self._message(digest)):
                return 0
            (result,) = self._context.classifier.classify(view, [Reading(set(message.words))])
            return result.log_odds

    def _is_there(self, copy: Copy) -> bool:
        look = self._context.looks.get(copy.place)
        return copy.gone is None and (look is None or copy.key in look.listing.flags)

    def _is_new(self, copy: Copy) -> bool:
        """Whether this same look has found the copy, in which case no other copy came from it."""
        look = self._context.looks.get(copy.place)
        return look is not None and copy.came == look.place.last_look and self._is_there(copy)

    def _as_trained(self, copy: Copy, item: Prepared) -> list[Copy]:
        """The copy that `train` read, if this is the same file, and it has been moved since."""
        entry = self._session.ledger.get(copy.digest)
        if not entry or entry.origin != "folder" or entry.arrived != copy.arrived:
            return []
        if not 0 < entry.decided <= (item.mail.placed or 0) + CLOCK_SLACK_SECONDS:
            return []
        return [copy._replace(place=-1, role=Role(entry.is_spam))]
