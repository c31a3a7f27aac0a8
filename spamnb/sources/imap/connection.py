"""Logging in to an IMAP server, always over verified TLS."""

import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from spamnb import __version__
from spamnb.account import Account
from spamnb.errors import MailboxError, SettingsError, describe
from spamnb.sources.imap.client import Client, Dropped, Refused

_TLS_PORT, _STARTTLS_PORT = 993, 143
# OpenSSL's codes for a certificate whose authority isn't known.
_UNKNOWN_AUTHORITY = (2, 18, 19, 20, 21)


class LoginError(MailboxError):
    """The server refused the password or token."""


@contextmanager
def connected(account: Account, secret: str) -> Iterator[Client]:
    """A client that is logged in.

    Failures of the server or the network leave as MailboxError, with no secret in them.
    """
    client = None
    try:
        client = _secured(account)
        _log_in(client, account, secret)
        client.introduce("spamnb", __version__)
        yield client
        client.log_out()
    except ssl.SSLCertVerificationError as error:
        advice = ""
        if error.verify_code in _UNKNOWN_AUTHORITY:
            advice = "; name the certificate of the authority that signed it in ca_file"
        cause = error.verify_message.rstrip(".")
        raise MailboxError(f"certificate not trusted: {cause}{advice}") from None
    except (Refused, OSError, UnicodeError) as error:
        said = describe(error) if isinstance(error, OSError) else str(error)
        raise MailboxError(_without(secret, said)) from None
    finally:
        if client:
            with suppress(OSError):
                client.shutdown()


def _secured(account: Account) -> Client:
    try:
        context = ssl.create_default_context(cafile=account.ca_file)
    except OSError as error:
        raise SettingsError(f"ca_file {account.ca_file}: {describe(error)}") from None
    if account.ca_file:  # one made with plain `openssl req -x509` lacks what public ones must have
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    port = account.port or (_STARTTLS_PORT if account.starttls else _TLS_PORT)
    starttls = port == _STARTTLS_PORT if account.starttls is None else account.starttls
    if not starttls:
        try:
            return Client(account.host, port, context)
        except ssl.SSLError as error:
            greets_in_clear = error.reason in ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE")
            if account.starttls is False or not greets_in_clear:
                raise
    client = Client(account.host, port, None)
    try:
        if not client.has_capability("STARTTLS"):
            raise MailboxError("the server offers no TLS, so no password was sent")
        client.starttls(context)
    except BaseException:
        with suppress(OSError):
            client.shutdown()
        raise
    return client


def _log_in(client: Client, account: Account, secret: str) -> None:
    # LOGIN comes first, since iCloud is reported to refuse the PLAIN that it advertises.
    fits_login = re.fullmatch(r"[\w.@+=/-]+", account.user, re.ASCII) and secret.isascii()
    has_plain = client.has_capability("AUTH=PLAIN")
    try:
        if account.token_command and client.has_capability("AUTH=XOAUTH2"):
            client.oauth2_login(account.user, secret)
        elif account.token_command:
            client.oauthbearer_login(account.user, secret)
        elif has_plain and (not fits_login or client.has_capability("LOGINDISABLED")):
            client.plain_login(account.user, secret)
        elif secret.isascii():
            client.login(account.user, secret)
        else:
            raise MailboxError("this server takes only ASCII passwords")
    except Refused as error:
        # RFC 5530's codes say that the trouble is the server's.
        is_passing = isinstance(error.__context__, Dropped) or re.search(
            r"\[(?:UNAVAILABLE|INUSE|LIMIT)\]", str(error)
        )
        reply = re.sub(r"""^b(['"])(.*)\1$""", r"\2", str(error))  # IMAPClient gives bytes' repr
        said = _without(secret, f"login failed: {reply}")
        raise (MailboxError if is_passing else LoginError)(said) from None


def _without(secret: str, text: str) -> str:
    return text.replace(secret, "...")[:300]
