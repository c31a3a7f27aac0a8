"""Passing a message through with its verdict. Nothing here may lose or alter mail."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from spamnb import log
from spamnb.engine.classifier import SPAM_POINTS, Result, unsure
from spamnb.engine.inputs import Parsed
from spamnb.errors import describe, printable, without_paths
from spamnb.mail import verdicts
from spamnb.mail.message import OWN_HEADER
from spamnb.mail.stamp import stamp
from spamnb.settings import Settings
from spamnb.store.history import DELIVERED, Delivery, History

_MAX_STARS = 50
_REASON_CHARS = 200


def or_unsure(classify: Callable[[], Result]) -> Result:
    """The result, or if anything at all goes wrong, unsure with the cause, which is also logged."""
    try:
        return classify()
    except Exception as error:
        reason = describe(error)
        log.to_syslog(f"message passed through unscored: {reason}", is_error=True)
        return unsure(reason)


def recorder(
    history: Callable[[], History],
    settings: Settings,
    mail: Parsed,
    result: Result,
    account: str | None = None,
    action: str = DELIVERED,
) -> Callable[[], None]:
    """It doesn't hold on to the message. Where there is no store, the path may be mistyped."""
    entry, is_second_opinion = None, False
    with _unrecorded_on_failure():
        if history().is_on and (os.path.exists(settings.db) or os.path.exists(settings.store)):
            sender, subject, message_id, was_recorded = mail.envelope
            said = (result.verdict, result.probability, result.reason and printable(result.reason))
            done = (account, message_id or None, action)
            entry = Delivery(time.time(), mail.digest, sender, subject, *said, *done)
            is_second_opinion = was_recorded and account is None

    def record() -> None:
        if entry:
            with _unrecorded_on_failure():
                history().record(entry, replacing=is_second_opinion)

    return record


@contextmanager
def _unrecorded_on_failure() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        log.to_syslog(f"verdict not recorded: {describe(error)}", is_error=True)


def stamped(
    head: bytes, result: Result, rest: Iterable[bytes] = (), spam_headers: bool = False
) -> Iterator[bytes]:
    """The message with X-Spamnb on top, and SpamAssassin's headers too on request."""
    forgeable = verdicts.SPAMASSASSIN_HEADERS if spam_headers else ()
    return stamp(head, verdict_headers(result, spam_headers), rest, also_remove=forgeable)


def verdict_headers(result: Result, spam_headers: bool) -> list[tuple[str, str]]:
    value = f"{result.verdict.title()}; probability={result.probability:.6f}"
    if result.reason:
        reason = without_paths(result.reason)[:_REASON_CHARS].replace('"', "'").replace("\\", "/")
        value += f'; reason="{reason}"'
    headers = [(OWN_HEADER, value)]
    if not spam_headers:
        return headers
    is_spam = result.verdict == "spam"
    if is_spam:  # many rules test only whether this header is there
        headers.append((verdicts.SPAM_FLAG, "YES"))
    status = f"{'Yes' if is_spam else 'No'}, score={result.points:.1f} required={SPAM_POINTS}"
    headers.append((verdicts.SPAM_STATUS, f"{status} tests={verdicts.symbol(result.verdict)}"))
    headers.append((verdicts.SPAM_LEVEL, "*" * min(int(result.points), _MAX_STARS)))
    return headers
