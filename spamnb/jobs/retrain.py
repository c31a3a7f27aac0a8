"""Following folders that the user keeps sorting."""

import math
import os
import time
from collections.abc import Iterator

from spamnb.engine import learner
from spamnb.engine.settling import refit, settle
from spamnb.errors import SettingsError
from spamnb.jobs.changes import Changes, FileToRead, Whence, sources_in
from spamnb.jobs.labelled import Prepared, labelled_folders, prepare
from spamnb.jobs.policy import Policy
from spamnb.jobs.summary import Summary
from spamnb.jobs.train import batches
from spamnb.settings import Settings
from spamnb.sources.folders import STDIN, Folder, Skipped
from spamnb.sources.pipeline import Source, map_mail
from spamnb.sources.reader import VANISHED
from spamnb.store import files
from spamnb.store.session import Session
from spamnb.store.sightings import Place, Sighting, Sightings
from spamnb.store.store import Store


def retrain(store: Store, settings: Settings, everything: bool, rebuild: bool) -> Summary | None:
    spam, ham = list(settings.spam), list(settings.ham)
    for path in spam + ham:
        is_stream = os.path.exists(path) and not (os.path.isdir(path) or os.path.isfile(path))
        if path == STDIN or is_stream:
            raise SettingsError(f"{path}: retrain follows folders and files; pipe mail to train")
    summary, folders = Summary(), []
    for is_spam, found in labelled_folders(spam, ham):
        if summary.take(found, is_spam):
            folders.append((is_spam, found))
    store.create()
    with files.sole_run(store.path) as is_alone:
        if not is_alone:
            return None
        if rebuild:
            from spamnb.jobs.rebuild import rebuilding

            with rebuilding(store) as draft:
                _Run(draft, summary, everything, reread=True).follow(folders)
                refit(draft)
        else:
            settle(store, _Run(store, summary, everything, reread=False).follow(folders))
        if settings.prune_days is not None or settings.prune_keep is not None:
            from spamnb.jobs.prune import prune

            summary.pruned = sum(prune(store, settings, dry_run=False).values())
    return summary


class _Run:
    """With `reread`, every message is read again, and those already learnt get today's features."""

    def __init__(self, store: Store, summary: Summary, everything: bool, reread: bool) -> None:
        self._store, self._summary = store, summary
        self._everything, self._reread = everything, reread
        self._counted: list[bytes] = []

    def follow(self, folders: list[tuple[bool, Folder]]) -> list[bytes]:
        """Learn what has changed, and return the digests that now await a fit."""
        if self._pass(folders):  # a copy that was contested has lost its rival
            self._reread = False
            self._pass(folders)
        return self._counted

    def _pass(self, folders: list[tuple[bool, Folder]]) -> bool:
        with self._store.reading() as session:
            changes = Changes(Sightings(session.connection), self._everything, self._reread)
            for is_spam, folder in folders:
                changes.add(folder, is_spam)
        if changes.new_places:
            with self._store.writing() as session:
                Sightings(session.connection).save_places(changes.new_places)
        jobs = {job.place.id: job for job in changes.work if isinstance(job, FileToRead)}
        policy = Policy(changes, self._everything)
        finished: dict[int, Place] = {}
        for batch in batches(map_mail(_sources(changes, finished), prepare)):
            with self._store.writing() as session:
                self._learn(session, policy, batch, jobs)
        # Only now, so that a killed run still knows where a moved message came from.
        with self._store.writing() as session:
            sightings = Sightings(session.connection)
            if all(each.reason != VANISHED for each in self._summary.skipped):  # else one is astray
                sightings.drop(changes.vanished)
            sightings.set_last_run(changes.started)
            sightings.drop((place, key) for place in finished for key in jobs[place].known)
            sightings.save_places(finished.values())
            sightings.drop_places(changes.gone_places())
            released = sightings.release_contested()
            self._summary.waiting = sum(not each.contested for each in sightings.waiting())
            if not self._summary.errors:
                session.trained_at = time.time()
        return released > 0

    def _learn(
        self,
        session: Session,
        policy: Policy,
        batch: list[tuple[Whence, Prepared | Skipped]],
        jobs: dict[int, FileToRead],
    ) -> None:
        sightings = Sightings(session.connection)
        lessons, refreshed = {}, {}
        for whence, item in batch:
            if not self._summary.admit(item, whence.is_spam):
                continue
            key, offset = whence.maildir_key or item.digest, item.mail.offset or 0
            if job := jobs.get(whence.place):
                job.known.discard(key)
            if whence.fragment and whence.fragment != item.digest:
                _unlearn_fragment(session, whence.place, whence.fragment)
            action = policy.decide(session, item, whence, sightings.of(item.digest))
            due = {"wait": policy.due(item, whence.is_spam), "contest": math.inf}.get(action)
            read, contested = item.mail.flags.read, action == "contest"
            sightings.record(Sighting(whence.place, key, item.digest, offset, read, due, contested))
            if action == "learn":
                self._summary.known += item.digest in lessons
                lessons[item.digest] = item.lesson(whence.is_spam, "folder", decided=0)
            elif action == "leave":
                self._summary.known += 1
            elif contested:
                self._summary.conflicts.append(item.mail.source)
            if self._reread and action != "learn":
                refreshed[item.digest] = item.words
        learner.refresh(session, refreshed)
        self._summary.record(learner.count(session, list(lessons.values())))
        self._counted += lessons


def _sources(changes: Changes, finished: dict[int, Place]) -> Iterator[tuple[Whence, Source]]:
    for job in changes.work:
        yield from sources_in(job, finished) if isinstance(job, FileToRead) else [job]


def _unlearn_fragment(session: Session, place: int, fragment: bytes) -> None:
    Sightings(session.connection).drop([(place, fragment)])
    if (entry := session.ledger.get(fragment)) and not entry.decided:
        session.remove([entry])
