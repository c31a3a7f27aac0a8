"""Who a recipient is to this site: one of its people, or someone elsewhere."""

import os
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import ip_address

from spamnb.servers.aliases import Aliases
from spamnb.servers.scoring import SHARED
from spamnb.settings import HISTORY_SUFFIX, PERSONAL_SUFFIX, Settings, is_user_name

# What Postfix and Sendmail call their ways of sending mail to other sites.
_REMOTE_MAILERS = ("smtp", "esmtp", "smtp8", "dsmtp")
# Listing a large site's stores may take no more than this share of the time.
_LISTING_SHARE = 0.01


class Site:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._aliases = settings, Aliases(settings.aliases)
        self._capitalised: dict[str, str] = {}
        self._listed_until = 0.0

    def people(self, recipients: Iterable[str]) -> list[str]:
        """The names of the recipients' stores.

        The shared one stands for a program, file or list.
        """
        aliases, found = self._aliases.table(), list[str]()
        seen = set(waiting := deque(each.lower().removesuffix(".") for each in recipients))
        while waiting:
            recipient = waiting.popleft()
            targets = self._targets(recipient, aliases)
            if not targets or any(_without_tag(it) == _without_tag(recipient) for it in targets):
                found.append(self._person(recipient))
            for target in targets:
                if target.startswith("\\"):  # the account itself, whatever alias has its name
                    found.append(self._person(target[1:]))
                elif target.startswith(("|", "/", ":")):
                    found.append(SHARED)
                elif target not in seen and not self._is_elsewhere(target, aliases):
                    seen.add(target)
                    waiting.append(target)
        return list(dict.fromkeys(found))

    def store_of(self, user: str) -> str:
        """The store for a client's user: as written, unless their mail goes to some other store."""
        if user == SHARED or not is_user_name(user) or self._has_store(user):
            return user
        if "@" not in user:
            if own := self._store_named(user.lower()):
                return own
            addresses = (f"{user.lower()}@{domain}" for domain in self._settings.local_domains)
            stores = list(filter(None, map(self._store_named, addresses)))
            return stores[0] if len(stores) == 1 else user
        people = self.people([user])
        if len(people) != 1 or people == [SHARED]:
            return user
        (person,) = people
        is_new = person == _without_tag(user) and not self._has_store(person)
        return user if is_new else person

    def author(self, login: str, sender: str) -> str:
        """The name of the store of whoever logged in. Anyone could give another's `sender`."""
        mailbox, _, _ = _parts(sender)
        is_own = self._is_local(sender) and _account(mailbox) == login.lower()
        if is_own and self._has_store(name := self._person(sender)):
            return name
        return self.store_of(self._person(login))

    def _targets(self, recipient: str, aliases: dict[str, list[str]]) -> list[str]:
        """A recipient's alias targets, in Postfix's order: address, account, then whole domain."""
        mailbox, at, domain = _parts(recipient)
        keys = [recipient, _without_tag(recipient)]
        if self._is_local(recipient):
            keys += (mailbox, _account(mailbox))
        targets = next(filter(None, map(aliases.get, [*keys, at + domain])), [])
        return [mailbox + each if each.startswith("@") else each for each in targets]

    def _is_elsewhere(self, target: str, aliases: dict[str, list[str]]) -> bool:
        is_here = self._is_local(target) or self._targets(target, aliases)
        return bool(self._settings.local_domains) and not is_here

    def _person(self, recipient: str) -> str:
        """The name of a recipient's store: an address or an account, as the site's logins are."""
        mailbox, at, domain = _parts(recipient)
        names = [mailbox + at + domain, usual := _without_tag(recipient)]
        if self._is_local(recipient):
            names.append(_account(mailbox))
        names = list(filter(is_user_name, names))
        if store := next(filter(None, map(self._store_named, names)), None):
            return store
        # Until they have a store, the name under which their mail is already recorded.
        recorded = filter(self._has_history, reversed(names))
        return next(recorded, usual if is_user_name(usual) else SHARED)

    def _store_named(self, name: str) -> str | None:
        """The store that has this lower-case name, or else has it with capitals."""
        if self._has_store(name):
            return name
        if (started := time.monotonic()) >= self._listed_until:
            with suppress(OSError):  # nobody has a store yet
                self._capitalised = _capitalised_stores(self._settings.users)
            self._listed_until = started + (time.monotonic() - started) / _LISTING_SHARE
        return self._capitalised.get(name)

    def _has_store(self, name: str) -> bool:
        return os.path.exists(self._settings._replace(user=name).store)

    def _has_history(self, name: str) -> bool:
        return os.path.exists(self._settings._replace(user=name).store + HISTORY_SUFFIX)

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


def _capitalised_stores(folder: str) -> dict[str, str]:
    """The names of the stores that have capitals, by their lower-case forms."""
    files = (file for file in os.listdir(folder) if file.endswith(PERSONAL_SUFFIX))
    names = sorted(file.removesuffix(PERSONAL_SUFFIX) for file in files if file != file.lower())
    return {name.lower(): name for name in names}


def _parts(recipient: str) -> tuple[str, str, str]:
    address = recipient.lower().removesuffix(".")
    return address.rpartition("@") if "@" in address else (address, "", "")


def _account(mailbox: str) -> str:
    """The part before the @, without its +tag."""
    return mailbox.partition("+")[0]


def _without_tag(recipient: str) -> str:
    mailbox, at, domain = _parts(recipient)
    return _account(mailbox) + at + domain


def _is_near(client: str) -> bool:
    """Whether the client has no public address.

    Mail from a program on this host has none at all.
    """
    try:
        return not ip_address(client.lower().removeprefix("ipv6:")).is_global
    except ValueError:
        return True
