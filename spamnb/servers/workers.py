"""Several processes that accept on the same sockets."""

import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from threading import Thread

from spamnb import log
from spamnb.errors import describe
from spamnb.servers.serving import STOP_SIGNALS

_RESTART_SECONDS = 0.2


def supervise(work: Callable[[], None], count: int) -> None:
    """Keep `count` processes at `work` until SIGTERM or SIGINT, and wait for them to finish."""
    awaited = {*STOP_SIGNALS, signal.SIGCHLD}
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    # Workers stop when this pipe closes, as it does even if the supervisor is killed.
    lifeline, held_end = os.pipe()
    for _ in range(count):
        _start(work, lifeline, held_end)
    while signal.sigwait(awaited) == signal.SIGCHLD:
        with suppress(ChildProcessError):
            while True:
                worker, status = os.waitpid(-1, os.WNOHANG)
                if not worker:
                    break
                log.to_stderr(f"a worker ended ({os.waitstatus_to_exitcode(status)}); replacing it")
                time.sleep(_RESTART_SECONDS)
                _start(work, lifeline, held_end)
    os.close(held_end)
    with suppress(ChildProcessError):
        while True:
            os.wait()


def _start(work: Callable[[], None], lifeline: int, held_end: int) -> None:
    if os.fork():
        return

    def stop_with_supervisor() -> None:
        os.read(lifeline, 1)
        os.kill(os.getpid(), signal.SIGTERM)

    try:
        os.close(held_end)
        Thread(target=stop_with_supervisor, daemon=True).start()
        work()
    except BaseException as error:
        log.to_stderr(describe(error))
        os._exit(1)
    os._exit(0)
