"""The whole model as text. docs/store.md defines the format."""

import math
import os
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import TextIO, cast, get_args

from spamnb import limits
from spamnb.engine import learner
from spamnb.engine.learner import Lesson
from spamnb.errors import StoreError
from spamnb.features.lexicon import Lexicon
from spamnb.mail.identity import DIGEST_BYTES
from spamnb.store import schema
from spamnb.store.copying import draft_store, replacing
from spamnb.store.ledger import Dismissal, Entry, Origin
from spamnb.store.senders import Remembered
from spamnb.store.session import Session
from spamnb.store.store import Store

_NAME, _FORMAT = "spamnb-export", 3
_LINE_CHARS = 1 << 20
_LINES_AT_ONCE = 16_000
_MAX_NUMBER = 1 << 32
_NOT_TEXT = re.compile("[\0-\x08\x0e-\x1f\ud800-\udfff]")


def export_model(store: Store, out: TextIO) -> None:
    store.require()
    with store.snapshot() as session:
        # A store that no writer has migrated yet leaves it to `import` to find the senders.
        has_senders = session.format >= schema.FIRST_WITH_SENDERS
        version = _FORMAT if has_senders else 2
        out.write(f"{_NAME} {version}\n")
        out.write(f"training {session.trained_at or 0} {session.unfitted}\n")
        for entry, words in session.spelt_entries():
            digest = entry.digest.hex()
            if entry.edition != version:
                number = f" {entry.edition}" if entry.edition > 1 else ""
                out.write(f"outdated {digest}{number}\n")
            if entry.is_doubted:
                out.write(f"doubted {digest}\n")
            if entry.sender:
                out.write(f"sender {digest} {entry.sender}\n")
            out.write(f"{_label(entry.is_spam)} {digest} {entry.weight} {_dated(entry)}{words}\n")
        if has_senders:
            for kept in session.senders.remembered():
                label = _label(kept.is_spam)
                out.write(f"remembered {kept.digest.hex()} {kept.sender} {label} {_dated(kept)}\n")
        for key, (forgotten, was_spam) in session.ledger.dismissals():
            label = "" if was_spam is None else f" {_label(was_spam)}"
            out.write(f"dismissed {key.hex()} {forgotten}{label}\n")
        for address, is_own in session.correspondents:
            out.write(f"{'own' if is_own else 'correspondent'} {address}\n")
        for sender, is_blocked in session.listed.items():
            out.write(f"{'block' if is_blocked else 'allow'} {sender}\n")
        out.write(f"end {session.totals.messages}\n")


def _label(is_spam: bool) -> str:
    return "spam" if is_spam else "ham"


def _dated(label: Entry | Remembered) -> str:
    return f"{label.origin} {label.decided} {label.arrived}"


def can_export(store: Store) -> bool:
    try:
        with open(os.devnull, "w", encoding="utf-8") as nowhere:
            export_model(store, nowhere)
    except (StoreError, ValueError, TypeError):  # damaged rows may hold anything
        return False
    return True


def import_model(store: Store, source: TextIO, replace: bool) -> None:
    """Import an export. The store changes only once all the text has been read and found sound."""
    _refuse_to_overwrite(store, replace)
    with draft_store(store) as draft:
        version = _format_of(source)
        reader = _Reader(version)
        lines = _lines(source)
        for first in lines:
            with draft.writing(in_bulk=True) as session:
                reader.read(session, chain([first], islice(lines, _LINES_AT_ONCE)))
        if not reader.has_ended:
            raise StoreError("the export is cut short: it has no `end` line")
        if version < schema.FIRST_WITH_SENDERS:
            draft.derive_senders()
        with replacing(store, draft):
            _refuse_to_overwrite(store, replace)


def _refuse_to_overwrite(store: Store, replace: bool) -> None:
    with store.reading() as session:
        has_learnt = session.totals.messages or session.listed or len(session.correspondents)
        if has_learnt and not replace:
            raise StoreError(f"{store.path}: already holds a model; give --replace to overwrite it")


def _format_of(source: TextIO) -> int:
    first = source.readline(100).removeprefix("\ufeff").split()
    if not first:
        raise StoreError("nothing to import: the input is empty")
    if first[0] != _NAME or len(first) != 2:
        raise StoreError("not a spamnb export in UTF-8")
    if first[1] not in map(str, range(1, _FORMAT + 1)):
        raise StoreError("the export is in a newer format")
    return int(first[1])


def _lines(source: TextIO) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(iter(lambda: source.readline(_LINE_CHARS), ""), 2):
        is_text = line.removesuffix("\n").isprintable() or not _NOT_TEXT.search(line)
        if len(line) == _LINE_CHARS or not is_text:
            raise StoreError(f"line {number} of the export is too long, or not UTF-8 text")
        if not line.isspace():
            yield number, line


class _Reader:
    def __init__(self, version: int) -> None:
        self._version = version
        # What the latest `outdated` and `sender` lines say of the message that follows them.
        self._editions: dict[bytes, int] = {}
        self._senders: dict[bytes, str] = {}
        self._doubted: list[bytes] = []
        self._lexicon = Lexicon()
        self.has_ended = False
        self._unfitted = 0

    def read(self, session: Session, lines: Iterable[tuple[int, str]]) -> None:
        self._lexicon = Lexicon()
        messages: dict[bytes, tuple[Lesson, int]] = {}
        for number, line in lines:
            try:
                self._read_line(session, line.split(), messages)
            except ValueError as error:
                raise StoreError(f"line {number} of the export: {str(error)[:100]}") from error
        pairs = messages.values()
        learner.add(session, [lesson for lesson, _ in pairs], [weight for _, weight in pairs])
        for digest in self._doubted:
            session.ledger.set_doubted(digest, True)
        self._doubted = self._doubted[-1:]  # its message may be the next to be read
        session.unfitted = self._unfitted if self._version == _FORMAT else session.totals.messages

    def _read_line(
        self, session: Session, fields: list[str], messages: dict[bytes, tuple[Lesson, int]]
    ) -> None:
        match fields:
            case _ if self.has_ended:
                raise ValueError("text after the `end` line")
            case ["spam" | "ham" as label, name, weight, origin, decided, arrived, *words]:
                digest = _digest(name)
                if digest in messages or session.ledger.get(digest):
                    raise ValueError("this message has come before")
                if max(map(len, words), default=0) > limits.FEATURE_CHARS:
                    raise ValueError("a word that is too long")
                edition = self._editions.pop(digest, self._version)
                times = _real(decided), _real(arrived)
                packed = self._lexicon.pack(set(words))
                sender = self._senders.pop(digest, "")
                lesson = Lesson(
                    digest, packed, label == "spam", _origin(origin), *times, sender, edition
                )
                messages[digest] = lesson, _whole(weight)
            case ["dismissed", name, decided]:
                session.ledger.dismiss(_digest(name), Dismissal(_real(decided)))
            case ["dismissed", name, decided, "spam" | "ham" as label]:
                session.ledger.dismiss(_digest(name), Dismissal(_real(decided), label == "spam"))
            case ["own" | "correspondent" as kind, address]:
                session.correspondents.add([(address, kind == "own")])
            case ["sender", name, address]:
                self._senders = {_digest(name): address}
            case ["remembered", name, address, "spam" | "ham" as label, origin, decided, arrived]:
                times = _real(decided), _real(arrived)
                session.senders.remember(
                    Remembered(_digest(name), address, label == "spam", _origin(origin), *times)
                )
            case ["allow" | "block" as kind, sender]:
                session.set_listed([sender], kind == "block")
            case ["doubted", name]:
                self._doubted.append(_digest(name))
            case ["outdated", name]:
                self._editions = {_digest(name): 1}
            case ["outdated", name, edition] if 0 < _whole(edition) < self._version:
                self._editions = {_digest(name): int(edition)}
            case ["training", trained_at, unfitted, *_]:
                session.trained_at = _real(trained_at) or None
                self._unfitted = abs(_whole(unfitted))
            case ["end", count]:
                held = session.totals.messages + len(messages)
                if _whole(count) != held:
                    raise ValueError(f"it should hold {count} messages, but holds {held}")
                self.has_ended = True
            case _:
                raise ValueError("not a line of this format")


def _digest(text: str) -> bytes:
    if len(digest := bytes.fromhex(text)) != DIGEST_BYTES:
        raise ValueError("a digest of the wrong length")
    return digest


def _origin(text: str) -> Origin:
    if text not in get_args(Origin):
        raise ValueError("an unknown origin")
    return cast(Origin, text)


def _whole(text: str) -> int:
    if abs(number := int(text)) >= _MAX_NUMBER:
        raise ValueError("a number out of range")
    return number


def _real(text: str) -> float:
    if not math.isfinite(number := float(text)) or abs(number) > 1e12:
        raise ValueError("a number out of range")
    return number
