"""Logging in to an IMAP server, always over verified TLS."""

import imaplib
import ssl
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from imapclient import IMAPClient

from spamnb.account import Account
from spamnb.errors import MailboxError, SettingsError, describe

# The server said no, or the connection failed.
Refused, Dropped = imaplib.IMAP4.error, imaplib.IMAP4.abort
_TIMEOUT_SECONDS = 60
_COMMAND_SECONDS = 120
_TLS_PORT, _STARTTLS_PORT = 993, 143


@contextmanager
def connected(account: Account) -> Iterator[IMAPClient]:
    """Failures of the server or the network leave as MailboxError, with no secret in them."""
    secret, client = _secret(account), None
    try:
        client = _secured(account)
        _log_in(client, account, secret)
        yield client
    except ssl.SSLCertVerificationError as error:
        raise MailboxError(
            f"certificate not trusted: {error.verify_message.rstrip('.')}; "
            "ca_file names a private authority"
        ) from None
    except (Refused, OSError, UnicodeError) as error:
        said = describe(error) if isinstance(error, OSError) else str(error)
        raise MailboxError(said.replace(secret, "...")[:300]) from None
    finally:
        # Never CLOSE, which expunges what others have marked.
        if client:
            with suppress(OSError):
                client.shutdown()


def idle(client: IMAPClient, seconds: float) -> list[tuple[object, ...]]:
    """Wait for the server to say something about the open folder."""
    client.idle()
    # What came in one packet with the go-ahead is already buffered, where polling can't see it.
    client._poll_socket = lambda *_: True
    news = client.idle_check(0)
    del client._poll_socket
    return [*(news or client.idle_check(seconds)), *client.idle_done()[1]]


def _secured(account: Account) -> IMAPClient:
    try:
        context = ssl.create_default_context(cafile=account.ca_file)
    except OSError as error:
        raise SettingsError(f"ca_file {account.ca_file}: {describe(error)}") from None
    port = account.port or (_STARTTLS_PORT if account.starttls else _TLS_PORT)
    if not (port == _STARTTLS_PORT if account.starttls is None else account.starttls):
        try:
            return IMAPClient(account.host, port, ssl_context=context, timeout=_TIMEOUT_SECONDS)
        except ssl.SSLError as error:
            greets_in_clear = error.reason in ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE")
            if account.starttls is False or not greets_in_clear:
                raise
    client = IMAPClient(account.host, port, ssl=False, timeout=_TIMEOUT_SECONDS)
    try:
        if not client.has_capability("STARTTLS"):
            raise MailboxError("the server offers no TLS, so no password was sent")
        client.starttls(context)
    except BaseException:
        with suppress(OSError):
            client.shutdown()
        raise
    return client


def _log_in(client: IMAPClient, account: Account, secret: str) -> None:
    # IMAPClient otherwise hands every line to `logging`, tokens and mail included.
    client._imap.debug = 0
    client.normalise_times = False
    try:
        if account.token_command and client.has_capability("AUTH=XOAUTH2"):
            client.oauth2_login(account.user, secret)
        elif account.token_command:
            client.oauthbearer_login(account.user, secret)
        elif client.has_capability("AUTH=PLAIN"):  # LOGIN takes only ASCII
            client.plain_login(account.user, secret)
        elif secret.isascii():
            client.login(account.user, secret)
        else:
            raise MailboxError("this server takes only ASCII passwords")
    except Refused as error:
        raise Refused(f"login failed: {error}") from None


def _secret(account: Account) -> str:
    """The first line that the command prints, as `pass` keeps notes below it."""
    key = "token_command" if account.token_command else "password_command"
    try:
        done = subprocess.run(
            getattr(account, key), shell=True, capture_output=True, timeout=_COMMAND_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise MailboxError(f"{key} gave no answer in {_COMMAND_SECONDS} s") from None
    # What a failing command prints may hold the secret.
    if done.returncode:
        raise MailboxError(f"{key} exited with {done.returncode}; run it by hand to see why")
    if not (secret := done.stdout.decode("utf-8-sig", "replace").partition("\n")[0].rstrip("\r")):
        raise MailboxError(f"{key} printed nothing")
    return secret
