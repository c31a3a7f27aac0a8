"""How much of a message is read. Senders choose the input, so every loop over mail is bounded.

Mail past a limit is never refused or altered: it is scored on what lies within.
"""

MESSAGE_BYTES = 32 << 20
HEADER_BYTES = 256 << 10
HEADERS = 1000
HEADER_VALUE_CHARS = 1000
NESTING = 20
PARTS = 500
PART_HEADER_BYTES = 8 << 10
PART_TEXT_BYTES = 256 << 10
TEXT_BYTES = 512 << 10
FEATURE_CHARS = 48
ROUTE_CHARS = 8000
LINKS = 30

# How many features each source may give. Reading more of the text made no fewer mistakes.
OPENING_WORDS = 250
CLOSING_WORDS = 50
HEADER_WORDS = 30
ROUTE_WORDS = 150
LINK_WORDS = 40
HIDDEN_WORDS = 30
MARKS = 40
PART_FEATURES = 40
