"""Who a recipient is to this site: one of its people, or someone elsewhere."""

import os
from ipaddress import ip_address

from spamnb.settings import Settings

# What Postfix and Sendmail call their ways of sending mail to other sites.
_REMOTE_MAILERS = ("smtp", "esmtp", "smtp8", "dsmtp")


class Site:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def person(self, recipient: str) -> str:
        """The name of their store. Those are addresses or accounts, as the site's logins are."""
        mailbox, at, domain = _parts(recipient)
        account = mailbox.partition("+")[0]
        names = [mailbox + at + domain, account + at + domain]
        if self._is_local(recipient):
            names.append(account)
        known = (name for name in names if os.path.exists(self._settings._replace(user=name).store))
        return next(known, account + at + domain)

    def is_left_by(self, recipient: str, is_submission: bool, client: str, mailer: str) -> bool:
        """Whether mail for this recipient goes out. `mailer` is the mail server's route."""
        if self._is_local(recipient):
            return False
        if is_submission:
            return True
        # A gateway passes its own mail on by SMTP too, but strangers can send it no other.
        # A site can give its routes any name, so no one sign is needed, and none is enough.
        signs = (mailer in _REMOTE_MAILERS, bool(self._settings.local_domains), _is_near(client))
        return sum(signs) >= 2

    def _is_local(self, recipient: str) -> bool:
        _, at, domain = _parts(recipient)
        return not at or domain in self._settings.local_domains


def _parts(recipient: str) -> tuple[str, str, str]:
    address = recipient.lower().removesuffix(".")
    return address.rpartition("@") if "@" in address else (address, "", "")


def _is_near(client: str) -> bool:
    """Mail from a program on this host comes with no address."""
    try:
        return not ip_address(client.lower().removeprefix("ipv6:")).is_global
    except ValueError:
        return True
