"""Passing a message from stdin to stdout with its verdict, whatever goes wrong."""

import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn, TypeVar

from spamnb import log
from spamnb.cli.process import fail
from spamnb.engine.classifier import Result
from spamnb.engine.delivery import or_unsure, stamped
from spamnb.engine.inputs import Parsed
from spamnb.errors import SpamnbError, describe
from spamnb.filter import Filter
from spamnb.mail.stream import read_message, read_stdin, remaining_chunks

Value = TypeVar("Value")

# Tells a mail server to keep the message and try again.
_EXIT_TEMPORARY_FAILURE = 75
_SCORING_SECONDS = 4


def pass_through(settings: Callable[[], dict[str, Any]], spam_headers: bool) -> None:
    """Pass the message from stdin to stdout, with its verdict.

    The settings are asked for late, since even a fault in them mustn't hold the message up.
    """
    opened: list[Filter] = []

    def classify(message: Parsed) -> Result:
        opened.append(Filter(**settings()))
        return opened[0].classify(message)

    mail, result = _deliver(classify, spam_headers)
    if opened:  # the message is out by now
        with suppress(BaseException), opened[0]:
            _in_time(lambda each: opened[0].recorder(each, result)(), mail)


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
        mail = Parsed(head := read_message(read_stdin))
        result = or_unsure(lambda: _in_time(classify, mail))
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


def _in_time(work: Callable[[Parsed], Value], message: Parsed) -> Value:
    def give_up(*_: object) -> None:
        raise SpamnbError(f"scoring took over {_SCORING_SECONDS} s")

    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(_SCORING_SECONDS)
    try:
        return work(message)
    finally:
        signal.alarm(0)
