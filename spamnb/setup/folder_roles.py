"""The roles of an account's folders, as a person sees and corrects them."""

from typing import Any

from spamnb.account import Account
from spamnb.errors import MailboxError
from spamnb.sources.imap.client import Client
from spamnb.sources.imap.layout import INBOX, Layout, NoJunkError, Outline, layout_of

ROLES = {
    "inbox": "filtered, and learnt as good mail",
    "good": "learnt as good mail",
    "junk": "learnt as spam",
    "sent": "the people you write to are trusted",
    "ignored": "not learnt",
}
_SETTINGS = {"inbox": "inboxes", "junk": "junk", "sent": "sent", "ignored": "ignored"}
_LISTS = (*_SETTINGS.values(), "trash")


class FolderRoles:
    """The roles of an account's folders.

    `to_create` is the Junk folder that an account without one is to get.
    """

    def __init__(self, client: Client, account: Account) -> None:
        self._on_server = Outline.of(client)
        self._saved = self._account = account
        self.to_create: str | None = None
        try:
            self._layout = layout_of(self._on_server, account)
        except NoJunkError:
            self.to_create = self._on_server.new_name("Junk")
            self._layout = layout_of(self._outline(self.to_create), account)

    def listed(self) -> list[tuple[str, str]]:
        """Each folder with its role.

        They come in the order of `ROLES`, with the folder that spam is moved to first among its
        kind.
        """
        found = _roles(self._layout)
        folders = self._outline(self.to_create).folders
        others = sorted(each.name for each in folders if each.name not in found)
        return [*found.items(), *((name, "ignored") for name in others)]

    def set(self, name: str, role: str) -> None:
        if role not in ROLES or not name:
            raise MailboxError(f"a role is given as FOLDER=ROLE, where ROLE is {', '.join(ROLES)}")
        if name not in (folders := dict(self.listed())):
            raise MailboxError(f"no folder is called {name!r}; there are {', '.join(folders)}")
        if name == INBOX:
            raise MailboxError("INBOX is always filtered")
        lists: dict[str, Any] = {
            key: tuple(each for each in getattr(self._account, key) if each != name)
            for key in _LISTS
        }
        if role in _SETTINGS:
            lists[_SETTINGS[role]] += (name,)
        if (archives := self._account.archives) is not None:
            lists["archives"] = tuple(each for each in archives if each != name)
        account, to_create = self._account._replace(**lists), self.to_create
        # No folder is made if another is to hold the spam, or if it has been given another role.
        if (role == "junk") != (name == to_create):
            to_create = None
        outline = self._outline(to_create)
        layout = layout_of(outline, account)
        if role == "good" and name not in layout.archives:
            # Only then, since a list leaves out the folders that are made later.
            account = account._replace(archives=(*layout.archives, name))
            layout = layout_of(outline, account)
        self._account, self._layout, self.to_create = account, layout, to_create

    def settings(self) -> dict[str, Any]:
        """The account's folder settings that have changed."""
        changed = {
            key: list(getattr(self._account, key)) or None
            for key in _LISTS
            if getattr(self._account, key) != getattr(self._saved, key)
        }
        if self._account.archives != self._saved.archives:  # here an empty list isn't the default
            changed["archives"] = list(self._account.archives or ())
        return changed

    def _outline(self, to_create: str | None) -> Outline:
        return self._on_server.with_folder(to_create) if to_create else self._on_server


def _roles(layout: Layout) -> dict[str, str]:
    names = {
        "inbox": layout.inboxes,
        "good": layout.archives,
        "junk": layout.junk,
        "sent": layout.sent,
    }
    return {name: role for role in names for name in names[role]}
