"""Which of an account's folders is for what."""

from collections.abc import Iterable
from typing import NamedTuple
from unicodedata import normalize

from spamnb.account import Account
from spamnb.errors import MailboxError
from spamnb.sources.imap.client import Client, Folder
from spamnb.sources.roles import Role, is_for_reporting, role_of_folder, role_of_name

INBOX = "INBOX"
# These show mail that lies elsewhere, which may be in Junk.
_VIEWS = {"\\all", "\\flagged", "\\important"}
_SPECIAL_USES = {"\\junk", "\\trash", "\\sent", "\\drafts"}
_UNOPENABLE = {"\\noselect", "\\nonexistent"}
_PARENTS_OF_SPECIAL_FOLDERS = ("", "inbox", "[gmail]", "[google mail]")
# Some providers' names for Junk. Beside another junk folder, they may hold mail that is wanted.
_MAYBE_JUNK = ("bulk", "werbung", "quarantine")
_EXCHANGE_FOLDERS = (
    *("Calendar", "Contacts", "Tasks", "Journal", "Notes", "Outbox"),
    *("Sync Issues", "Conversation History"),
)


class NoJunkError(MailboxError):
    pass


class Outline(NamedTuple):
    """What a server says of an account's folders."""

    folders: list[Folder]
    own_prefixes: list[str]
    foreign_prefixes: list[str]
    is_gmail: bool

    @staticmethod
    def of(client: Client) -> "Outline":
        folders = [each for each in client.folders() if not each.uses & _UNOPENABLE]
        return Outline(folders, *client.prefixes(), client.has_capability("X-GM-EXT-1"))

    def new_name(self, name: str) -> str:
        """The full name for a new folder. Some servers allow folders only below INBOX."""
        prefixes = self.own_prefixes
        return prefixes[0] + name if prefixes and not name.startswith(tuple(prefixes)) else name

    def with_folder(self, name: str) -> "Outline":
        delimiter = self.folders[0].delimiter if self.folders else "/"
        return self._replace(folders=[*self.folders, Folder(name, set(), delimiter)])


class Layout(NamedTuple):
    """Which of an account's folders is for what.

    Spam is moved to the first of `junk`. `all_mail` is Gmail's, where it is an archive. `unsure` is
    followed wherever it exists. `to_create` is one that is wanted but missing. With `has_hideouts`,
    good mail may be filed where it isn't followed, and so seem deleted.
    """

    inboxes: list[str]
    junk: list[str]
    sent: list[str]
    trash: list[str]
    archives: list[str]
    ignored: list[str]
    unsure: str | None
    to_create: str | None
    all_mail: str | None
    has_hideouts: bool


def layout_of(outline: Outline, account: Account) -> Layout:
    """Work out each folder's role.

    A folder that the settings name has the role that they give it, whatever it is called.
    """
    folders, prefixes = outline.folders, (outline.own_prefixes, outline.foreign_prefixes)
    own = [it for it in folders if it.name.upper() != INBOX and _is_own(it.name, *prefixes)]

    def found(names: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(_named(folders, name) for name in names))

    named = found([*account.junk, *account.sent, *account.trash, *account.inboxes])
    # It is no error if one has been deleted, so a near miss had better match.
    unwanted = {normalize("NFC", name).casefold() for name in account.ignored}
    ignored = [each.name for each in own if normalize("NFC", each.name).casefold() in unwanted]
    named += found(account.archives or ()) + ignored
    unnamed = [each for each in own if each.name not in named]

    def having(role: Role, names: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(found(names) + _of(unnamed, role)))

    junk = having("junk", account.junk)
    if not junk or INBOX in map(str.upper, junk):
        raise NoJunkError('found no Junk folder; make one, or name it with junk = "..."')
    doubtful = [it for it in junk if it not in account.junk and it.lower().endswith(_MAYBE_JUNK)]
    junk = [name for name in junk if name == junk[0] or name not in doubtful]
    junk += [each.name for each in unnamed if _is_for_reporting(each) and each.name not in junk]
    sent, trash = having("sent", account.sent), having("trash", account.trash)
    unsure, to_create = _unsure(own if account.unsure else unnamed, account.unsure, outline)
    unsures = [unsure] if unsure else []
    taken = [*junk, *sent, *trash, *having("drafts", ()), *unsures]
    inboxes = [INBOX, *(name for name in found(account.inboxes) if name.upper() != INBOX)]
    for name in (*inboxes, *unsures):
        if taken.count(name) + inboxes.count(name) > 1:
            raise MailboxError(f"{name!r} has another use, so it can't be filtered or hold Unsure")
    all_mail = None
    if outline.is_gmail:  # every label is a folder, and All Mail has them all
        all_mail = next((each.name for each in own if "\\all" in each.uses), None)
    homes = [all_mail] if all_mail else _other_mail(own, taken + ignored)
    archives = homes if account.archives is None else found(account.archives)
    spoken_for = {*inboxes, *junk, *ignored, unsure}
    archives = [name for name in archives if name not in spoken_for and name.upper() != INBOX]
    homes += (each.name for each in own if role_of_folder(each.name) == "not junk")
    homes += ignored
    has_hideouts = not {*inboxes, *archives, *taken}.issuperset(homes)
    return Layout(
        inboxes, junk, sent, trash, archives, ignored, unsure, to_create, all_mail, has_hideouts
    )


def _is_own(name: str, own: list[str], foreign: list[str]) -> bool:
    """Whether a folder is the person's own.

    The longest prefix decides, since Cyrus gives public folders an empty one.
    """

    def longest(prefixes: list[str]) -> int:
        return max((len(each) for each in prefixes if name.startswith(each)), default=-1)

    return longest(own or [""]) >= longest(foreign)


def _of(folders: list[Folder], role: Role) -> list[str]:
    """The folders in a role: first those marked with SPECIAL-USE, then those with English names."""
    marked = [each.name for each in folders if f"\\{role}" in each.uses]
    named = []
    for each in folders:
        parent, _, leaf = each.name.rpartition(each.delimiter)
        is_special = parent.lower() in _PARENTS_OF_SPECIAL_FOLDERS and not is_for_reporting(leaf)
        if is_special and role_of_name(leaf) == role:
            named.append(each.name)

    def english_first(name: str) -> tuple[bool, str]:
        return not name.lower().endswith((role, "spam")), name

    return sorted(marked, key=english_first) + sorted(named, key=english_first)


def _is_for_reporting(folder: Folder) -> bool:
    levels = folder.name.split(folder.delimiter)
    if role_of_folder(folder.name) == "not junk" or "trash" in map(role_of_name, levels):
        return False
    return is_for_reporting(levels[-1]) or is_for_reporting(" ".join(levels[-2:]))


def _unsure(
    own: list[Folder], wanted: str | None, outline: Outline
) -> tuple[str | None, str | None]:
    """The folder for unsure mail, or else the name to give it."""
    if not wanted:
        return next(iter(_of(own, "unsure")), None), None
    names = {normalize("NFC", name) for name in (wanted, outline.new_name(wanted))}
    found = next((each.name for each in own if normalize("NFC", each.name) in names), None)
    return found, None if found else outline.new_name(wanted)


def _other_mail(own: list[Folder], taken: list[str]) -> list[str]:
    if {"Calendar", "Contacts"} <= {each.name for each in own}:
        taken = [*taken, *_EXCHANGE_FOLDERS]
    return [
        each.name
        for each in own
        if not each.uses & (_VIEWS | _SPECIAL_USES)
        and not any(f"{each.name}{each.delimiter}".startswith(it + each.delimiter) for it in taken)
        and not role_of_folder(each.name)
    ]


def _named(folders: list[Folder], name: str) -> str:
    for each in folders:
        if normalize("NFC", each.name) == normalize("NFC", name):
            return each.name
    names = ", ".join(each.name for each in folders[:30])
    raise MailboxError(f"no folder is called {name!r}; there are {names}")
