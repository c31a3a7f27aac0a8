"""Setting up and ending a process, for both commands."""

import gc
import os
import signal
import sys
from contextlib import suppress
from typing import NoReturn

from spamnb import jobs, log
from spamnb.errors import DamagedStoreError, describe

# Python's 1 for a traceback and click's 2 for misuse would read as verdicts.
EXIT_ERROR = 3
EXIT_STATUS = {"spam": 0, "ham": 1, "unsure": 2}


def tune_process() -> None:
    # Batches make millions of small objects and almost no cycles; a refit's sums are too small to
    # gain from threads, which take longer to start than the sums do.
    gc.set_threshold(100_000, 50, 100)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that drafts are cleared away
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")


def fail_if_a_library_exits() -> None:
    """Make a library's call of exit() end the process with the status for an error.

    Short of memory, the BLAS that numpy loads ends the process with status 1, which means ham. Call
    this only where the process ends through `finish`, which passes such handlers by.
    """
    with suppress(ImportError, OSError, AttributeError):
        import ctypes

        libc = ctypes.CDLL(None)
        libc["__cxa_atexit"](libc["_exit"], ctypes.c_void_p(EXIT_ERROR), None)


def finish(status: int) -> NoReturn:
    """Exit at once. Everything is closed by now, and Python's own teardown only costs time."""
    if sys.stdout:
        sys.stdout.flush()
    os._exit(status)


def explained(error: BaseException) -> str:
    error.__traceback__ = None  # its frames may hold all the memory that there is
    if not isinstance(error, DamagedStoreError):
        return describe(error)
    return jobs.upkeep.with_way_out(error)


def fail(program: str, reason: str) -> NoReturn:
    try:
        log.to_stderr(f"{program}: {reason}")
        finish(EXIT_ERROR)
    finally:
        os._exit(EXIT_ERROR)
