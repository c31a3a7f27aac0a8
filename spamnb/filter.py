"""`Filter`, the library's front door. Each job loads only when a method first asks for it."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, TextIO

from spamnb import forks, jobs
from spamnb.engine.classifier import Explanation, Result
from spamnb.engine.delivery import or_unsure, recorder, stamped
from spamnb.engine.inputs import Input, digest_of, means_spam, only_class, parsed, reading_of
from spamnb.engine.scorer import Scorer
from spamnb.errors import SettingsError, StoreError
from spamnb.settings import IN_MEMORY, Settings, StrPath, as_paths, load_settings
from spamnb.store.history import DELIVERED, History
from spamnb.text import Text

if TYPE_CHECKING:
    from spamnb.engine.learner import Outcome
    from spamnb.jobs.evaluate.run import Evaluation
    from spamnb.jobs.history import Delivered
    from spamnb.jobs.imap.report import Report
    from spamnb.jobs.review.questions import Question
    from spamnb.jobs.review.reviewer import Reviewer
    from spamnb.jobs.status import Status
    from spamnb.jobs.summary import Summary
    from spamnb.jobs.train import Progress
    from spamnb.sources.folders import Skipped
    from spamnb.sources.imap.mailbox import Progress as FetchProgress
    from spamnb.sources.table import Table

    Paths = StrPath | Iterable[StrPath]


class Filter:
    """A spam filter on one store. Keywords are the settings of docs/configuration.md.

    >>> with Filter(getfixture("tmp_path") / "spamnb.db", scoring="textbook") as spamnb:
    ...     spamnb.learn(b"free money", "spam"), spamnb.learn(b"team meeting", "ham")
    ...     round(spamnb.classify(b"free money").probability, 2)
    ('new', 'new')
    0.94
    """

    settings: Settings

    def __init__(self, db: StrPath | None = None, **settings: Any) -> None:
        self._open(load_settings(db=db, **settings))
        self._users_in_memory: dict[str, Filter] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the store's files. They open again if the filter is used afterwards."""
        self._scorer.close()
        if "_history" in vars(self):
            self._history.close()

    def for_user(self, user: str) -> Filter:
        """A filter with the same settings on that person's store."""
        if user in self._users_in_memory:
            return self._users_in_memory[user]
        made = Filter.__new__(Filter)
        made._open(self.settings.changed(user=user), self._scorer.shared or self._scorer)
        made._users_in_memory = self._users_in_memory
        if self.settings.db == IN_MEMORY:  # a store in memory can't be opened again
            return self._users_in_memory.setdefault(user, made)
        return made

    def classify(self, message: Input) -> Result:
        """The verdict on a message. Nothing is learnt or recorded."""
        return self._scorer.classify([reading_of(message)])[0]

    def classify_many(self, messages: Iterable[bytes | str]) -> Iterator[Result]:
        """A result for each, in order. As in `learn_texts`, a `str` is plain text."""
        marked = (Text(each) if isinstance(each, str) else each for each in messages)
        return self._scorer.classify_many(map(reading_of, marked))

    def classify_table(self, table: Table) -> Iterator[Result]:
        """A result for each row as it arrives. One that can't be read is Unsure with the cause."""
        return jobs.texts.classify_rows(self.classify_many, table)

    def classify_paths(
        self, paths: Paths, *, one_per_file: bool = False
    ) -> Iterator[Result | Skipped]:
        """A result for each message under the paths, in order, or why it was skipped.

        With `one_per_file`, no file is taken for an mbox.
        """
        return jobs.classify.classify_paths(
            self._scorer, self.settings, as_paths(paths), one_per_file
        )

    @forks.held_off
    def filter(self, message: Input, *, spam_headers: bool = False) -> bytes:
        """The message with its verdict header. If scoring fails, it is Unsure with the cause."""
        mail = parsed(message)
        result = or_unsure(lambda: self.classify(mail))
        self.recorder(mail, result)()
        return b"".join(stamped(mail.data, result, spam_headers=spam_headers))

    @forks.held_off
    def recorder(
        self,
        message: Input,
        result: Result,
        *,
        account: str | None = None,
        action: str = DELIVERED,
    ) -> Callable[[], None]:
        """A function that puts this verdict in the history. Its failures go only to syslog."""
        return recorder(
            lambda: self._history, self.settings, parsed(message), result, account, action
        )

    def history(
        self,
        days: float | None = None,
        verdict: str | None = None,
        search: str | None = None,
        *,
        all_users: bool = False,
    ) -> Iterator[Delivered]:
        """Delivered verdicts, newest first. `search` looks in the sender and subject."""
        if all_users:
            return jobs.all_users.site_history(self.settings, days, verdict, search)
        self._history.remove()
        return jobs.history.delivered(self._history, self._store, days, verdict, search)

    @forks.held_off
    def delivered(self, message: Input) -> Delivered | None:
        """What was said of this message when it was last delivered."""
        key = digest_of(message)
        with suppress(StoreError):  # `history` will say what is wrong with it
            entries = list(jobs.history.delivered(self._history, self._store, digest=key))
            return entries[0] if entries else None
        return None

    @forks.held_off
    def status(self, *, all_users: bool = False) -> Status:
        """How the filter is doing week by week, and what needs attention."""
        if all_users:
            return jobs.all_users.site_status(self.settings, self._store)
        return jobs.status.status(self._store, self.settings, self._history)

    def digest(self, to: str | None = None) -> bytes:
        """The last week's counts, any problem and what may be good, as a message."""
        days, recipient = jobs.digest.DAYS, to or jobs.digest.own_address(self.settings)
        entries, problems = list(self.history(days)), self.status().problems
        return jobs.digest.digest(self._store, recipient, entries, problems, days)

    def find(self, entry_id: str) -> bytes:
        """The message of a history entry, from the followed folders or the server."""
        return self._reviewer().message(entry_id)

    def review(self) -> Iterator[Question]:
        """The messages whose labels would teach most, in that order."""
        return self._reviewer().questions()

    def answer(self, labelled: Iterable[tuple[Question, str]]) -> list[str]:
        """Learn these labels, and at a provider move the mail to match. Returns any errors."""
        return self._reviewer().answer(list(labelled))

    def allow(self, *senders: str, remove: bool = False) -> list[str]:
        """Add addresses or domains to the allow list, or take them off. Returns the list."""
        return jobs.lists.change_list(self._store, self.settings, False, senders, remove)

    def block(self, *senders: str, remove: bool = False) -> list[str]:
        """Add addresses or domains to the block list, or take them off. Returns the list."""
        return jobs.lists.change_list(self._store, self.settings, True, senders, remove)

    def explain(self, message: Input) -> Explanation:
        """The verdict on a message, with what each of its words adds to the score."""
        return self._scorer.explain(reading_of(message))

    @staticmethod
    def tokens(message: Input) -> list[str]:
        """A message's features, sorted."""
        return sorted(reading_of(message).features)

    @forks.held_off
    def learn(self, message: Input, label: str, *, automatic: bool = False) -> Outcome:
        """Learn a message as "spam" or "ham". An `automatic` label never overrides another."""
        return jobs.learn.learn(self._store, message, means_spam(label), automatic)

    def learn_texts(self, labelled: Iterable[tuple[str, str]], *, force: bool = False) -> Summary:
        """Learn pairs of a plain text and its label, as `train` learns folders."""
        return jobs.texts.learn_pairs(self._store, labelled, force)

    def train_table(self, table: Table, *more: Table, force: bool = False) -> Summary:
        """Learn the rows of all these tables, or of none if any row is bad."""
        return jobs.texts.learn_tables(self._store, [table, *more], force)

    @forks.held_off
    def wrote_to(self, message: Input, recipients: Iterable[str]) -> int:
        """Trust the recipients of a message that this person has sent. Says how many are new."""
        return jobs.sent.learn_recipients(self._store, parsed(message).message, recipients)

    @forks.held_off
    def moved(self, message: Input, to: str, source: str | None = None) -> Outcome | None:
        """Learn from a person's move between folders of these names, if it says anything."""
        mail = parsed(message)
        label = jobs.moved.label_for_move(self._store, mail, to, source)
        return self.learn(mail, label) if label else None

    @forks.held_off
    def forget(self, message: Input, label: str | None = None) -> bool:
        """Take a message out if it was learnt (under `label`, if given), and say if it was."""
        digests = [digest_of(message)]
        was_known = bool(jobs.train.dismiss(self._store, digests, time.time(), only_class(label)))
        self._history.remove(digests)
        return was_known

    def train(
        self,
        spam: Paths = (),
        ham: Paths = (),
        progress: Progress | None = None,
        *,
        sent: Paths = (),
        attached: bool = False,
        force: bool = False,
    ) -> Summary:
        """Learn the mail under these paths, and whom the mail under `sent` was written to.

        With `attached`, learn what the messages forward. `force` overrules corrections.
        """
        settings = self._on_folders(spam, ham, sent)
        # One correction mustn't wait for the configured Sent folder to be read.
        if not settings.sent and any(map(os.path.isdir, settings.spam + settings.ham)):
            settings = settings._replace(sent=self.settings.sent)
        return jobs.train.train(self._store, settings, progress, attached, force)

    def forget_paths(
        self, paths: Paths, label: str | None = None, *, attached: bool = False
    ) -> Summary:
        """Take out the messages under these paths, or with `attached`, those that they forward."""
        return jobs.train.forget(
            self._store, self._history, as_paths(paths), only_class(label), attached
        )

    def retrain(
        self,
        spam: Paths = (),
        ham: Paths = (),
        *,
        sent: Paths = (),
        everything: bool = False,
        rebuild: bool = False,
    ) -> Summary | None:
        """Follow folders, by default the configured ones. None means another run is under way."""
        settings = self._on_given_or_configured(spam, ham)
        settings = settings._replace(sent=tuple(as_paths(sent)) or self.settings.sent)
        summary = jobs.retrain.retrain(self._store, settings, everything, rebuild)
        with suppress(StoreError):  # `history` will say what is wrong with it
            self._history.remove()
        return summary

    def imap(
        self,
        *,
        dry_run: bool = False,
        watch: bool = False,
        undo: bool = False,
        days: float | None = None,
        progress: FetchProgress | None = None,
        insist: bool = False,
    ) -> Iterator[Report]:
        """Filter each IMAP account as its report is asked for. With `watch`, they never end.

        `undo` puts back what the last run moved, or what all in so many `days` did. `insist` tries
        a password however often it has been refused.
        """
        if not (accounts := self.settings.imap):
            path = self.settings.config or "~/.config/spamnb/config.toml"
            raise SettingsError(f"no account: run `spamnb setup`, or add [[imap]] to {path}")
        if watch and (undo or dry_run):
            raise SettingsError("--watch goes with neither --undo nor --dry-run")
        if days is not None and not undo:
            raise SettingsError("--days needs --undo")
        insists = insist and not watch
        runner = jobs.imap.run.Runner(self._store, self, self._history, dry_run, progress, insists)
        if undo:
            return runner.undo(accounts, days)
        return jobs.imap.watch.keep_watching(runner, accounts) if watch else runner.filter(accounts)

    def evaluate(
        self,
        spam: Paths = (),
        ham: Paths = (),
        *,
        index: StrPath | None = None,
        table: Table | None = None,
        feedback: str = "all",
    ) -> Evaluation:
        """Score and then learn each message in turn, in a scratch store."""
        if (index is not None) + bool(spam or ham) + bool(table) > 1:
            raise SettingsError("give either an index or folders or a table, not both")
        settings = self._on_given_or_configured(spam, ham)
        return jobs.evaluate.run.evaluate(settings, index, table, feedback)

    def stats(self, telling: int = 10) -> dict[str, Any]:
        """The store's paths, size and counts, and so many of each class's most `telling` words."""
        return jobs.stats.stats(self._store, self.settings, telling)

    def check(self, *, repair: bool = False, max_age: float | None = None) -> list[str]:
        """What is wrong with the store, after any repair. `max_age` is in seconds."""
        return jobs.check.check(self._store, self.settings, repair, max_age)

    def backup(self, path: StrPath) -> None:
        """Write a verified copy of the store, and beside it those of any personal stores."""
        jobs.upkeep.backup(self._store, self.settings, os.fspath(path))

    def restore(self, path: StrPath) -> None:
        """Verify a backup, and put it in the store's place."""
        jobs.upkeep.restore(self._store, self.settings, os.fspath(path))

    def export(self, out: TextIO) -> None:
        """Write all that the store has learnt as text."""
        jobs.transfer.export_model(self._store, out)

    def import_(self, source: TextIO, *, replace: bool = False) -> None:
        """Read what `export` wrote. A store that holds a model is overwritten only on request."""
        jobs.transfer.import_model(self._store, source, replace)

    def prune(
        self,
        days: float | None = None,
        keep: int | None = None,
        floor: int | None = None,
        *,
        dry_run: bool = False,
    ) -> dict[str, int]:
        """Drop the oldest messages of each class, and say how many. Limits default to settings."""
        settings = self.settings.changed(prune_days=days, prune_keep=keep, prune_floor=floor)
        return jobs.prune.prune(self._store, settings, dry_run)

    def _open(self, settings: Settings, shared: Scorer | None = None) -> None:
        self.settings, self._scorer = settings, Scorer(settings, shared)
        self._store = self._scorer.store

    @cached_property
    def _history(self) -> History:
        return History(self.settings.history, self.settings.history_days)

    def _reviewer(self) -> Reviewer:
        return jobs.review.reviewer.Reviewer(self._store, self._history, self)

    def _on_folders(self, spam: Paths, ham: Paths, sent: Paths = ()) -> Settings:
        return self.settings._replace(
            spam=tuple(as_paths(spam)), ham=tuple(as_paths(ham)), sent=tuple(as_paths(sent))
        )

    def _on_given_or_configured(self, spam: Paths, ham: Paths) -> Settings:
        given = self._on_folders(spam, ham)
        return given if given.spam or given.ham else self.settings
