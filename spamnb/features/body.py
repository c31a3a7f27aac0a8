"""Features from a message's text, links and attachments."""

import re

from spamnb import limits
from spamnb.features.words import first_words, opening_and_closing_words, prefixed, punctuation
from spamnb.mail.message import Message
from spamnb.mail.mime import Part, leaf_parts

# Two patterns, since a search that starts with a fixed string is many times quicker.
_URL = re.compile(r"""://([^\s<>"']++)""")
_BARE_URL = re.compile(r"""www\.(?<!/www\.)([^\s<>"']++)""")


def body_features(message: Message) -> list[str]:
    found: list[str] = []
    visible, hidden, links = [], [], []
    for part in leaf_parts(message):
        if "content-type" in message.headers:
            found += _part_features(part)
        if part.media_type == "text/html":
            # Loaded here because plain mail needn't pay for compiling its patterns.
            import spamnb.mail.html as html

            page = html.render(part.text)
            visible.append(page.visible)
            hidden.append(page.hidden)
            links += page.links
        else:
            visible.append(part.text)
    text = "\n".join(visible)
    links += _URL.findall(text)[: limits.LINKS] + _BARE_URL.findall(text)[: limits.LINKS]
    del found[limits.PART_FEATURES :]
    found += opening_and_closing_words(text, limits.OPENING_WORDS, limits.CLOSING_WORDS)
    found += prefixed("link:", first_words(" ".join(dict.fromkeys(links)), limits.LINK_WORDS))
    found += prefixed("hidden:", first_words(" ".join(hidden), limits.HIDDEN_WORDS))
    if message.headers:
        found += prefixed("mark:", punctuation(text, limits.MARKS))
    return found


def _part_features(part: Part) -> list[str]:
    found = [f"part:{part.media_type}"]
    if part.charset:
        found.append("charset:" + "-".join(first_words(part.charset, 4)))
    if "." in part.filename:
        found += prefixed("file:", first_words(part.filename.rpartition(".")[2], 1))
    return found
