"""What a person's earlier labels say of a message, and of new mail from the same address."""

from spamnb.engine.classifier import Result, Rule
from spamnb.features import Reading
from spamnb.store.session import Session


def last_word(reading: Reading, result: Result, session: Session, sender: str) -> Rule | None:
    """`sender` is empty where the address proves nothing.

    Rules for good mail are looked for only where the score could have it filed away.
    """
    senders = session.senders
    is_at_risk = result.verdict == "spam" or (result.log_odds > 0 and result.verdict != "ham")
    marks = senders.decisions(sender, is_spam=True) if sender else []
    rescues = senders.decisions(sender, is_spam=False) if sender and (marks or is_at_risk) else []
    if reading.digest and result.is_scored and (marks or rescues or not sender):
        is_spam, origin, _ = session.ledger.label(reading.digest()) or (False, None, 0)
        if origin == "hand" and (is_spam or result.verdict != "ham" or len(marks) > 1):
            return Rule.MARKED_SPAM if is_spam else Rule.MARKED_HAM
    if rescues:
        marks = [each for each in marks if each > rescues[0]]
        if not marks:
            return Rule.RESCUED if is_at_risk else None
    if len(marks) > 1 and not senders.has_sent_ham(sender, *sorted(it.arrived for it in marks)):
        return Rule.MARKED_TWICE
    if sender and is_at_risk and not senders.has_sent_spam(sender) and senders.has_sent_ham(sender):
        return Rule.ONLY_HAM
    return None
