"""The store's side files: taking turns through them, and keeping them usable by all its users."""

import fcntl
import os
import stat
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from zlib import crc32

from spamnb import forks
from spamnb.errors import StoreError, describe

WAL_FILES = ("-wal", "-shm")
_QUEUE_FILE, _RUN_FILE = "-lock", "-retrain"
# A record lock doesn't keep out other threads of its own process, and closing any descriptor of
# its file ends it. So each file is opened once, and kept here with the jobs that hold it.
_running: dict[str, tuple[int, set[str | None]]] = {}
_running_lock = threading.Lock()
os.register_at_fork(after_in_child=_running.clear)


@contextmanager
def queue_to_write(path: str) -> Iterator[None]:
    """Queue for the right to start writing.

    SQLite's own lock has no queue, so back-to-back batches would starve everyone else.
    """
    lock = _open_lock_file(path, _QUEUE_FILE, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
    finally:
        os.close(lock)


@contextmanager
def sole_run(path: str, job: str | None) -> Iterator[bool]:
    """Whether no other run has this job. Each job locks a byte, and None stands for them all."""
    span = (0, 0) if job is None else (1, crc32(job.encode()) >> 1)
    with forks.held_off, _running_lock:
        if path not in _running:
            _running[path] = _open_lock_file(path, _RUN_FILE, os.O_RDWR), set()
            match_side_files(path)
        lock, jobs = _running[path]
        is_alone = not (jobs if job is None else jobs & {job, None})
        try:
            if is_alone:
                fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB, *span)
                jobs.add(job)
        except (BlockingIOError, PermissionError):
            is_alone = False
        if not jobs:
            os.close(_running.pop(path)[0])
    try:
        yield is_alone
    finally:
        with forks.held_off, _running_lock:
            if is_alone:
                fcntl.lockf(lock, fcntl.LOCK_UN, *span)
                jobs.remove(job)
                if not jobs:
                    os.close(_running.pop(path)[0])


def match_side_files(path: str) -> None:
    """Give the side files the store's owner and mode, so that one chmod or chown is enough."""
    os.close(_open_lock_file(path, _QUEUE_FILE, os.O_RDONLY))  # makes it, if need be
    store = os.stat(path)
    for suffix in (*WAL_FILES, _QUEUE_FILE, _RUN_FILE):
        match_access(path + suffix, store)


def match_access(path: str, model: os.stat_result) -> None:
    with suppress(OSError, NotImplementedError):  # only root or its owner may
        own = os.lstat(path)
        if not stat.S_ISREG(own.st_mode) or own.st_nlink > 1:
            return
        if own.st_mode != model.st_mode:
            os.chmod(path, stat.S_IMODE(model.st_mode), follow_symlinks=False)
        if (own.st_uid, own.st_gid) != (model.st_uid, model.st_gid):
            owner = model.st_uid if os.geteuid() == 0 else -1
            os.chown(path, owner, model.st_gid, follow_symlinks=False)


def remove_log(path: str) -> None:
    """The log of a store that is gone must not be replayed into the one that takes its place."""
    for suffix in WAL_FILES:
        with suppress(FileNotFoundError):
            os.unlink(path + suffix)


def _open_lock_file(path: str, suffix: str, access: int) -> int:
    try:
        return os.open(path + suffix, access | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    except OSError as error:
        raise StoreError(f"{path}: can't write to the store: {describe(error)}") from error
