"""How much of a message is read. Senders choose the input, so every loop over mail is bounded.

Mail past a limit is never refused or altered: it is scored on what lies within.
"""

MESSAGE_BYTES = 32 << 20
HEADER_BYTES = 256 << 10
HEADER_VALUE_CHARS = 1000
ROUTE_CHARS = 8000
HOPS = 50
# Of all the parts together.
PART_HEADER_BYTES = 1 << 20
NESTING = 20
DELIMITERS = 20_000
# Each level of nesting searches its whole content for delimiters.
SEARCHED_BYTES = 4 * MESSAGE_BYTES
# Before decoding. HTML may take all of it, since inline pictures and comments fill most of that.
TEXT_BYTES = 6 << 20
PLAIN_TEXT_BYTES = 256 << 10
# After decoding, where each undecodable byte takes four characters.
TEXT_CHARS = 2 << 20
ALTERNATIVE_BYTES = 2 << 10
CALENDAR_BYTES = 64 << 10
HTML_CHARS = 512 << 10
HTML_BYTES = 2 * HTML_CHARS
HTML_TAGS = 20_000
STYLE_CHARS = 4000
CLASSES = 30
LINKS = 30
FEATURE_CHARS = 48

# How many features each source may give. Learning more of the text made no fewer mistakes.
OPENING_WORDS = 250
CLOSING_WORDS = 50
HEADER_WORDS = 30
ROUTE_WORDS = 150
LINK_WORDS = 40
HIDDEN_WORDS = 30
QUOTED_WORDS = 30
ALT_WORDS = 30
FILENAME_WORDS = 20
INVITATION_WORDS = 100
MARKS = 40
PART_FEATURES = 40
# How far into the text stretches are scored, and how long each is.
TEXT_WORDS = 900
STRETCH_WORDS = 60
