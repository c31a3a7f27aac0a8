"""Verdicts that a rule settles, whatever the score. Nearly all are about the sender's address."""

from spamnb.engine.classifier import SPAM_POINTS, Result, Rule
from spamnb.engine.last_word import last_word
from spamnb.features import Reading
from spamnb.settings import Settings
from spamnb.store.session import Session


class Trust:
    def __init__(self, settings: Settings) -> None:
        self._listed = {
            **dict.fromkeys(settings.block, Rule.BLOCKED),
            **dict.fromkeys(settings.allow, Rule.ALLOWED),
        }
        logins = [settings.user or "", *(account.user for account in settings.imap)]
        self._own_addresses = {login.lower() for login in logins}

    def applied(
        self, result: Result, reading: Reading, own: Session, shared: Session | None = None
    ) -> Result:
        rule = self._by_name(reading, own) or self._by_labels(reading, result, own, shared)
        if rule is None:
            return result
        if rule.means_spam:
            points = max(result.points, SPAM_POINTS)
            return result._replace(verdict="spam", points=points, reason=rule)
        return result._replace(verdict="ham", points=min(result.points, 0.0), reason=rule)

    def named(self, address: str, session: Session) -> Rule | None:
        """What names the sender most exactly holds: a listed address, a correspondent, a domain."""
        if not address or address in self._listed:
            return self._listed.get(address)
        if address in session.correspondents and not session.senders.has_sent_spam(address):
            return Rule.CORRESPONDENT
        domain = address.rpartition("@")[2] if self._listed else ""
        while domain and domain not in self._listed:
            domain = domain.partition(".")[2]
        return self._listed.get(domain)

    def _by_name(self, reading: Reading, session: Session) -> Rule | None:
        if reading.is_test:
            return Rule.GTUBE
        if Rule.BLOCKED in (self.named(each, session) for each in reading.from_addresses):
            return Rule.BLOCKED
        return self.named(reading.sender, session)

    def _by_labels(
        self, reading: Reading, result: Result, own: Session, shared: Session | None
    ) -> Rule | None:
        """The shared store speaks only of senders that the person has never labelled."""
        sender = reading.sender
        if reading.is_to_self or sender in self._own_addresses:
            sender = ""  # spam forges those most of all
        rule = last_word(reading, result, own, sender)
        if not rule and shared and sender and not own.senders.is_known(sender):
            rule = last_word(reading, result, shared, sender)
        if rule and sender and own.correspondents.is_own(sender):
            return last_word(reading, result, own, "")
        return rule
