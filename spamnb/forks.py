"""Making it safe for a program to fork while its other threads use spamnb.

The child would inherit their locks, held for ever, and SQLite forbids carrying a connection across
a fork. So a fork waits for the work in hand, and connections are closed. They open again on use.
"""

import os
import threading
import weakref
from contextlib import ContextDecorator
from typing import Protocol


class _Closable(Protocol):
    def close(self) -> None: ...


class _Gate(ContextDecorator):
    """No other thread forks inside this block. It may be nested, and used as a decorator."""

    def __init__(self) -> None:
        self.closed_first: weakref.WeakSet[_Closable] = weakref.WeakSet()
        self._reset()

    def __enter__(self) -> None:
        thread = threading.get_ident()
        if thread in self._depths:
            self._depths[thread] += 1
            return
        with self._entrance:
            self._depths[thread] = 1

    def __exit__(self, *exception: object) -> None:
        thread = threading.get_ident()
        if self._depths[thread] > 1:
            self._depths[thread] -= 1
            return
        del self._depths[thread]
        if self._is_forking:
            self._someone_left.set()

    def before_fork(self) -> None:
        self._entrance.acquire()
        # Inside spamnb's own work, as in a callback, the others may be waiting for this thread.
        if threading.get_ident() in self._depths:
            return
        self._is_forking = True
        while self._depths:
            self._someone_left.wait()
            self._someone_left.clear()
        for each in list(self.closed_first):
            each.close()

    def in_parent(self) -> None:
        self._is_forking = False
        self._entrance.release()

    def in_child(self) -> None:
        own = {key: n for key, n in self._depths.items() if key == threading.get_ident()}
        self._reset()
        self._depths.update(own)

    def _reset(self) -> None:
        self._entrance, self._someone_left = threading.RLock(), threading.Event()
        self._depths: dict[int, int] = {}
        self._is_forking = False


held_off = _Gate()
os.register_at_fork(
    before=held_off.before_fork,
    after_in_parent=held_off.in_parent,
    after_in_child=held_off.in_child,
)


def close_before_each(holder: _Closable) -> None:
    with held_off:
        held_off.closed_first.add(holder)
