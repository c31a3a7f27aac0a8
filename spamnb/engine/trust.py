"""Verdicts that a rule settles, whatever the score. Nearly all are about the sender's address."""

from spamnb.engine.classifier import SPAM_POINTS, Result, Rule
from spamnb.engine.last_word import last_word
from spamnb.features import Reading
from spamnb.settings import Settings
from spamnb.store.session import Session


def listed_senders(settings: Settings, own: Session, shared: Session | None) -> dict[str, bool]:
    """Each with whether it is blocked. Commands overrule the file, and a person the site."""
    in_file = dict.fromkeys(settings.block, True) | dict.fromkeys(settings.allow, False)
    return in_file | (shared.listed if shared else {}) | own.listed


class Trust:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._lists: tuple[object, dict[str, bool]] = (None, {})
        logins = [settings.user or "", *(account.user for account in settings.imap)]
        self._own_addresses = {login.lower() for login in logins}

    def applied(
        self, result: Result, reading: Reading, own: Session, shared: Session | None = None
    ) -> Result:
        rule = self._by_name(reading, own, shared) or self._by_labels(reading, result, own, shared)
        if rule is None:
            return result
        if rule.means_spam:
            points = max(result.points, SPAM_POINTS)
            return result._replace(verdict="spam", points=points, reason=rule)
        return result._replace(verdict="ham", points=min(result.points, 0.0), reason=rule)

    def named(self, address: str, own: Session, shared: Session | None) -> Rule | None:
        """What names the sender most exactly holds: a listed address, a correspondent, a domain."""
        listed = self._listed(own, shared)
        if address not in listed:
            if address in own.correspondents and not own.senders.has_sent_spam(address):
                return Rule.CORRESPONDENT
            address = address.rpartition("@")[2] if listed else ""
            while address and address not in listed:
                address = address.partition(".")[2]
        return (Rule.BLOCKED if listed[address] else Rule.ALLOWED) if address else None

    def _listed(self, own: Session, shared: Session | None) -> dict[str, bool]:
        revisions = (own.revision, shared and shared.revision)
        if (lists := self._lists)[0] != revisions:
            lists = self._lists = revisions, listed_senders(self._settings, own, shared)
        return lists[1]

    def _by_name(self, reading: Reading, own: Session, shared: Session | None) -> Rule | None:
        if reading.seal and any(
            reading.seal.is_made_with(it.seal_key) for it in (own, shared) if it
        ):
            return Rule.DIGEST
        if reading.is_test:
            return Rule.GTUBE
        if Rule.BLOCKED in (self.named(each, own, shared) for each in reading.from_addresses):
            return Rule.BLOCKED
        return self.named(reading.sender, own, shared)

    def _by_labels(
        self, reading: Reading, result: Result, own: Session, shared: Session | None
    ) -> Rule | None:
        """The shared store speaks only of senders that the person has never labelled."""
        sender = reading.sender
        if reading.is_anyones or sender in self._own_addresses:
            sender = ""  # spam forges a person's own address most of all
        rule = last_word(reading, result, own, sender)
        if not rule and shared and sender and not own.senders.is_known(sender):
            rule = last_word(reading, result, shared, sender)
        if rule and sender and own.correspondents.is_own(sender):
            return last_word(reading, result, own, "")
        return rule
