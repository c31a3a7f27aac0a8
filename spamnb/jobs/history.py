"""Delivered verdicts, beside what the person has taught since."""

import time
from collections.abc import Iterator
from typing import Any, NamedTuple

from spamnb.errors import SettingsError
from spamnb.store.history import Delivery, History, id_of
from spamnb.store.ledger import Ledger
from spamnb.store.store import Store

_MOVED, _PUT_BACK = "moved to ", "put back in "
VERDICTS = ("spam", "ham", "unsure")


class Delivered(NamedTuple):
    """One entry of the history.

    `time` is in Unix seconds. `correction` is a label given since, against the verdict.
    """

    time: float
    sender: str
    subject: str
    verdict: str
    probability: float
    correction: str | None
    reason: str | None
    id: str
    account: str | None
    message_id: str | None
    action: str | None
    # Whose it is, where everybody's are listed.
    user: str | None = None

    @property
    def is_filed_away(self) -> bool:
        """Whether it was filed away and not corrected.

        Only `imap` knows where mail went; a recipe files what is Spam.
        """
        was_moved = (self.action or "").startswith(_MOVED)
        return not self.correction and (was_moved or (self.verdict == "spam" and not self.account))

    def as_dict(self) -> dict[str, Any]:
        return self._asdict() | {"time": iso_time(self.time)}


def iso_time(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def action_of_move(folder: str, is_away: bool) -> str:
    return (_MOVED if is_away else _PUT_BACK) + folder


def delivered(
    history: History,
    store: Store,
    days: float | None = None,
    verdict: str | None = None,
    search: str | None = None,
    digest: bytes | None = None,
) -> Iterator[Delivered]:
    if verdict not in (None, *VERDICTS):
        raise SettingsError(f"a verdict is spam, ham or unsure, not {verdict!r:.30}")
    wanted = (search or "").casefold()
    for page in history.newest_first(days, digest):
        with store.ledger() as ledger:
            found = [
                _delivered(each, ledger)
                for each in page
                if verdict in (None, each.verdict)
                and wanted in f"{each.sender} {each.subject}".casefold()
            ]
        yield from found


def _delivered(delivery: Delivery, ledger: Ledger) -> Delivered:
    fields = delivery._asdict()
    return Delivered(
        id=id_of(fields.pop("digest")), correction=_correction(delivery, ledger), **fields
    )


def _correction(delivery: Delivery, ledger: Ledger) -> str | None:
    if not (learnt := ledger.label(delivery.digest)):
        return None
    is_spam, origin, _ = learnt
    label = "spam" if is_spam else "ham"
    # Unsure mail that only stayed in the inbox was delivered to the right place.
    is_no_news = (delivery.verdict, label, origin) == ("unsure", "ham", "folder")
    return None if origin == "auto" or label == delivery.verdict or is_no_news else label
