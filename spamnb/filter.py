"""`Filter`, the library's front door. Heavy parts are imported by the methods that need them."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Self, TextIO

from spamnb.engine.classifier import Classifier, Explanation, Result
from spamnb.errors import MailboxError, SettingsError
from spamnb.features import features
from spamnb.mail.content import refusal
from spamnb.mail.enclosed import as_learnt, as_scored
from spamnb.settings import Settings, checked, load_settings
from spamnb.store.session import Session
from spamnb.store.store import Store

if TYPE_CHECKING:
    from spamnb.engine.learner import Outcome
    from spamnb.jobs.evaluate.run import Evaluation
    from spamnb.jobs.summary import Summary
    from spamnb.jobs.train import Progress
    from spamnb.sources.folders import Skipped, StrPath
    from spamnb.sources.reader import Mail

    Paths = StrPath | Iterable[StrPath]

# With fewer of either class, a person's mail is scored by the shared store.
ENOUGH_OF_OWN = 25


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
        if self._shared:
            self._shared.close()

    def for_user(self, user: str) -> Filter:
        """A filter with the same settings on that person's store."""
        return Filter._on(checked(self.settings._replace(user=user)))

    def classify(self, message: bytes | str) -> Result:
        return self._classify([features(as_scored(_bytes(message)))])[0]

    def classify_paths(
        self, paths: Paths, *, one_per_file: bool = False
    ) -> Iterator[Result | Skipped]:
        """A result for each message under the paths, in order, or why it was skipped.

        With `one_per_file`, no file is taken for an mbox.
        """
        from spamnb.sources.pipeline import as_paths, map_mail, sources_under

        def job(mails: list[Mail]) -> list[Result]:
            results = self._classify([features(as_scored(mail.data)) for mail in mails])
            return [Result(*r[:-1], mail.source) for r, mail in zip(results, mails, strict=True)]

        sources = ((None, source) for source in sources_under(as_paths(paths), one_per_file))
        return (result for _, result in map_mail(sources, job, before_fork=self.close))

    def filter(self, message: bytes | str, *, spam_headers: bool = False) -> bytes:
        """The message with its verdict header. If scoring fails, it is Unsure with the cause."""
        from spamnb.engine.delivery import or_unsure, stamped

        data = _bytes(message)
        result = or_unsure(lambda: self.classify(data))
        return b"".join(stamped(data, result, spam_headers=spam_headers))

    def explain(self, message: bytes | str) -> Explanation:
        words = features(as_scored(_bytes(message)))
        with self._scoring_session() as session:
            return self._classifier.explain(session, words)

    @staticmethod
    def tokens(message: bytes | str) -> list[str]:
        return sorted(features(as_scored(_bytes(message))))

    def learn(self, message: bytes | str, label: str, *, automatic: bool = False) -> Outcome:
        """Learn a message as "spam" or "ham". An `automatic` label never overrides another."""
        from spamnb.engine import learner
        from spamnb.mail.identity import digest

        if reason := refusal(data := _bytes(message)):
            raise MailboxError(f"the message can't be learnt: {reason}")
        parsed, now = as_learnt(data), time.time()
        origin: Any = "auto" if automatic else "hand"
        lesson = learner.Lesson(digest(parsed), features(parsed), _is_spam(label), origin, now, now)
        with self._store.writing() as session:
            return learner.learn(session, lesson, self.settings)

    def moved(self, message: bytes | str, to: str, source: str | None = None) -> Outcome | None:
        """Learn from a person's move between folders of these names, if it says anything."""
        from spamnb.jobs.moved import label_for_move

        label = label_for_move(self._store, _bytes(message), to, source)
        return self.learn(message, label) if label else None

    def forget(self, message: bytes | str, label: str | None = None) -> bool:
        """Take a message out if it was learnt (under `label`, if given), and say if it was."""
        from spamnb.jobs.train import dismiss
        from spamnb.mail.identity import digest

        digests = [digest(as_learnt(_bytes(message)))]
        return bool(dismiss(self._store, digests, time.time(), _only_class(label)))

    def train(
        self,
        spam: Paths = (),
        ham: Paths = (),
        progress: Progress | None = None,
        *,
        attached: bool = False,
        force: bool = False,
    ) -> Summary:
        """With `attached`, learn what the messages forward. `force` overrules corrections."""
        from spamnb.jobs.train import train

        return train(self._store, self._on_folders(spam, ham), progress, attached, force)

    def forget_paths(
        self, paths: Paths, label: str | None = None, *, attached: bool = False
    ) -> Summary:
        from spamnb.jobs.train import forget
        from spamnb.sources.pipeline import as_paths

        return forget(self._store, as_paths(paths), _only_class(label), attached)

    def retrain(
        self, spam: Paths = (), ham: Paths = (), *, everything: bool = False, rebuild: bool = False
    ) -> Summary | None:
        """Follow folders, by default the configured ones. None means another run is under way."""
        from spamnb.jobs.retrain import retrain

        return retrain(self._store, self._with_folders(spam, ham), everything, rebuild)

    def evaluate(
        self,
        spam: Paths = (),
        ham: Paths = (),
        *,
        index: StrPath | None = None,
        feedback: str = "all",
    ) -> Evaluation:
        """Score and then learn each message in turn, in a scratch store."""
        from spamnb.jobs.evaluate.run import evaluate

        if index is not None and (spam or ham):
            raise SettingsError("give either an index or folders, not both")
        return evaluate(self._with_folders(spam, ham), index, feedback)

    def stats(self, telling: int = 10) -> dict[str, Any]:
        from spamnb.jobs.stats import stats

        return stats(self._store, self.settings, telling)

    def check(self, *, repair: bool = False, max_age: float | None = None) -> list[str]:
        """What is wrong with the store, after any repair. `max_age` is in seconds."""
        from spamnb.jobs.check import check

        return check(self._store, repair, max_age)

    def backup(self, path: StrPath) -> None:
        from spamnb.store.copying import backup

        backup(self._store, path, self.settings.db)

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
    def _on(cls, settings: Settings) -> Self:
        made = cls.__new__(cls)
        made._open(settings)
        return made

    def _open(self, settings: Settings) -> None:
        self.settings = settings
        self._store = Store(settings.store)
        self._shared = None if settings.user is None else Store(settings.db)
        self._classifier = Classifier(settings)

    def _classify(self, words: Sequence[Collection[str]]) -> list[Result]:
        with self._scoring_session() as session:
            results = self._classifier.classify(session, words)
        if results and results[0].reason and not self._store.exists():  # the path may be mistyped
            reason = f"{results[0].reason}: no store at {self.settings.store}"
            return [results[0]._replace(reason=reason)] * len(results)
        return results

    @contextmanager
    def _scoring_session(self) -> Iterator[Session]:
        with self._store.reading() as own:
            learnt = min(own.totals.spam, own.totals.ham)
            if self._shared is None or learnt >= ENOUGH_OF_OWN:
                yield own
                return
            with self._shared.reading() as shared:
                yield shared if min(shared.totals.spam, shared.totals.ham) >= learnt else own

    def _on_folders(self, spam: Paths, ham: Paths) -> Settings:
        from spamnb.sources.pipeline import as_paths

        return self.settings._replace(spam=tuple(as_paths(spam)), ham=tuple(as_paths(ham)))

    def _with_folders(self, spam: Paths, ham: Paths) -> Settings:
        """Those given, or else the configured ones."""
        given = self._on_folders(spam, ham)
        return given if given.spam or given.ham else self.settings


def _bytes(message: object) -> bytes:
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
