"""The settings of IMAP accounts."""

import os
from collections.abc import Collection
from typing import NamedTuple

from spamnb.errors import SettingsError, refuse_unknown, with_underscores

_KINDS: dict[str, type] = {
    **dict.fromkeys(("port", "newest", "daily_megabytes", "digest_days"), int),
    **dict.fromkeys(("junk", "trash", "sent", "archives", "inboxes"), list),
    **dict.fromkeys(("starttls", "keyring"), bool),
}
_KIND_NAMES = {int: "a whole number", bool: "true or false", list: "a list of names", str: "text"}


_LEAST_MEGABYTES = 3
# Each account has one of these.
SECRET_KEYS = ("password_command", "token_command", "keyring")
KEYRING_SERVICE = "spamnb"


class Account(NamedTuple):
    """Folders that aren't named are found on the server. `newest` is 0 for no limit."""

    host: str
    user: str
    port: int | None = None
    starttls: bool | None = None
    ca_file: str | None = None
    password_command: str | None = None
    token_command: str | None = None
    junk: tuple[str, ...] = ()
    trash: tuple[str, ...] = ()
    sent: tuple[str, ...] = ()
    archives: tuple[str, ...] | None = None
    newest: int = 3000
    inboxes: tuple[str, ...] = ()
    unsure: str | None = None
    daily_megabytes: int = 1000
    keyring: bool = False
    digest_days: int | None = None

    @property
    def name(self) -> str:
        port = "" if self.port in (None, 143, 993) else f":{self.port}"
        return f"{self.user} at {self.host.lower()}{port}"

    def __repr__(self) -> str:
        # People write passwords into the commands.
        return f"<Account: {self.name}>"


def accounts(tables: object, folder: str, general_keys: Collection[str]) -> tuple[Account, ...]:
    """From the [[imap]] tables of a configuration file in `folder`."""
    listed = tables if isinstance(tables, list | tuple) else [tables]
    return tuple(
        each if isinstance(each, Account) else _account(each, folder, general_keys)
        for each in listed
    )


def _account(table: object, folder: str, general_keys: Collection[str]) -> Account:
    if not isinstance(table, dict):
        raise SettingsError("each account is a table that starts with [[imap]]")
    values = with_underscores(table, "[[imap]]")
    for key in values.keys() - Account._fields:
        if key in general_keys:
            raise SettingsError(f"{key} is not an account's setting: move its line above [[imap]]")
    refuse_unknown(values, Account._fields, "key under [[imap]]:")
    for key, value in values.items():
        kind = _KINDS.get(key, str)
        if kind is list and type(value) is str:
            value = [value]
        texts = value if type(value) is list else [value] * (kind is str)
        if type(value) is not kind or not all(
            type(t) is str and t and "\0" not in t for t in texts
        ):
            raise SettingsError(f"[[imap]]: {key} must be {_KIND_NAMES[kind]}")
        values[key] = tuple(value) if type(value) is list else value
    if not {"host", "user"} <= values.keys():
        raise SettingsError("[[imap]] needs host and user")
    if sum(bool(values.get(key)) for key in SECRET_KEYS) != 1:
        raise SettingsError("[[imap]] needs one of password_command, token_command and keyring")
    if not 0 < values.get("port", 1) < 1 << 16:
        raise SettingsError("[[imap]]: port must be 1 to 65535")
    if min(values.get("newest", 0), values.get("digest_days", 0)) < 0:
        raise SettingsError("[[imap]]: newest and digest_days must be zero or more")
    if values.get("daily_megabytes", _LEAST_MEGABYTES) < _LEAST_MEGABYTES:
        raise SettingsError(f"[[imap]]: daily_megabytes must be at least {_LEAST_MEGABYTES}")
    if "ca_file" in values:
        values["ca_file"] = os.path.join(folder, os.path.expanduser(values["ca_file"]))
    return Account(**values)
