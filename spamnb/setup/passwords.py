"""Keeping a password where only its owner can read it."""

import os
import shlex
from contextlib import suppress
from typing import Any
from urllib.parse import quote

import keyring

from spamnb.account import KEYRING_SERVICE, Account
from spamnb.private import make_folders, open_private


def keep(account: Account, password: str, folder: str, may_use_keyring: bool) -> dict[str, Any]:
    """Keep a password in the system's keyring, or else in a file in `folder`.

    Returns the setting that finds it.
    """
    path = file_for(account, folder)
    if may_use_keyring and _is_put_in_keyring(account, password):
        with suppress(FileNotFoundError):
            os.unlink(path)
        return {"keyring": True}
    make_folders(folder)
    with open_private(path) as file:
        file.write(password + "\n")
    return {"password_command": f"cat {shlex.quote(path)}"}


def file_for(account: Account, folder: str) -> str:
    return os.path.join(folder, "password-" + quote(account.name.replace(" at ", "-"), safe="@"))


def _is_put_in_keyring(account: Account, password: str) -> bool:
    with suppress(Exception):  # each backend has errors of its own
        keyring.set_password(KEYRING_SERVICE, account.name, password)
        return keyring.get_password(KEYRING_SERVICE, account.name) == password
    return False
