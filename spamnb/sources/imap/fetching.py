"""Downloading messages from the open folder, no more of them than is needed or allowed."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

from spamnb.batches import batched
from spamnb.mail.content import refusal
from spamnb.mail.message import Headers
from spamnb.sources.folders import Postponed, Skipped
from spamnb.sources.imap.client import Client, Dropped, Refused
from spamnb.sources.reader import VANISHED, Mail

# Keeps a command within the 8,192 bytes that RFC 7162 asks of clients.
UIDS_PER_COMMAND = 700
# A message's text comes before its attachments. Digests are taken from so much, so it can't change.
MESSAGE_BYTES = 1 << 20
_BATCH_BYTES = 1 << 20
# Enough to single out a few messages that the server won't hand over.
_MOST_REFUSALS = 40
# What Exchange hands over for an appointment, contact or task.
_NOT_MAIL_SUBJECT = "retrieval using the imap4 protocol failed"
_NOT_MAIL_CLASSES = ("appointment", "person", "task")


class Fetcher:
    """Downloads messages from the open folder. `spent` counts the bytes downloaded."""

    def __init__(self, client: Client) -> None:
        self._client, self.spent, self._refusals = client, 0, 0

    def mails(
        self, title: str, uids: Sequence[int], only_headers: bool = False
    ) -> Iterator[tuple[int, Mail | Skipped]]:
        for some in batched(uids, UIDS_PER_COMMAND):
            facts = self.facts(some, ["RFC822.SIZE", "INTERNALDATE"])
            sizes = {uid: facts.get(uid, {}).get(b"RFC822.SIZE") or 0 for uid in some}
            for batch in [some] if only_headers else _batches(sizes):
                part = f"[]<0.{MESSAGE_BYTES}>" if sizes[batch[0]] > MESSAGE_BYTES else "[]"
                item = "BODY.PEEK" + ("[HEADER]" if only_headers else part)
                bodies = self.facts([uid for uid in batch if uid in facts], [item])
                for uid in batch:
                    known = facts.get(uid, {}) | bodies.pop(uid, {})
                    yield uid, self._mail(f"{title}: {uid}", known)

    def facts(self, uids: Sequence[int], items: list[str]) -> dict[int, dict[bytes, Any]]:
        """Fetch these items for each message that the server will give.

        Some servers list messages that they then refuse, along with all asked for at once.
        """
        try:
            return dict(self._client.fetch(uids, items))
        except Refused as error:
            self._refusals += 1
            # BAD is about the request, or as at Microsoft 365, about too many of them.
            is_general = isinstance(error, Dropped) or self._client.was_bad
            if is_general or self._refusals > _MOST_REFUSALS:
                raise
        if len(uids) == 1:
            return {}
        half = len(uids) // 2
        return self.facts(uids[:half], items) | self.facts(uids[half:], items)

    def _mail(self, source: str, facts: dict[bytes, Any]) -> Mail | Skipped:
        data = facts.get(b"BODY[]") or facts.get(b"BODY[]<0>") or facts.get(b"BODY[HEADER]")
        if not data:
            return Postponed(source, VANISHED)
        self.spent += len(data)
        if refused := refusal(data):
            return Skipped(source, refused.reason)
        date = facts.get(b"INTERNALDATE")
        mail = Mail(source, data[:MESSAGE_BYTES], date.timestamp() if date else time.time(), None)
        if _is_other_item(mail.message.headers):
            return Skipped(source, "an item of a calendar or the like, not mail")
        return mail


def _is_other_item(headers: Headers) -> bool:
    if "received" in headers:
        return False
    kind = headers.get("content-class", "").strip().lower().removeprefix("urn:content-classes:")
    subject = headers.get("subject", "").strip().lower()
    return kind.startswith(_NOT_MAIL_CLASSES) or subject.startswith(_NOT_MAIL_SUBJECT)


def _batches(sizes: dict[int, int]) -> Iterator[list[int]]:
    batch: list[int] = []
    total = 0
    for uid, size in sizes.items():
        if batch and total + size > _BATCH_BYTES:
            yield batch
            batch, total = [], 0
        batch.append(uid)
        total += size
    yield batch
