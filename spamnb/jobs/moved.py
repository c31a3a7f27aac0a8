"""What one move, as a mail server reports it, says about a message."""

from spamnb.mail.enclosed import as_learnt
from spamnb.mail.identity import digest
from spamnb.mail.verdicts import delivery_mark
from spamnb.sources.roles import role_of_folder
from spamnb.store.store import Store


def label_for_move(store: Store, data: bytes, to: str, source: str | None) -> str | None:
    """Without a `source`, mail that was called or learnt as spam is taken to come from Junk."""
    role = role_of_folder(to)
    if source is not None:
        was_junk = role_of_folder(source) == "junk"
    else:
        with store.reading() as session:
            entry = session.ledger.get(digest(as_learnt(data)))
        was_junk = entry.is_spam if entry else delivery_mark(data) == "spam"
    if was_junk:
        return "ham" if role is None else None
    return "spam" if role == "junk" else None
