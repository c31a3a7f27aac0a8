"""What one move, as a mail server reports it, says about a message."""

from spamnb.engine.inputs import Parsed
from spamnb.jobs.follow.policy import meaning_of_move
from spamnb.mail.verdicts import delivery_mark
from spamnb.sources.roles import role_of_folder
from spamnb.store.sightings import Role
from spamnb.store.store import Store

# By what a folder's name says. A move to any other teaches nothing.
_ROLES = {None: Role.HAM, "not junk": Role.HAM, "junk": Role.SPAM, "unsure": Role.UNSURE}


def label_for_move(store: Store, mail: Parsed, to: str, source: str | None) -> str | None:
    """The label that a move teaches, if any.

    Without a `source`, mail that was called or learnt as spam is taken to come from Junk.
    """
    target = _ROLES.get(role_of_folder(to), Role.TRASH)
    if source is not None:
        origin = _ROLES.get(role_of_folder(source), Role.TRASH)
    else:
        with store.reading() as session:
            entry = session.ledger.get(mail.digest)
        origin = Role.of_label(entry.is_spam if entry else delivery_mark(mail.message) == "spam")
    is_spam = meaning_of_move(origin, target)
    if is_spam is None:
        return None
    return "spam" if is_spam else "ham"
