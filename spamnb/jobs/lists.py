"""Adding to the lists of allowed and blocked senders, and taking from them."""

from collections.abc import Sequence

from spamnb.engine.trust import listed_senders
from spamnb.errors import SettingsError
from spamnb.mail.addresses import sole_address
from spamnb.settings import Settings
from spamnb.store.store import Store
from spamnb.store.views import view_of


def change_list(
    store: Store, settings: Settings, is_blocked: bool, senders: Sequence[str], remove: bool
) -> list[str]:
    """Add senders to a list or take them off, and return the list as it then stands."""
    name = "block" if is_blocked else "allow"
    if not remove and (word := next(filter(str.isalnum, senders), None)):
        raise SettingsError(f"{word} is no address; for a whole top-level domain, give .{word}")
    entries = getattr(settings.changed(**{name: list(map(_without_name, senders))}), name)
    if remove:
        own = _listed(store, settings, is_blocked)
        with store.reading() as session:
            in_store = {each for each, blocks in session.listed.items() if blocks == is_blocked}
        for entry in entries:
            if entry not in own:
                raise SettingsError(f"{entry} is not on the {name} list")
            if entry in getattr(settings, name):
                raise SettingsError(f"{entry} is listed in {settings.config}; remove it there")
            if entry not in in_store:
                raise SettingsError(f"{entry} is on the shared store's list, not on this person's")
    if entries:
        with store.writing() as session:
            session.set_listed(entries, None if remove else is_blocked)
    return _listed(store, settings, is_blocked)


def _without_name(typed: str) -> str:
    """People paste senders as `history` and mail programs show them."""
    if "<" in typed and (address := sole_address(typed)):
        return address
    return typed


def _listed(store: Store, settings: Settings, is_blocked: bool) -> list[str]:
    with store.reading() as session, view_of(session) as view:
        found = listed_senders(settings, session, view.shared)
        return sorted(entry for entry, blocks in found.items() if blocks == is_blocked)
