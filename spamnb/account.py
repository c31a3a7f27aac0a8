"""The settings of IMAP accounts."""

from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple

from spamnb.errors import SettingsError
from spamnb.fields import COUNT, NAMES, PATH, SWITCH, TEXT, Names, checked, number

# Each account has one of these.
SECRET_KEYS = ("password_command", "token_command", "keyring")
KEYRING_SERVICE = "spamnb"
_PORT = number("a whole number, 1 to 65535", 1, 65535, is_whole=True)


class Account(NamedTuple):
    """Folders that aren't named are found on the server. `newest` is 0 for no limit."""

    host: Annotated[str, TEXT]
    user: Annotated[str, TEXT]
    port: Annotated[int | None, _PORT] = None
    starttls: Annotated[bool | None, SWITCH] = None
    ca_file: Annotated[str | None, PATH] = None
    password_command: Annotated[str | None, TEXT] = None
    token_command: Annotated[str | None, TEXT] = None
    junk: Names = ()
    trash: Names = ()
    sent: Names = ()
    archives: Annotated[tuple[str, ...] | None, NAMES] = None
    newest: Annotated[int, COUNT] = 3000
    inboxes: Names = ()
    unsure: Annotated[str | None, TEXT] = None
    daily_megabytes: Annotated[int, number("a whole number, at least 3", 3, is_whole=True)] = 1000
    keyring: Annotated[bool, SWITCH] = False
    digest_days: Annotated[int | None, COUNT] = None
    ignored: Names = ()

    @property
    def name(self) -> str:
        port = "" if self.port in (None, 143, 993) else f":{self.port}"
        return f"{self.user} at {self.host.lower()}{port}"

    def __repr__(self) -> str:
        # People write passwords into the commands.
        return f"<Account: {self.name}>"


def account_from(table: Mapping[str, Any], folder: str) -> Account:
    """The account of an [[imap]] table, in a configuration file in `folder`."""
    values = checked(Account, table, "[[imap]]", folder)
    if not {"host", "user"} <= values.keys():
        raise SettingsError("[[imap]] needs host and user")
    if sum(bool(values.get(key)) for key in SECRET_KEYS) != 1:
        raise SettingsError("[[imap]] needs one of password_command, token_command and keyring")
    return Account(**values)
