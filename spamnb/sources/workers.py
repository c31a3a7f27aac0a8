"""Worker processes that run one job on a stream of tasks.

They are new interpreters. A fork would copy locks that other threads hold, and isn't safe on macOS
at all; multiprocessing's spawn would run the caller's main module again.
"""

import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from itertools import cycle
from typing import Any, TypeVar

import spamnb
from spamnb.errors import SpamnbError

Task = TypeVar("Task")
Product = TypeVar("Product")

# Deep enough to keep a worker busy while the caller commits a batch.
_TASKS_AHEAD = 12
_START = """import pickle, sys
sys.path[:] = pickle.load(sys.stdin.buffer)
from spamnb.sources.worker import work
work()"""


def in_workers(
    job: Callable[[Task], Product], tasks: Iterable[Task], count: int, ahead: int = _TASKS_AHEAD
) -> Iterator[tuple[Task, Product | None]]:
    """Each task with the job's product, in order, or with None if its worker died.

    A later task may have been the cause, unless none is sent `ahead`.
    The job must be something that pickle can send.
    """
    with ExitStack() as stack:
        try:
            workers = [stack.enter_context(closing(_Worker(job))) for _ in range(count)]
            for worker in workers:
                worker.receive()
        except (OSError, _DiedError):  # no more processes, or an embedded Python: work alone
            stack.close()
            yield from ((task, job(task)) for task in tasks)
            return
        pending: deque[tuple[_Worker, Task]] = deque()

        def oldest() -> tuple[Task, Product | None]:
            worker, task = pending.popleft()
            try:
                return task, worker.receive()
            except _DiedError:
                worker.restart(later for own, later in pending if own is worker)
                return task, None

        for worker, task in zip(cycle(workers), tasks):
            worker.send(task)
            pending.append((worker, task))
            if len(pending) > ahead * count:
                yield oldest()
        while pending:
            yield oldest()


class _DiedError(SpamnbError):
    pass


class _Worker:
    def __init__(self, job: Callable[[Any], Any]) -> None:
        self._job = job
        self._start()

    def restart(self, unanswered: Iterable[object]) -> None:
        self.close()
        self._start()
        self.receive()
        for task in unanswered:
            self.send(task)

    def _start(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-S", "-P", "-c", _START],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C is for the caller to handle
        )
        self.send([*sys.path, os.path.dirname(spamnb.__path__[0])])
        self.send(self._job)

    def close(self) -> None:
        self._process.kill()
        with suppress(OSError), self._process:
            pass

    def send(self, value: object) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):  # `receive` will tell
            pickle.dump(value, self._process.stdin, pickle.HIGHEST_PROTOCOL)
            self._process.stdin.flush()

    def receive(self) -> Any:
        assert self._process.stdout
        try:
            product, error = pickle.load(self._process.stdout)
        except (EOFError, pickle.UnpicklingError) as cause:
            raise _DiedError("a worker process was killed; is memory short?") from cause
        if error:
            raise error
        return product
