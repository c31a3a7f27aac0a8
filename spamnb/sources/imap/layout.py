"""Which of an account's folders is for what."""

from typing import NamedTuple
from unicodedata import normalize

from imapclient import IMAPClient

from spamnb.account import Account
from spamnb.errors import MailboxError
from spamnb.sources.roles import Role, role_of_folder, role_of_name

INBOX = "INBOX"
# These show mail that lies elsewhere, which may be in Junk.
_VIEWS = {"\\all", "\\flagged", "\\important"}
_UNOPENABLE = {"\\noselect", "\\nonexistent"}
_PARENTS_OF_SPECIAL_FOLDERS = ("", "inbox", "[gmail]", "[google mail]")
_ROLES: tuple[Role, ...] = ("junk", "trash", "sent", "drafts")


class Layout(NamedTuple):
    """`all_mail` is Gmail's, where it is one of the archives."""

    junk: str
    sent: str | None
    archives: list[str]
    all_mail: str | None = None


class _Folder(NamedTuple):
    name: str
    uses: set[str]
    delimiter: str

    def is_within(self, name: str) -> bool:
        return self.name == name or self.name.startswith(name + self.delimiter)


def layout_of(client: IMAPClient, account: Account) -> Layout:
    folders = [
        _Folder(name, {use.decode().lower() for use in uses}, (delimiter or b"/").decode())
        for uses, delimiter, name in client.list_folders()
    ]
    folders = [each for each in folders if not each.uses & _UNOPENABLE]
    foreign = _foreign_prefixes(client)
    own = [f for f in folders if f.name.upper() != INBOX and not f.name.startswith(foreign)]
    special = {
        role: _named(folders, given) if (given := getattr(account, role, None)) else _of(own, role)
        for role in _ROLES
    }
    if not (junk := special["junk"]) or junk.upper() == INBOX:
        raise MailboxError('found no Junk folder; make one, or name it with junk = "..."')
    all_mail = None
    if client.has_capability("X-GM-EXT-1"):  # every label is a folder, and All Mail has them all
        all_mail = next((each.name for each in own if "\\all" in each.uses), None)
    if account.archives is not None:
        named = dict.fromkeys(_named(folders, name) for name in account.archives)
        archives = [name for name in named if name != junk and name.upper() != INBOX]
    elif all_mail:
        archives = [all_mail]
    else:
        taken = [name for name in special.values() if name]
        archives = [
            each.name
            for each in own
            if not each.uses & {*_VIEWS, *(f"\\{role}" for role in _ROLES)}
            and not any(map(each.is_within, taken))
            and not role_of_folder(each.name)
        ]
    return Layout(junk, special["sent"], archives, all_mail)


def _of(folders: list[_Folder], role: Role) -> str | None:
    """By SPECIAL-USE, and then by name. Where there are several, the English names come first."""
    found = [each.name for each in folders if f"\\{role}" in each.uses]
    for each in [] if found else folders:
        parent, _, leaf = each.name.rpartition(each.delimiter)
        if role_of_name(leaf) == role and parent.lower() in _PARENTS_OF_SPECIAL_FOLDERS:
            found.append(each.name)
    return min(found, key=lambda n: (not n.lower().endswith((role, "spam")), n), default=None)


def _named(folders: list[_Folder], name: str) -> str:
    for each in folders:
        if normalize("NFC", each.name) == normalize("NFC", name):
            return each.name
    names = ", ".join(each.name for each in folders[:30])
    raise MailboxError(f"no folder is called {name!r}; there are {names}")


def _foreign_prefixes(client: IMAPClient) -> tuple[str, ...]:
    """Where other people's folders and public ones lie."""
    if not client.has_capability("NAMESPACE"):
        return ()
    _, others, shared = client.namespace()
    return tuple(prefix for prefix, _ in (*(others or ()), *(shared or ())) if prefix)
