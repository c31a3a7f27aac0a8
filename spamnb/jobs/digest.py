"""The status as a short message."""

import getpass
import re
import time
from collections import Counter
from collections.abc import Sequence
from email.message import EmailMessage
from email.policy import SMTP, default
from email.utils import formatdate, make_msgid

from spamnb.errors import printable
from spamnb.features import read
from spamnb.jobs.history import Delivered
from spamnb.jobs.status import most_likely_good
from spamnb.mail.message import parse
from spamnb.mail.seal import SEAL_HEADER, seal
from spamnb.settings import Settings
from spamnb.store.store import Store

DAYS = 7
_LISTED = 10
# No good message of the public corpora scores so high.
_CERTAIN = 0.9999
_LINK = re.compile(r"\S*(?://|www\.|mailto:|\.\w+/)\S*", re.IGNORECASE)


def digest(
    store: Store,
    recipient: str,
    entries: Sequence[Delivered],
    problems: Sequence[str],
    days: float,
    for_imap: bool = False,
) -> bytes:
    """The digest as a message, from the `entries` of the last so many `days`."""
    message = EmailMessage(SMTP if for_imap else default)
    verdicts = Counter(each.verdict for each in entries)
    doubtful = [it for it in most_likely_good(entries) if it.probability < _CERTAIN][:_LISTED]
    recipient = printable(recipient)
    subject = f"spamnb: {verdicts['spam']} spam in {days:g} days"
    message["From"], message["To"] = f"spamnb <{recipient}>", recipient
    message["Subject"] = subject + (", and something needs your attention" if problems else "")
    message["Date"] = formatdate(time.time(), localtime=True)
    message["Message-ID"] = make_msgid(domain="spamnb.invalid")
    message["Auto-Submitted"] = "auto-generated"
    missed = sum(each.correction == "spam" for each in entries)
    misfiled = sum(each.correction == "ham" and each.verdict == "spam" for each in entries)
    lines = [
        f"In the last {days:g} days spamnb called {verdicts['spam']} messages Spam, "
        f"{verdicts['unsure']} Unsure and {verdicts['ham']} good.",
        f"You corrected {missed} missed spam and {misfiled} good messages that it had called Spam.",
    ]
    for problem in problems:
        lines += ["", printable(problem)]
    if doubtful:
        lines += ["", "These were filed away, but may be good:"]
        for each in doubtful:
            day = time.strftime("%b %d", time.localtime(each.time))
            lines += [
                "",
                f"  {day}  {_inert(each.sender)}",
                f"  {_inert(each.subject)}  (id {each.id})",
            ]
        lines += ["", "Move any that is good to your inbox, or run `spamnb review`."]
    message.set_content("\n".join(lines) + "\n", cte="quoted-printable")
    message[SEAL_HEADER] = "to come"
    found = read(parse(bytes(message))).seal
    assert found
    message.replace_header(SEAL_HEADER, seal(found.text, _key(store)))
    return bytes(message)


def own_address(settings: Settings) -> str:
    return settings.user or (settings.imap[0].user if settings.imap else getpass.getuser())


def _inert(text: str) -> str:
    """Break up anything that looks like an address, or mail programs would make a link of it."""
    text = _LINK.sub("(link)", printable(text)).replace("@", " at ")
    return re.sub(r"(?<=\S):(?=\S)", ": ", re.sub(r"[.。．｡](?=\w)", "[.]", text))


def _key(store: Store) -> bytes:
    with store.reading() as session:
        key = session.seal_key if store.exists() else b""
    if key:
        return key
    with store.writing() as session:
        return session.seal_key
