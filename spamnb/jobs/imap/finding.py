"""Finding messages on a server. Nothing here changes anything there."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from spamnb.jobs.imap.folders import Folders
from spamnb.jobs.review.finding import Found
from spamnb.mail.enclosed import original
from spamnb.mail.identity import digest
from spamnb.sources.imap.client import Dropped, Refused
from spamnb.sources.imap.mailbox import Mailbox, is_key, split_key
from spamnb.sources.reader import Mail
from spamnb.store.store import Store


def find_on_server(
    store: Store, folders: Folders, wanted: Mapping[bytes, str | None]
) -> dict[bytes, Found]:
    """Find messages where the last run saw them, and then by their Message-IDs, in Trash too."""
    mailboxes = dict.fromkeys([*folders.inboxes, *folders.trash, *folders.roles])
    found: dict[bytes, Found] = {}
    for mailbox in mailboxes:
        with store.writing() as session:
            _, digests = session.sightings.seen_in(mailbox.name)
        keys = [key for key, own in digests.items() if own in wanted and is_key(key)]
        if keys and _opens(mailbox):
            uids = [split_key(key)[1] for key in keys]
            found |= _wanted_among(mailbox, uids, wanted, folders.account.name)
    for mailbox in mailboxes:
        names = [
            name for key, name in wanted.items() if key not in found and name and name.isascii()
        ]
        if names and _opens(mailbox):
            uids = sorted({uid for name in names for uid in _with_message_id(mailbox, name)})
            found |= _wanted_among(mailbox, uids, wanted, folders.account.name)
    return found


def _opens(mailbox: Mailbox) -> bool:
    try:
        mailbox.open()
    except Dropped:
        raise
    except Refused:
        return False
    return mailbox.size > 0


def _with_message_id(mailbox: Mailbox, name: str) -> Iterator[int]:
    with suppress(Refused, ValueError, TypeError):  # a dropped connection shows at the next step
        yield from mailbox.client.with_header("Message-ID", name)


def _wanted_among(
    mailbox: Mailbox, uids: list[int], wanted: Mapping[bytes, object], account: str
) -> dict[bytes, Found]:
    mails = (mail for _, mail in mailbox.fetched(uids) if isinstance(mail, Mail))
    return {
        key: Found(mail.data, mailbox.folder, account)
        for mail in mails
        if (key := digest(original(mail.message))) in wanted
    }
