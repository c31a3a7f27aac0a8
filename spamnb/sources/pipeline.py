"""Running a job over many messages, in order, on every core once there are enough of them."""

import os
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import Literal, TypeVar

from spamnb.errors import MailboxError, SpamnbError, describe
from spamnb.mail.content import refusal
from spamnb.sources.folders import STDIN, Folder, Skipped, require_paths, walk
from spamnb.sources.reader import Mail, MailFile, files_in, read_file
from spamnb.sources.source import Item

Tag = TypeVar("Tag")
Product = TypeVar("Product")
BatchWork = Callable[[list[Mail]], Sequence[Product]]

DELETED = "flagged deleted"
_KILLED = "the process that read it was killed; is memory short?"
_ONE_BY_ONE = 64
# For fewer, starting workers takes longer than it saves.
_CHUNKS_FOR_WORKERS = 3
_CHUNK_MESSAGES = 128
_CHUNK_BYTES = 2 << 20
# A larger file may be an mbox, which is streamed to the workers message by message.
_WHOLE_FILE_BYTES = 256 << 10
_MAX_WORKERS = 16


def sources_under(paths: list[str], one_per_file: bool = False) -> Iterator[MailFile | Skipped]:
    """Every mail file under the paths, all of which must exist."""
    require_paths(paths)
    folders = chain.from_iterable(map(walk, paths))
    return chain.from_iterable(sources_of(found, one_per_file) for found in folders)


def sources_of(found: Folder | Skipped, one_per_file: bool = False) -> Iterable[MailFile | Skipped]:
    return [found] if isinstance(found, Skipped) else files_in(found, one_per_file=one_per_file)


def attachments_of(sources: Iterable[tuple[Tag, Item]]) -> Iterator[tuple[Tag, Mail | Skipped]]:
    """The messages that these forward as attachments."""
    from spamnb.mail.enclosed import forwarded

    for tag, mail in _read(sources):
        if isinstance(mail, Skipped):
            yield tag, mail
        elif not (enclosed := [data for data in forwarded(mail.message) if not refusal(data)]):
            yield tag, Skipped(mail.source, "no message is attached", is_error=True)
        else:
            yield from ((tag, mail.with_data(data)) for data in enclosed)


def only_message(path: str) -> Mail:
    """The one message at a path."""
    sources = [(None, source) for source in sources_under([path])]
    found = list(islice(map_mail(sources, list), 2))
    if len(found) != 1:
        raise MailboxError(
            f"{path}: holds {'several messages' if found else 'no message'}, not one"
        )
    [(_, mail)] = found
    if isinstance(mail, Skipped):
        raise MailboxError(f"{mail.source}: {mail.reason}")
    return mail


def map_mail(
    sources: Iterable[tuple[Tag, Item]],
    job: BatchWork[Product],
    job_in_workers: BatchWork[Product] | Literal["same", "none"] = "same",
) -> Iterator[tuple[Tag, Product | Skipped]]:
    """The job's product for each message, beside the tag of its source.

    Workers get their job through pickle, so it may need another form there, or have none.
    """
    sources = iter(sources)
    first = list(islice(sources, 1))
    items = _with_mailboxes_opened(chain(first, sources))
    if any(isinstance(file, MailFile) and not os.path.isfile(file.path) for _, file in first):
        for item in islice(items, _ONE_BY_ONE):  # a pipe's writer may be waiting for answers
            yield from _run(job, [item])
    chunks = _chunks(items)
    opening = list(islice(chunks, _CHUNKS_FOR_WORKERS))
    cores = _cores()
    if len(opening) < _CHUNKS_FOR_WORKERS or cores == 1 or job_in_workers == "none":
        for chunk in chain(opening, chunks):
            yield from _run(job, chunk)
    else:
        own_job = job if job_in_workers == "same" else job_in_workers
        yield from _run_in_workers(own_job, chain(opening, chunks), min(cores, _MAX_WORKERS))


def _cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _run_in_workers(
    job: BatchWork[Product], chunks: Iterable[list[tuple[Tag, Item]]], count: int
) -> Iterator[tuple[Tag, Product | Skipped]]:
    from spamnb.sources.workers import in_workers

    work = partial(_run_whole, job)
    for chunk, products in in_workers(work, chunks, count):
        if products is not None:
            yield from products
            continue
        # One of them killed its worker, so each is tried alone.
        for [(tag, mail)], own in in_workers(work, ([each] for each in chunk), 1, ahead=0):
            if own is None:
                name = mail.path if isinstance(mail, MailFile) else mail.source
                yield tag, Skipped(name, _KILLED, is_error=True)
            else:
                yield from own


def _with_mailboxes_opened(sources: Iterable[tuple[Tag, Item]]) -> Iterator[tuple[Tag, Item]]:
    for tag, source in sources:
        if isinstance(source, MailFile) and not source.is_single and _needs_streaming(source.path):
            yield from ((tag, mail) for mail in read_file(source))
        else:
            yield tag, source


def _needs_streaming(path: str) -> bool:
    if path == STDIN:
        return True
    try:
        status = os.stat(path)
    except OSError:
        return False
    return not stat.S_ISREG(status.st_mode) or status.st_size > _WHOLE_FILE_BYTES


def _chunks(items: Iterable[tuple[Tag, Item]]) -> Iterator[list[tuple[Tag, Item]]]:
    chunk, size = [], 0
    for tag, item in items:
        chunk.append((tag, item))
        if isinstance(item, Mail):
            size += len(item.data)
        if len(chunk) >= _CHUNK_MESSAGES or size >= _CHUNK_BYTES:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _run(
    job: BatchWork[Product], chunk: list[tuple[Tag, Item]]
) -> Iterator[tuple[Tag, Product | Skipped]]:
    for part in _chunks(_read(chunk)):
        products = iter(_products(job, [mail for _, mail in part if isinstance(mail, Mail)]))
        for tag, mail in part:
            yield tag, mail if isinstance(mail, Skipped) else next(products)


def _products(job: BatchWork[Product], mails: list[Mail]) -> Sequence[Product | Skipped]:
    """Run the job on a batch. Whatever goes wrong with one message, the others get their turn."""
    try:
        return job(mails)
    except SpamnbError:  # about the store or the settings
        raise
    except Exception as error:
        reason = describe(error)
    if len(mails) <= 1:
        return [Skipped(mail.source, reason, is_error=True) for mail in mails]
    return [product for mail in mails for product in _products(job, [mail])]


def _run_whole(
    job: BatchWork[Product], chunk: list[tuple[Tag, Item]]
) -> list[tuple[Tag, Product | Skipped]]:
    return list(_run(job, chunk))


def _read(chunk: Iterable[tuple[Tag, Item]]) -> Iterator[tuple[Tag, Mail | Skipped]]:
    for tag, source in chunk:
        for mail in read_file(source) if isinstance(source, MailFile) else [source]:
            is_deleted = isinstance(mail, Mail) and mail.flags.deleted
            yield tag, Skipped(mail.source, DELETED) if is_deleted else mail
