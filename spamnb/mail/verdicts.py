"""The headers that carry spamnb's verdict, and reading one back."""

import re
from typing import Literal

from spamnb.mail.message import OWN_HEADER, Message
from spamnb.mail.route import receivers_fields

BOGOFILTER_HEADER = "X-Bogosity"
SPAM_FLAG, SPAM_STATUS, SPAM_LEVEL = "X-Spam-Flag", "X-Spam-Status", "X-Spam-Level"
SPAMASSASSIN_HEADERS = (SPAM_FLAG, SPAM_STATUS, SPAM_LEVEL)

# "suspect" is short of Spam, but more likely spam than not. "passed" is anything less.
# "claimed" says Spam, but from where the sender could have put it.
Mark = Literal["spam", "suspect", "passed", "claimed"]

# What each header's value has before the verdict.
_OPENINGS = {
    OWN_HEADER.lower(): r"\s*+",
    BOGOFILTER_HEADER.lower(): r"\s*+",
    SPAM_STATUS.lower(): ".{0,200}?spamnb_",
}
_VERDICT = r"(spam|ham|unsure)(.{0,30}?(?:probability|spamicity)=(?!0\.500000)(?:1|0\.[5-9]))?"


def symbol(verdict: str) -> str:
    """The verdict as the name of a SpamAssassin test."""
    return f"SPAMNB_{verdict.upper()}"


def delivery_mark(message: Message) -> Mark | None:
    """What spamnb said of this copy when it was delivered, if anything."""
    border = None
    for position, (name, value) in enumerate(message.fields):
        if name not in _OPENINGS or not (
            found := re.match(_OPENINGS[name] + _VERDICT, value.lower())
        ):
            continue
        verdict, is_likely_spam = found.groups()
        border = len(receivers_fields(message.fields)) if border is None else border
        if position < border:
            if verdict == "unsure" and is_likely_spam:
                return "suspect"
            return "spam" if verdict == "spam" else "passed"
        if name == SPAM_STATUS.lower() and verdict == "spam":  # spamass-milter puts its own last
            return "claimed"
    return None
