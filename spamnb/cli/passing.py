"""Passing a message from stdin to stdout with its verdict, whatever goes wrong."""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

from spamnb import log
from spamnb.cli.process import fail
from spamnb.engine.classifier import Result
from spamnb.engine.delivery import or_unsure, stamped
from spamnb.engine.inputs import Parsed
from spamnb.errors import SpamnbError, describe
from spamnb.filter import Filter
from spamnb.mail.stream import read_message, read_stdin, remaining_chunks

# Tells a mail server to keep the message and try again.
_EXIT_TEMPORARY_FAILURE = 75
_SCORING_SECONDS = 4


def pass_through(settings: Callable[[], dict[str, Any]], spam_headers: bool) -> None:
    """Pass the message from stdin to stdout, with its verdict.

    The settings are asked for late, since even a fault in them mustn't hold the message up.
    """
    spamnb: Filter | None = None

    @_time_limit()
    def classify(message: Parsed) -> Result:
        nonlocal spamnb
        spamnb = Filter(**settings())
        return spamnb.classify(message)

    mail, result = _deliver(classify, spam_headers)
    if spamnb:  # the message is out by now
        with suppress(BaseException), spamnb, _time_limit():
            spamnb.recorder(mail, result)()


def deliver_unscored(error: Exception, spam_headers: bool) -> NoReturn:
    """Pass the message through although the command line is wrong."""

    def refuse(message: Parsed) -> Result:
        raise error

    if sys.stdin and sys.stdin.isatty():
        fail("spamnb", f"{describe(error)}; filter reads a message from stdin")
    _deliver(refuse, spam_headers)
    sys.exit(0)


def _deliver(classify: Callable[[Parsed], Result], spam_headers: bool) -> tuple[Parsed, Result]:
    try:
        head = read_message(read_stdin)
        mail = Parsed(head)
        result = or_unsure(lambda: classify(mail))
        for piece in stamped(head, result, remaining_chunks(read_stdin, head), spam_headers):
            sys.stdout.buffer.write(piece)
        sys.stdout.buffer.flush()
        return mail, result
    except BaseException as error:
        with suppress(Exception):
            line = f"message not passed through: {describe(error)}"
            log.to_syslog(line, is_error=True)
            log.to_stderr(f"spamnb: {line}")
        os._exit(_EXIT_TEMPORARY_FAILURE)


@contextmanager
def _time_limit() -> Iterator[None]:
    def give_up(*_: object) -> None:
        raise SpamnbError(f"scoring took over {_SCORING_SECONDS} s")

    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(_SCORING_SECONDS)
    try:
        yield
    finally:
        signal.alarm(0)
