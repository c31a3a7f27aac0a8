"""The two places that log lines go. Logging never fails a delivery, and a line stays one line."""

import sys
from contextlib import suppress

from spamnb.errors import printable


def to_syslog(line: str, is_error: bool = False) -> None:
    """For commands that a mail server runs, where output on stderr can count as failure."""
    import syslog

    syslog.openlog("spamnb", syslog.LOG_PID, syslog.LOG_MAIL)
    syslog.syslog(syslog.LOG_ERR if is_error else syslog.LOG_INFO, printable(line))


def to_stderr(line: str) -> None:
    with suppress(OSError, ValueError, AttributeError):  # it may be full, closed or absent
        sys.stderr.write(f"{printable(line)}\n")
        sys.stderr.flush()
