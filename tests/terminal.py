"""spamnb in a real terminal."""

import io
import os
from contextlib import contextmanager

import pexpect
from helpers import PATIENCE, SPAMNB


class Terminal:
    def __init__(self, arguments):
        self._screen = io.StringIO()
        self.child = pexpect.spawn(
            SPAMNB, list(map(os.fspath, arguments)), timeout=PATIENCE, encoding="utf-8"
        )
        self.child.logfile_read, self.child.delaybeforesend = self._screen, None

    @property
    def shown(self):
        return self._screen.getvalue()

    def answers(self, question, reply=""):
        self.child.expect_exact(question)
        self.child.sendline(reply)

    def presses(self, prompt, key):
        """Returns what came before the prompt. A key that is pressed too early is thrown away."""
        self.child.expect_exact(prompt)
        before = self.child.before
        self.child.waitnoecho()
        self.child.send(key)
        return before


@contextmanager
def in_terminal(*arguments, status=0):
    terminal = Terminal(arguments)
    try:
        yield terminal
        terminal.child.expect(pexpect.EOF)
        assert terminal.child.wait() == status and "Traceback" not in terminal.shown, terminal.shown
    finally:
        terminal.child.close(force=True)
