"""The kinds of word that the weighted model tells apart."""

from typing import NamedTuple

# Goes up whenever a release reads mail differently. Each learnt message records its own.
EDITION = 3


class Kind(NamedTuple):
    """Messages from before the edition that brought a kind in say nothing of its words."""

    since_edition: int = 1
    is_aside: bool = False
    is_emphasised: bool = False


TEXT = Kind()
# In the route or a quote.
ASIDE = Kind(is_aside=True)
SUBJECT = Kind(is_emphasised=True)
# Between the sender's names and links.
RELATION = Kind(since_edition=2, is_emphasised=True)
# Of an image or an attachment.
CAPTION = Kind(since_edition=3)
KINDS = (TEXT, ASIDE, SUBJECT, RELATION, CAPTION)
