"""Turning what has changed in an account's mailboxes into labels, within one transaction."""

import math
import time
from collections.abc import Callable, Mapping
from functools import cache
from typing import NamedTuple

from spamnb.engine import learner
from spamnb.engine.classifier import Classifier
from spamnb.engine.labels import Label, stands
from spamnb.engine.learner import Lesson
from spamnb.engine.trust import Trust
from spamnb.features import Reading
from spamnb.jobs.follow import policy
from spamnb.jobs.follow.events import Event, event_of
from spamnb.jobs.follow.looks import CLOCK_SLACK_SECONDS, Look
from spamnb.jobs.labelled import Prepared
from spamnb.jobs.summary import Summary
from spamnb.model.kinds import EDITION
from spamnb.settings import Settings
from spamnb.sources.flags import Flags
from spamnb.store.senders import Remembered
from spamnb.store.session import Session
from spamnb.store.sightings import Copy, Role
from spamnb.store.views import view_of
from spamnb.store.waiting import Unlabelled


class Run(NamedTuple):
    """The terms of one run over an account's mailboxes.

    With `everything`, no mail waits. With `reread`, learnt mail is read again. A run that `holds`
    learns no mail that awaits its verdict, which would otherwise vouch for itself.
    `filed_unseen` gives the last time at which mail may have gone to a mailbox that isn't followed.
    """

    settings: Settings
    summary: Summary
    filed_unseen: Callable[[], float]
    account: str = ""
    everything: bool = False
    reread: bool = False
    holds: bool = True


class Labelling:
    """Gathers labels, and counts them at `learn`. `looks` are by the ids of their places."""

    def __init__(self, session: Session, run: Run, looks: Mapping[int, Look]) -> None:
        self._session, self._run, self._looks = session, run, looks
        self._sightings, self._waiting = session.sightings, session.waiting
        self._classifier = Classifier(run.settings._replace(scoring="weighted"))
        self._trust = Trust(run.settings)
        self._due_by = math.inf if run.everything else time.time()
        self._read: dict[bytes, Prepared] = {}
        self._lessons: dict[bytes, Lesson] = {}
        self._in_both: list[Prepared] = []

    def see(self, copy: Copy, item: Prepared | None) -> None:
        """Take in a copy that is new or has other flags, with its message if that was read."""
        if item:
            self._read[copy.digest] = item
        known = self._sightings.of(copy.digest, self._run.account)
        before = [each for each in known if each.address == copy.address or not self._is_new(each)]
        left = [each for each in before if each.gone is None and not self._is_there(each)]
        if item and not known:
            before = left = self._as_trained(copy, item)
        event = event_of(copy, before, left)
        if self._is_renaming(event):  # it is still filed away, so it mustn't come to pass for ham
            assert event.origin
            event = event._replace(origin=event.origin._replace(mark="spam"))
        else:
            self._decide(event, item.mail.placed if item else None)
        trashed = (each.delivery for each in before if each.role == Role.TRASH)
        self._record(event, is_undeleted=copy.delivery in trashed)
        if item and copy.role == Role.SPAM and any(each.role == Role.HAM for each in known):
            self._in_both.append(item)
        self._presume(copy.digest)

    def lose(self, look: Look, key: bytes) -> None:
        """Take in that a copy has gone, and hasn't turned up elsewhere."""
        if not (copy := self._sightings.at(look.place.id, key)):
            return
        self._sightings.record(copy._replace(gone=look.time))
        # Then a copy in Junk is the second half of a move. A folder that is empty may be unmounted.
        has_left_ham = copy.role == Role.HAM and bool(look.listing.flags)
        if copy.digest:
            self._presume(copy.digest, spam_since=look.time if has_left_ham else 0)

    def learn_due(self) -> list[bytes]:
        """Like `learn`, with the mail that has waited long enough."""
        for digest in self._waiting.due(self._run.account, self._due_by):
            self._presume(digest)
        counted = self.learn()
        self._run.summary.waiting = self._waiting.count(self._run.account)
        return counted

    def learn(self) -> list[bytes]:
        """Count the labels that stand, and return their messages' digests."""
        session, summary = self._session, self._run.summary
        known = []
        for digest in self._read.keys() - self._lessons.keys():
            if entry := session.ledger.get(digest):
                summary.record(entry.is_spam, "known")
                if self._run.reread or entry.edition < EDITION:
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

    def _is_renaming(self, event: Event) -> bool:
        """Whether a seeming rescue is only Junk or Unsure turning up under a new name."""
        _, copy, origin = event
        if not origin or policy.meaning_of_move(origin.role, copy.role) is not False:
            return False
        source, is_new = self._looks.get(origin.place), not self._looks[copy.place].place.last_look
        return is_new and source is not None and source.listing.was_replaced(origin.key)

    def _decide(self, event: Event, placed: float | None) -> None:
        """Take any decision that the event shows. `placed` is when its file was put there."""
        copy, looks = event.copy, self._looks.values()
        look = self._looks[copy.place]
        when = look.time_of_change(placed) or max(each.place.last_look for each in looks)
        if label := policy.decision(event, when):
            self._want(copy.digest, label, copy.arrived)
        elif policy.may_be_rescue(event) and look.mailbox.is_inbox:
            junk = (each for each in looks if each.mailbox.role == Role.SPAM)
            if any(each.listing.cursor != each.place.cursor for each in junk):
                self._protect_sender(copy, when)

    def _record(self, event: Event, is_undeleted: bool) -> None:
        """Save the copy's sighting, with the verdict that its origin got."""
        kind, copy, origin = event
        if origin is None:
            is_filed = Flags.unpacked(copy.flags).filed_by_us is not None
            is_filtered = self._looks[copy.place].mailbox.is_filtered
            copy = copy._replace(is_unjudged=is_filtered and not is_filed and not is_undeleted)
        elif kind != "flagged":
            if kind == "moved" and origin.gone is None:
                self._sightings.drop([origin.address])
            is_unjudged = origin.is_unjudged and origin.place == copy.place
            copy = copy._replace(mark=origin.mark or copy.mark, is_unjudged=is_unjudged)
        self._sightings.record(copy)

    def _presume(self, digest: bytes, spam_since: float = 0) -> None:
        """Label a message by where its copies lie, or keep it waiting until that is due."""
        if not self._stands(digest, Label(None, "folder", spam_since)):
            self._waiting.remove(digest)
            return
        account = self._run.account
        copies = [
            each if self._is_there(each) else each._replace(gone=0)
            for each in self._sightings.of(digest, account)
        ]
        log_odds = cache(lambda: self._log_odds(digest))
        found = policy.presumption(copies, lambda: log_odds() > 0)
        if found and self._may_lie_elsewhere(copies):
            found = None
        arrivals = [each.arrived for each in copies]
        if found and (found.due > self._due_by or any(map(self._is_held, copies))):
            if message := self._message(digest):
                self._waiting.keep(message, account, max(found.due, *arrivals))
            return
        if found and (label := found.label):
            if label.origin == "folder":
                label = label._replace(time=spam_since if label.is_spam else 0)
            if label.origin == "folder" or self._is_worth_learning(copies, log_odds()):
                self._want(digest, label, min(arrivals))
        self._waiting.remove(digest, account)

    def _protect_sender(self, copy: Copy, when: float) -> None:
        """Remember a seeming rescue in its sender's favour.

        The message isn't learnt, so that a wrong guess can't make its words look good.
        """
        message = self._message(copy.digest)
        if message and message.sender and self._stands(copy.digest, Label(False, "hand", when)):
            rescue = Remembered(copy.digest, message.sender, False, "hand", when, copy.arrived)
            self._session.senders.remember(rescue)

    def _may_lie_elsewhere(self, copies: list[Copy]) -> bool:
        """Whether a message that seems deleted may be kept where this run doesn't look."""
        roles = {each.role for each in copies if each.gone is None}
        if roles - {Role.TRASH}:
            return False
        if self._sightings.lies_outside(copies[0].digest, self._run.account):
            return True
        if roles:
            return False
        return self._run.filed_unseen() > min(each.came for each in copies) - CLOCK_SLACK_SECONDS

    def _is_worth_learning(self, copies: list[Copy], log_odds: float) -> bool:
        """Whether mail that only the filter has called spam is worth learning."""
        if not (message := self._message(copies[0].digest)) or log_odds < 0:
            return False
        if policy.is_opened_newsletter(copies, message.words):
            return False
        session, sender = self._session, message.sender
        with view_of(session) as view:
            is_named = self._trust.named(sender, session, view.shared)
        is_own = session.correspondents.is_own(sender)  # as on a draft that was thrown away
        return not (is_named or is_own or session.senders.has_sent_ham(sender))

    def _want(self, digest: bytes, label: Label, arrived: float) -> None:
        if self._stands(digest, label) and (message := self._message(digest)):
            is_spam, origin, decided = label
            assert is_spam is not None
            _, sender, words, edition = message
            lesson = Lesson(digest, words, is_spam, origin, decided, arrived, sender, edition)
            self._lessons[digest] = lesson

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
            (result,) = self._classifier.classify(view, [Reading(set(message.words))])
            return result.log_odds

    def _is_held(self, copy: Copy) -> bool:
        is_recent = copy.arrived >= time.time() - policy.RECENT_SECONDS
        return self._run.holds and copy.is_unjudged and copy.gone is None and is_recent

    def _is_there(self, copy: Copy) -> bool:
        look = self._looks.get(copy.place)
        return copy.gone is None and (look is None or copy.key in look.listing.flags)

    def _is_new(self, copy: Copy) -> bool:
        """Whether this same look has found the copy, in which case no other copy came from it."""
        look = self._looks.get(copy.place)
        return look is not None and copy.came == look.place.last_look and self._is_there(copy)

    def _as_trained(self, copy: Copy, item: Prepared) -> list[Copy]:
        """The copy that `train` read, if this is the same file, and it has been moved since."""
        entry = self._session.ledger.get(copy.digest)
        if not entry or entry.origin != "folder" or entry.arrived != copy.arrived:
            return []
        if not 0 < entry.decided <= (item.mail.placed or 0) + CLOCK_SLACK_SECONDS:
            return []
        return [copy._replace(place=-1, role=Role.of_label(entry.is_spam))]
