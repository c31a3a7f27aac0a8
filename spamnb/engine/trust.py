"""Verdicts that the sender's address settles, whatever the score."""

from spamnb.engine.classifier import ALLOWED, BLOCKED, CORRESPONDENT, SPAM_POINTS, Result
from spamnb.features import Reading, sender_feature
from spamnb.settings import Settings
from spamnb.store.session import Session


class Trust:
    def __init__(self, settings: Settings) -> None:
        self._listed = {
            **dict.fromkeys(settings.block, BLOCKED),
            **dict.fromkeys(settings.allow, ALLOWED),
        }

    def applied(self, result: Result, reading: Reading, session: Session) -> Result:
        reason = self.reason(reading.sender, session)
        if reason == BLOCKED:
            return result._replace(
                verdict="spam", points=max(result.points, SPAM_POINTS), reason=reason
            )
        if reason and not reading.may_be_forged:
            return result._replace(verdict="ham", points=min(result.points, 0.0), reason=reason)
        return result

    def reason(self, address: str, session: Session) -> str | None:
        """What names the sender most exactly holds: a listed address, a correspondent, a domain."""
        if not address or address in self._listed:
            return self._listed.get(address)
        if address in session.correspondents:
            # Teaching any of their mail as spam ends the trust, and undoing that brings it back.
            if not any(counts[0] for _, counts in session.words.lookup([sender_feature(address)])):
                return CORRESPONDENT
        domain = address.rpartition("@")[2] if self._listed else ""
        while domain and domain not in self._listed:
            domain = domain.partition(".")[2]
        return self._listed.get(domain)
