"""Reaching a person's mail to ask about it, and to act on the answers."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol

from spamnb.account import Account
from spamnb.engine.classifier import Explanation
from spamnb.engine.inputs import digest_of, means_spam
from spamnb.errors import MailboxError
from spamnb.jobs.imap.run import Runner
from spamnb.jobs.imap.visit import Judge
from spamnb.jobs.review.choosing import candidates
from spamnb.jobs.review.finding import Found, find_locally
from spamnb.jobs.review.questions import Question, questions
from spamnb.store.history import History
from spamnb.store.store import Store


class Pupil(Judge, Protocol):
    def explain(self, message: bytes) -> Explanation: ...

    def learn(self, message: bytes, label: str) -> object: ...


class Reviewer:
    def __init__(self, store: Store, history: History, pupil: Pupil) -> None:
        self._store, self._history, self._pupil = store, history, pupil
        self._settings, self._imap = pupil.settings, Runner(store, pupil, history, insists=True)

    def questions(self) -> Iterator[Question]:
        with self._store.writing():  # which brings an older store up to date
            pass
        chosen = candidates(self._store, self._settings, self._history)
        return questions(chosen, self._find, self._pupil.explain)

    def answer(self, labelled: Sequence[tuple[Question, str]]) -> list[str]:
        for question, label in labelled:
            self._pupil.learn(question.message, label)
        errors = []
        for account in self._settings.imap:
            labels = {
                digest_of(question.message): means_spam(label)
                for question, label in labelled
                if question.account == account.name
            }
            if labels:
                errors += self._imap.put_right(account, labels)
        return errors

    def message(self, entry_id: str) -> bytes:
        if not (entry := self._history.with_id(entry_id)):
            raise MailboxError(
                f"no message has the id {entry_id[:40]!r}; `spamnb history` lists them"
            )
        accounts = [each for each in self._settings.imap if each.name == entry.account]
        found = self._find({entry.digest: entry.message_id}, accounts)
        if entry.digest not in found:
            where = entry.account or "the folders that `retrain` follows"
            raise MailboxError(f"the message with the id {entry_id} is no longer in {where}")
        return found[entry.digest].data

    def _find(
        self, wanted: Mapping[bytes, str | None], accounts: Sequence[Account] | None = None
    ) -> dict[bytes, Found]:
        """Find these messages. A server's copy comes first, since that one can be moved."""
        found: dict[bytes, Found] = {}
        for account in self._settings.imap if accounts is None else accounts:
            if missing := {key: wanted[key] for key in wanted.keys() - found.keys()}:
                found |= self._imap.find(account, missing)
        if missing := {key: wanted[key] for key in wanted.keys() - found.keys()}:
            found |= find_locally(self._store, self._settings, missing)
        return found
