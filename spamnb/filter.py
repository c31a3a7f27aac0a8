"""`Filter`, the library's front door. Heavy parts are imported by the methods that need them."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property, partial
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, Self, TextIO, TypeVar

from spamnb.engine.classifier import Classifier, Explanation, Result, unsure
from spamnb.engine.trust import Trust
from spamnb.errors import MailboxError, SettingsError, StoreChangedError, StoreError
from spamnb.features import Reading, read, read_text
from spamnb.mail.content import refusal
from spamnb.mail.enclosed import as_learnt, as_scored
from spamnb.settings import IN_MEMORY, Settings, StrPath, as_paths, checked, load_settings
from spamnb.store import replicas
from spamnb.store.store import open_store
from spamnb.store.views import View, view_of
from spamnb.text import Text

if TYPE_CHECKING:
    from spamnb.engine.learner import Outcome
    from spamnb.jobs.evaluate.run import Evaluation
    from spamnb.jobs.history import Delivered
    from spamnb.jobs.imap.run import Report
    from spamnb.jobs.status import Status
    from spamnb.jobs.summary import Summary
    from spamnb.jobs.train import Progress
    from spamnb.sources.folders import Skipped
    from spamnb.sources.imap.mailbox import Progress as FetchProgress
    from spamnb.sources.reader import Mail
    from spamnb.sources.table import Table
    from spamnb.store.history import History
    from spamnb.store.session import Session

    Paths = StrPath | Iterable[StrPath]

Value = TypeVar("Value")

# So few that their words are still in the processor's cache when they are scored.
_READ_AHEAD = 32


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

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._store.close()
        if "_history" in vars(self):
            self._history.close()
        if self._shared and self._owns_shared:
            self._shared.close()

    def for_user(self, user: str) -> Filter:
        """A filter with the same settings on that person's store."""
        if self.settings.db == IN_MEMORY and user in self._users_in_memory:
            return self._users_in_memory[user]
        made = Filter._on(checked(self.settings._replace(user=user)), self._shared or self)
        return (
            self._users_in_memory.setdefault(user, made) if made.settings.db == IN_MEMORY else made
        )

    def classify(self, message: bytes | str) -> Result:
        return self._classify([_reading(message)])[0]

    def classify_many(self, messages: Iterable[bytes | str]) -> Iterator[Result]:
        """A result for each, in order. It reads a few dozen ahead."""
        readings = map(_reading, messages)
        while batch := list(islice(readings, _READ_AHEAD)):
            yield from self._classify(batch)

    def classify_table(self, table: Table) -> Iterator[Result]:
        """A result for each row as it arrives. One that can't be read is Unsure with the cause."""
        from spamnb.sources.table import row_batches

        for rows in row_batches(table, needs_label=False):
            for row, result in zip(
                rows, self._classify([read_text(r.text) for r in rows]), strict=True
            ):
                yield (unsure(row.problem) if row.problem else result)._replace(source=row.source)

    def classify_paths(
        self, paths: Paths, *, one_per_file: bool = False
    ) -> Iterator[Result | Skipped]:
        """A result for each message under the paths, in order, or why it was skipped.

        With `one_per_file`, no file is taken for an mbox.
        """
        from spamnb.sources.pipeline import map_mail, sources_under

        sources = ((None, source) for source in sources_under(as_paths(paths), one_per_file))
        if self.settings.db == IN_MEMORY:
            results = map_mail(sources, self._classify_mail, job_in_workers="none")
        else:
            results = map_mail(sources, self._classify_mail, partial(_in_worker, self.settings))
        return (result for _, result in results)

    def filter(self, message: bytes | str, *, spam_headers: bool = False) -> bytes:
        """The message with its verdict header. If scoring fails, it is Unsure with the cause."""
        from spamnb.engine.delivery import or_unsure, stamped

        data = _bytes(message)
        result = or_unsure(lambda: self.classify(data))
        self.recorder(data, result)()
        return b"".join(stamped(data, result, spam_headers=spam_headers))

    def recorder(self, message: bytes | str, result: Result) -> Callable[[], None]:
        """What puts a verdict in the history, once it is delivered. Failures go only to syslog."""
        from spamnb.engine.delivery import recorder

        return recorder(lambda: self._history, self.settings, _bytes(message), result)

    def history(
        self, days: float | None = None, verdict: str | None = None, search: str | None = None
    ) -> Iterator[Delivered]:
        """Delivered verdicts, newest first. `search` looks in the sender and subject."""
        from spamnb.jobs.history import delivered

        self._history.remove()
        return delivered(self._history, self._store, days, verdict, search)

    def delivered(self, message: bytes | str) -> Delivered | None:
        """What was said of this message when it was last delivered."""
        from spamnb.jobs.history import delivered

        key = _digest(message)
        with suppress(StoreError):  # `history` will say what is wrong with it
            return next(iter(list(delivered(self._history, self._store, digest=key))), None)
        return None

    def status(self) -> Status:
        from spamnb.jobs.status import status

        return status(self._store, self.settings, self._history)

    def freshness(self) -> tuple[float | None, float | None]:
        """When the store was last trained, and on a follower, how many seconds it is behind."""
        with self._store.reading() as session:
            return session.trained_at, replicas.seconds_behind(session.connection, self._store.path)

    def beat(self) -> None:
        """On a primary, leave a sign of life from which followers tell how far behind they are."""
        with self._store.reading() as session:
            is_primary = replicas.is_replicated(session.connection)
        if is_primary and not replicas.is_follower(self._store.path):
            with self._store.raw_writing() as connection:
                replicas.beat(connection)

    def explain(self, message: bytes | str) -> Explanation:
        reading = _reading(message)

        def job(classifier: Classifier, view: View, own: Session) -> Explanation:
            parts = classifier.explain(view, reading)
            return parts.with_result(self._trust.applied(parts.result, reading, own))

        return self._score(job)

    @staticmethod
    def tokens(message: bytes | str) -> list[str]:
        return sorted(_reading(message).features)

    def learn(self, message: bytes | str, label: str, *, automatic: bool = False) -> Outcome:
        """Learn a message as "spam" or "ham". An `automatic` label never overrides another."""
        from spamnb.engine import learner
        from spamnb.mail.identity import digest

        if isinstance(message, Text) and message.strip():
            key, words = _digest(message), read_text(message).features
        elif reason := refusal(data := _bytes(message)):
            raise MailboxError(f"the message can't be learnt: {reason}")
        else:
            key, words = digest(parsed := as_learnt(data)), read(parsed).features
        now = time.time()
        origin: Any = "auto" if automatic else "hand"
        lesson = learner.Lesson(key, words, _is_spam(label), origin, now, now)
        with self._store.writing() as session:
            return learner.learn(session, lesson)

    def learn_texts(self, labelled: Iterable[tuple[str, str]], *, force: bool = False) -> Summary:
        """Learn pairs of a plain text and its label, as `train` learns folders."""
        from spamnb.jobs.texts import learn_rows
        from spamnb.sources.table import Row

        rows = (Row(f"text {n}", Text(it[0]), _is_spam(it[1])) for n, it in enumerate(labelled, 1))
        return learn_rows(self._store, rows, force)

    def train_table(self, table: Table, *, force: bool = False) -> Summary:
        from spamnb.jobs.texts import learn_rows
        from spamnb.sources.table import row_batches

        return learn_rows(self._store, chain.from_iterable(row_batches(table, True)), force)

    def moved(self, message: bytes | str, to: str, source: str | None = None) -> Outcome | None:
        """Learn from a person's move between folders of these names, if it says anything."""
        from spamnb.jobs.moved import label_for_move

        label = label_for_move(self._store, _bytes(message), to, source)
        return self.learn(message, label) if label else None

    def forget(self, message: bytes | str, label: str | None = None) -> bool:
        """Take a message out if it was learnt (under `label`, if given), and say if it was."""
        from spamnb.jobs.train import dismiss

        digests = [_digest(message)]
        was_known = bool(dismiss(self._store, digests, time.time(), _only_class(label)))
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
        """With `attached`, learn what the messages forward. `force` overrules corrections."""
        from spamnb.jobs.train import train

        settings = self._on_folders(spam, ham, sent)
        # One correction mustn't wait for the configured Sent folder to be read.
        if not settings.sent and any(map(os.path.isdir, settings.spam + settings.ham)):
            settings = settings._replace(sent=self.settings.sent)
        return train(self._store, settings, progress, attached, force)

    def forget_paths(
        self, paths: Paths, label: str | None = None, *, attached: bool = False
    ) -> Summary:
        from spamnb.jobs.train import forget

        return forget(self._store, self._history, as_paths(paths), _only_class(label), attached)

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
        from spamnb.jobs.retrain import retrain

        settings = self._with_folders(spam, ham)
        settings = settings._replace(sent=tuple(as_paths(sent)) or self.settings.sent)
        summary = retrain(self._store, settings, everything, rebuild)
        with suppress(StoreError):  # `history` will say what is wrong with it
            self._history.remove()
        return summary

    def imap(
        self, *, dry_run: bool = False, watch: bool = False, progress: FetchProgress | None = None
    ) -> Iterator[Report]:
        """Filter each IMAP account as its report is asked for. With `watch`, they never end."""
        from spamnb.jobs.imap.run import Job
        from spamnb.jobs.imap.watch import watch as keep_watching

        if not self.settings.imap:
            path = self.settings.config or "~/.config/spamnb/config.toml"
            raise SettingsError(
                f"no account: add [[imap]] with host, user and password_command to {path}"
            )
        job, accounts = Job(self._store, self, dry_run, progress), self.settings.imap
        return keep_watching(job, accounts) if watch else map(job.once, accounts)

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
        from spamnb.jobs.evaluate.run import evaluate

        if (index is not None) + bool(spam or ham) + bool(table) > 1:
            raise SettingsError("give either an index or folders or a table, not both")
        return evaluate(self._with_folders(spam, ham), index, table, feedback)

    def stats(self, telling: int = 10) -> dict[str, Any]:
        from spamnb.jobs.stats import stats

        return stats(self._store, self.settings, telling)

    def check(self, *, repair: bool = False, max_age: float | None = None) -> list[str]:
        """What is wrong with the store, after any repair. `max_age` is in seconds."""
        from spamnb.jobs.check import check

        return check(self._store, self.settings, repair, max_age)

    def backup(self, path: StrPath) -> None:
        from spamnb.jobs.upkeep import backup

        backup(self._store, self.settings, os.fspath(path))

    def restore(self, path: StrPath) -> None:
        from spamnb.jobs.upkeep import restore

        restore(self._store, self.settings, os.fspath(path))

    def export(self, out: TextIO) -> None:
        from spamnb.jobs.transfer import export_model

        export_model(self._store, out)

    def import_(self, source: TextIO, *, replace: bool = False) -> None:
        from spamnb.jobs.transfer import import_model

        import_model(self._store, source, replace)

    def prune(
        self,
        days: float | None = None,
        keep: int | None = None,
        floor: int | None = None,
        *,
        dry_run: bool = False,
    ) -> dict[str, int]:
        """Drop the oldest messages of each class, and say how many. Limits default to settings."""
        from spamnb.jobs.prune import prune

        given = {"prune_days": days, "prune_keep": keep, "prune_floor": floor}
        limits: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
        return prune(self._store, checked(self.settings._replace(**limits)), dry_run)

    @classmethod
    def _on(cls, settings: Settings, shared: Filter | None = None) -> Self:
        made = cls.__new__(cls)
        made._open(settings, shared)
        return made

    def _open(self, settings: Settings, shared: Filter | None = None) -> None:
        """People's filters that are given the `shared` one use its connection and its cache."""
        self.settings = settings
        self._store = open_store(settings.store)
        self._owns_shared = shared is None and settings.user is not None
        self._shared = Filter._on(settings._replace(user=None)) if self._owns_shared else shared
        self._store.shared = self._shared._store if self._shared else None
        self._users_in_memory: dict[str, Filter] = shared._users_in_memory if shared else {}
        self._classifier, self._trust = Classifier(settings), Trust(settings)

    def _classify_mail(self, mails: list[Mail]) -> list[Result]:
        results = self.classify_many([mail.data for mail in mails])
        return [Result(*r[:-1], mail.source) for r, mail in zip(results, mails, strict=True)]

    def _classify(self, readings: Sequence[Reading]) -> list[Result]:
        def job(classifier: Classifier, view: View, own: Session) -> list[Result]:
            results = classifier.classify(view, readings)
            if results and results[0].reason and not self._store.exists():  # a mistyped path?
                reason = f"{results[0].reason}: no store at {self.settings.store}"
                results = [results[0]._replace(reason=reason)] * len(results)
            return [self._trust.applied(*pair, own) for pair in zip(results, readings, strict=True)]

        return self._score(job)

    @cached_property
    def _history(self) -> History:
        from spamnb.store.history import History

        return History(self.settings.history, self.settings.history_days)

    def _score(self, job: Callable[[Classifier, View, Session], Value]) -> Value:
        while True:
            classifier = self._classifier
            try:
                with self._store.reading() as session, view_of(session) as view:
                    if self._shared and view.top is not session:
                        classifier = self._shared._classifier
                    return job(classifier, view, session)
            except StoreChangedError:
                classifier.drop_cache()

    def _on_folders(self, spam: Paths, ham: Paths, sent: Paths = ()) -> Settings:
        return self.settings._replace(
            spam=tuple(as_paths(spam)), ham=tuple(as_paths(ham)), sent=tuple(as_paths(sent))
        )

    def _with_folders(self, spam: Paths, ham: Paths) -> Settings:
        """Those given, or else the configured ones."""
        given = self._on_folders(spam, ham)
        return given if given.spam or given.ham else self.settings


def _in_worker(settings: Settings, mails: list[Mail]) -> list[Result]:
    return _workers_filter(settings)._classify_mail(mails)


_workers_filter = cache(Filter._on)


def _reading(message: bytes | str) -> Reading:
    return read_text(message) if isinstance(message, Text) else read(as_scored(_bytes(message)))


def _digest(message: bytes | str) -> bytes:
    from spamnb.mail.identity import digest, text_digest

    return text_digest(message) if isinstance(message, Text) else digest(as_learnt(_bytes(message)))


def _bytes(message: object) -> bytes:
    if isinstance(message, Text) and message.strip():
        raise MailboxError("plain text has no headers to mark; use classify")
    if isinstance(message, str):
        return message.encode("utf-8", "surrogateescape")
    if not isinstance(message, bytes | bytearray | memoryview):
        raise TypeError(f"a message is bytes or str, not {type(message).__name__}; read it first")
    return bytes(message)


def _is_spam(label: str) -> bool:
    if label not in ("spam", "ham"):
        raise SettingsError(f"a label is 'spam' or 'ham', not {label!r:.30}")
    return label == "spam"


def _only_class(label: str | None) -> bool | None:
    return None if label is None else _is_spam(label)
