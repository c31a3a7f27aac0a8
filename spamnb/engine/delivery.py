"""Passing a message through with its verdict. Nothing here may lose or alter mail."""

from collections.abc import Callable, Iterable, Iterator

from spamnb.engine.classifier import SPAM_POINTS, Result, unsure
from spamnb.errors import describe
from spamnb.mail.stamp import stamp

_MAX_STARS = 50
_REASON_CHARS = 200
_SPAMASSASSIN_HEADERS = ("X-Spam-Flag", "X-Spam-Status", "X-Spam-Level")


def or_unsure(classify: Callable[[], Result]) -> Result:
    """The result, or if anything at all goes wrong, unsure with the cause, which is also logged."""
    try:
        return classify()
    except Exception as error:
        reason = describe(error)
        log(f"message passed through unscored: {reason}", is_error=True)
        return unsure(reason)


def log(line: str, is_error: bool = False) -> None:
    import syslog

    syslog.openlog("spamnb", syslog.LOG_PID, syslog.LOG_MAIL)
    syslog.syslog(syslog.LOG_ERR if is_error else syslog.LOG_INFO, line)


def stamped(
    head: bytes, result: Result, rest: Iterable[bytes] = (), spam_headers: bool = False
) -> Iterator[bytes]:
    """The message with X-Spamnb on top, and SpamAssassin's headers too on request."""
    value = f"{result.verdict.title()}; probability={result.probability:.6f}"
    if result.reason:
        reason = result.reason[:_REASON_CHARS].replace('"', "'").replace("\\", "/")
        value += f'; reason="{reason}"'
    headers = [("X-Spamnb", value)]
    if not spam_headers:
        return stamp(head, headers, rest)
    is_spam = result.verdict == "spam"
    if is_spam:  # many rules test only whether this header is there
        headers.append(("X-Spam-Flag", "YES"))
    status = f"{'Yes' if is_spam else 'No'}, score={result.points:.1f} required={SPAM_POINTS}"
    headers.append(("X-Spam-Status", f"{status} tests={symbol(result)}"))
    headers.append(("X-Spam-Level", "*" * min(int(result.points), _MAX_STARS)))
    return stamp(head, headers, rest, also_remove=_SPAMASSASSIN_HEADERS)


def symbol(result: Result) -> str:
    return f"SPAMNB_{result.verdict.upper()}"
