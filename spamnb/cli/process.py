"""Setting up and ending a process, for both commands."""

import gc
import os
import sys
from typing import NoReturn

from spamnb import log

# Python's 1 for a traceback and click's 2 for misuse would read as verdicts.
EXIT_ERROR = 3
EXIT_STATUS = {"spam": 0, "ham": 1, "unsure": 2}


def tune_process() -> None:
    # Batches make millions of small objects and almost no cycles; a refit's sums are too small to
    # gain from threads, which take longer to start than the sums do.
    gc.set_threshold(100_000, 50, 100)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")


def finish(status: int) -> NoReturn:
    """Exit at once. Everything is closed by now, and Python's own teardown only costs time."""
    if sys.stdout:
        sys.stdout.flush()
    os._exit(status)


def fail(program: str, reason: str) -> NoReturn:
    try:
        log.to_stderr(f"{program}: {reason}")
        finish(EXIT_ERROR)
    finally:
        os._exit(EXIT_ERROR)
