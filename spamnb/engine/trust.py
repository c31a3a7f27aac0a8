"""Verdicts that a rule settles, whatever the score. Nearly all are about the sender's address."""

from spamnb.engine.classifier import SPAM_POINTS, Result, Rule
from spamnb.features import Reading
from spamnb.settings import Settings
from spamnb.store.session import Session


class Trust:
    def __init__(self, settings: Settings) -> None:
        self._listed = {
            **dict.fromkeys(settings.block, Rule.BLOCKED),
            **dict.fromkeys(settings.allow, Rule.ALLOWED),
        }

    def applied(self, result: Result, reading: Reading, session: Session) -> Result:
        rule = self.rule(reading, session)
        if rule is None:
            return result
        if rule.means_spam:
            points = max(result.points, SPAM_POINTS)
            return result._replace(verdict="spam", points=points, reason=rule)
        return result._replace(verdict="ham", points=min(result.points, 0.0), reason=rule)

    def rule(self, reading: Reading, session: Session) -> Rule | None:
        if reading.is_test:
            return Rule.GTUBE
        if Rule.BLOCKED in (self._named(each, session) for each in reading.from_addresses):
            return Rule.BLOCKED
        return self._named(reading.sender, session)

    def _named(self, address: str, session: Session) -> Rule | None:
        """What names the sender most exactly holds: a listed address, a correspondent, a domain."""
        if not address or address in self._listed:
            return self._listed.get(address)
        if address in session.correspondents and not session.senders.has_sent_spam(address):
            return Rule.CORRESPONDENT
        domain = address.rpartition("@")[2] if self._listed else ""
        while domain and domain not in self._listed:
            domain = domain.partition(".")[2]
        return self._listed.get(domain)
