"""Getting an account's password or token from its command, or from the keyring."""

import os
import select
import time
from subprocess import DEVNULL, PIPE, Popen

from spamnb.account import KEYRING_SERVICE, Account
from spamnb.errors import MailboxError

_COMMAND_SECONDS, _POLL_SECONDS = 120, 0.02
_KEPT_BYTES = 1 << 16


def secret_of(account: Account) -> str:
    """The first line that the command prints, as `pass` keeps notes below it."""
    if account.keyring:
        return _from_keyring(account)
    key = "token_command" if account.token_command else "password_command"
    # What a failing command prints may hold the secret.
    with Popen(getattr(account, key), shell=True, stdout=PIPE, stderr=DEVNULL) as process:
        if (output := _output(process)) is None:
            process.kill()
            raise MailboxError(f"{key} gave no answer in {_COMMAND_SECONDS} s")
    if process.returncode:
        raise MailboxError(f"{key} exited with {process.returncode}; run it by hand to see why")
    if not (secret := output.decode("utf-8-sig", "replace").partition("\n")[0].rstrip("\r")):
        raise MailboxError(f"{key} printed nothing")
    return secret


def _from_keyring(account: Account) -> str:
    import keyring  # it is slow to load

    try:
        secret = keyring.get_password(KEYRING_SERVICE, account.name)
    except Exception as error:  # each backend has errors of its own
        raise MailboxError(
            f"the keyring can't be reached ({type(error).__name__}), as under cron; "
            "`spamnb setup --no-keyring` keeps the password in a private file instead"
        ) from None
    if not secret:
        raise MailboxError("the keyring has no password for this account; run `spamnb setup`")
    return secret


def _output(process: Popen[bytes]) -> bytes | None:
    """What the command prints.

    It is read up to the command's end, not the pipe's: an agent that it starts may keep that open.
    """
    assert process.stdout
    output, deadline = b"", time.monotonic() + _COMMAND_SECONDS
    while time.monotonic() < deadline:
        has_ended = process.poll() is not None
        is_ready = select.select([process.stdout], [], [], 0 if has_ended else _POLL_SECONDS)[0]
        piece = os.read(process.stdout.fileno(), _KEPT_BYTES) if is_ready else b""
        output = (output + piece)[:_KEPT_BYTES]
        if has_ended:
            return output
        if is_ready and not piece:
            time.sleep(_POLL_SECONDS / 20)
    return None
