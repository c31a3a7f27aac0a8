"""Running a job over many messages, in order, on every core once there are enough of them."""

import os
import stat
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, TypeVar

from spamnb.errors import MailboxError, SpamnbError
from spamnb.mail.content import refusal
from spamnb.sources.folders import STDIN, Folder, Skipped, StrPath, require_paths, walk
from spamnb.sources.reader import Mail, MailFile, files_in, read_file
from spamnb.sources.source import Item

Tag = TypeVar("Tag")
Product = TypeVar("Product")
Job = Callable[[list[Mail]], Sequence[Product]]

DELETED = "flagged deleted"
# Starting workers costs about as much as this many messages.
_BEFORE_WORKERS = 64
_CHUNK_MESSAGES = 128
_CHUNK_BYTES = 4 << 20
# A larger file may be an mbox, which is streamed to the workers message by message.
_WHOLE_FILE_BYTES = 256 << 10
_MAX_WORKERS = 16

_worker_job: Job[Any]


def as_paths(paths: StrPath | Iterable[StrPath]) -> list[str]:
    if isinstance(paths, str | os.PathLike):
        paths = [paths]
    names = [os.fspath(path) for path in paths]
    if not all(isinstance(name, str) for name in names):
        raise TypeError("a path is a str or a Path, not bytes")
    return names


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
        elif not (enclosed := [data for data in forwarded(mail.data) if not refusal(data)]):
            yield tag, Skipped(mail.source, "no message is attached", is_error=True)
        else:
            yield from ((tag, mail._replace(data=data)) for data in enclosed)


def only_message(path: str) -> Mail:
    """The one message at a path."""
    found = list(islice(map_mail([(None, s) for s in sources_under([path])], list), 2))
    if len(found) != 1:
        raise MailboxError(
            f"{path}: holds {'several messages' if found else 'no message'}, not one"
        )
    mail = found[0][1]
    if isinstance(mail, Skipped):
        raise MailboxError(f"{mail.source}: {mail.reason}")
    return mail


def map_mail(
    sources: Iterable[tuple[Tag, Item]],
    job: Job[Product],
    before_fork: Callable[[], None] = lambda: None,
) -> Iterator[tuple[Tag, Product | Skipped]]:
    """The job's product for each message, beside the tag of its source."""
    items = _with_mailboxes_opened(sources)
    for item in islice(items, _BEFORE_WORKERS):
        yield from _run(job, [item])
    chunks = _chunks(items)
    opening = list(islice(chunks, 2))
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    if len(opening) < 2 or (cores or 1) == 1:
        for chunk in chain(opening, chunks):
            yield from _run(job, chunk)
    else:
        before_fork()
        yield from _in_workers(chain(opening, chunks), job, min(cores or 1, _MAX_WORKERS))


def _with_mailboxes_opened(sources: Iterable[tuple[Tag, Item]]) -> Iterator[tuple[Tag, Item]]:
    for tag, source in sources:
        if isinstance(source, MailFile) and not source.is_single and _needs_streaming(source.path):
            yield from ((tag, mail) for mail in read_file(source))
        else:
            yield tag, source


def _needs_streaming(path: str) -> bool:
    try:
        status = os.stat(path) if path != STDIN else None
    except OSError:
        return False
    return not status or not stat.S_ISREG(status.st_mode) or status.st_size > _WHOLE_FILE_BYTES


def _chunks(items: Iterable[tuple[Tag, Item]]) -> Iterator[list[tuple[Tag, Item]]]:
    chunk, size = [], 0
    for item in items:
        chunk.append(item)
        size += len(item[1].data) if isinstance(item[1], Mail) else 0
        if len(chunk) >= _CHUNK_MESSAGES or size >= _CHUNK_BYTES:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _run(
    job: Job[Product], chunk: list[tuple[Tag, Item]]
) -> Iterator[tuple[Tag, Product | Skipped]]:
    for part in _chunks(_read(chunk)):
        products = iter(job([mail for _, mail in part if isinstance(mail, Mail)]))
        for tag, mail in part:
            yield tag, mail if isinstance(mail, Skipped) else next(products)


def _read(chunk: Iterable[tuple[Tag, Item]]) -> Iterator[tuple[Tag, Mail | Skipped]]:
    for tag, source in chunk:
        for mail in read_file(source) if isinstance(source, MailFile) else [source]:
            is_deleted = isinstance(mail, Mail) and mail.flags.deleted
            yield tag, Skipped(mail.source, DELETED) if is_deleted else mail


def _in_workers(
    chunks: Iterable[list[tuple[Tag, Item]]], job: Job[Product], workers: int
) -> Iterator[tuple[Tag, Product | Skipped]]:
    from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
    from multiprocessing import get_context

    # Forked, so that the job needn't be pickled and callers need no `__main__` guard.
    pool = ProcessPoolExecutor(workers, get_context("fork"), _start_worker, (job,))
    # Deep enough to keep the workers busy while the caller commits a batch.
    pending: deque[Future[list[Any]]] = deque()
    try:
        for chunk in chunks:
            pending.append(pool.submit(_work, chunk))
            while pending and (pending[0].done() or len(pending) > 8 + 2 * workers):
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()
    except BrokenExecutor as error:
        raise SpamnbError("a worker process was killed; is memory short?") from error
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(job: Job[Any]) -> None:
    import signal
    import threading
    from multiprocessing import parent_process

    def exit_with_parent() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    global _worker_job
    _worker_job = job
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()


def _work(chunk: list[tuple[Any, Item]]) -> list[Any]:
    return list(_run(_worker_job, chunk))
