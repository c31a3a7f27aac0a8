"""The headers that carry spamnb's verdict, and reading one back."""

import re
from typing import Literal

from spamnb.mail.message import OWN_HEADER
from spamnb.mail.route import first_outside_hop, header_block

BOGOFILTER_HEADER = "X-Bogosity"
SPAM_FLAG, SPAM_STATUS, SPAM_LEVEL = "X-Spam-Flag", "X-Spam-Status", "X-Spam-Level"
SPAMASSASSIN_HEADERS = (SPAM_FLAG, SPAM_STATUS, SPAM_LEVEL)

# "suspect" is short of Spam, but more likely spam than not. "passed" is anything less.
# "claimed" says Spam, but from where the sender could have put it.
Mark = Literal["spam", "suspect", "passed", "claimed"]

_VERDICT = (
    rf"\n(?:(?:{OWN_HEADER}|{BOGOFILTER_HEADER}):\s*+"
    rf"|({SPAM_STATUS}):(?:.|\n[ \t]){{0,200}}?spamnb_)(spam|ham|unsure)"
    r"(.{0,30}?(?:probability|spamicity)=(?!0\.500000)(?:1|0\.[5-9]))?"
).lower()


def symbol(verdict: str) -> str:
    """The verdict as the name of a SpamAssassin test."""
    return f"SPAMNB_{verdict.upper()}"


def delivery_mark(data: bytes) -> Mark | None:
    """What spamnb said of this copy when it was delivered, if anything."""
    block = header_block(data)
    if b"spamnb" not in block and b"bogosity" not in block:
        return None
    border = first_outside_hop(block)
    for found in re.finditer(_VERDICT.encode(), block):
        if found.start() < border:
            if found[2] == b"unsure" and found[3]:
                return "suspect"
            return "spam" if found[2] == b"spam" else "passed"
        if found[1] and found[2] == b"spam":  # spamass-milter can only put its headers last
            return "claimed"
    return None
