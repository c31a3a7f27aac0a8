"""A message's body as its reader sees it: whose words they are, and which are out of sight."""

import re
from itertools import filterfalse, starmap

from spamnb import limits, mail
from spamnb.mail.calendar import invitation_texts, unfolded
from spamnb.mail.links import Link, unwrapped
from spamnb.mail.message import Message
from spamnb.mail.mime import Part, structure

_MARKUP = re.compile(r"</[a-zA-Z]|<(?i:br)\b")
# What a calendar is charged at least, so that thousands of tiny ones aren't all read.
_LEAST_CALENDAR_BYTES = 4096
# Two patterns, since a search that starts with a fixed string is many times quicker.
_URL = re.compile(r"""://([^\s<>"']++)""")
_BARE_URL = re.compile(r"""www\.(?<!/www\.)([^\s<>"']++)""")
# An mbox puts ">" before "From " at the start of a line, which is no quote.
_QUOTED_LINES = re.compile(r"\n(>(?!>*+From ).*+(?:\n>.*+)*)")
# What mail programs put above a message that they forward or answer without marking each line.
_QUOTE_HEADING = re.compile(
    r"\n(?: ?(?:-{3,40}+|_{3,40}+) ?"
    r"(?i:original|forwarded|urspr|weitergel|mensaje|message d|message t)"
    r"|Begin forwarded message:"
    r"|\*?(?:From|Von|De) ?:.{1,200}+\n++"
    r"\*?(?:Sent|Date|Gesendet|Datum|Envoyé|Enviado el) ?:)"
)


class Body:
    """`own` is the sender's text, and `alt` what stands for the `images` while they are blocked.

    `plain` is an alternative that HTML replaces. Text files count only if there is no other text,
    and in that case so does an `invitation`.
    """

    def __init__(self, message: Message) -> None:
        self.parts, self.limits_reached = found = structure(message)
        self.charset = found.charset
        self.links: list[Link] = []
        self.images: list[str] = []
        self.alt: list[str] = []
        self.html_chars = 0
        self._own: list[str] = []
        self._quoted: list[str] = []
        self._hidden: list[str] = []
        self._aside: list[str] = []
        self._bytes_left, self._tags_left = limits.TEXT_BYTES, limits.HTML_TAGS
        self._chars_left, self._calendar_bytes_left = limits.TEXT_CHARS, limits.CALENDAR_BYTES
        self.plain = self.invitation = ""
        # What is shown at once has first call on the limits.
        for part in sorted(self.parts, key=lambda each: each.showing != "inline"):
            self._read(part)
        self.own, self.quoted = "\n".join(self._own), "\n".join(self._quoted)
        self.hidden = " ".join(self._hidden)
        if not self.own or self.own.isspace():
            self.own, self.invitation = "\n".join([self.invitation, *self._aside]), ""
        self.links += _bare_links(f"{self.own}{self.invitation}")

    def _read(self, part: Part) -> None:
        if part.is_calendar and part.showing != "enclosed":
            self._read_invitation(part)
        elif part.showing == "passed over":
            if part.media_type == "text/plain" and not self.plain:
                self.plain = part.text(limits.ALTERNATIVE_BYTES)
        elif not part.is_html and not part.media_type.startswith("text/"):
            pass
        elif min(self._bytes_left, self._chars_left, self._tags_left) <= 0:
            self.limits_reached.add("text")
        elif part.is_html:
            self._read_html(part)
        else:
            self._add(part, part.text_of(self._content(part, limits.PLAIN_TEXT_BYTES)))

    def _read_invitation(self, part: Part) -> None:
        if self._calendar_bytes_left <= 0:
            return
        texts = invitation_texts(part.text_of(unfolded(part.content(self._calendar_bytes_left))))
        self._calendar_bytes_left -= max(part.size, _LEAST_CALENDAR_BYTES)
        if pages := [text for text in texts if _MARKUP.search(text)]:
            page = mail.html.render("<p>".join(pages))
            texts = [*filterfalse(_MARKUP.search, texts), page.visible]
            self.links += starmap(unwrapped, page.links)
        self.invitation = "\n".join([self.invitation, *texts])

    def _content(self, part: Part, limit: int) -> bytes:
        limit = min(limit, self._bytes_left)
        if part.size > limit:
            self.limits_reached.add("text")
        self._bytes_left -= min(limit, part.size)
        return part.content(limit)

    def _read_html(self, part: Part) -> None:
        data, was_cut = mail.html_limits.shortened(self._content(part, limits.TEXT_BYTES))
        page = mail.html.render(source := part.text_of(data))
        self._tags_left -= page.cost
        if was_cut or page.was_cut:
            self.limits_reached.add("html")
        if page.visible.strip():
            self._add(part, page.visible)
            self._quoted.append(page.quoted)
        else:
            self._add(part, page.quoted)
        if part.showing != "enclosed":
            self._hidden.append(page.hidden)
            self.links += starmap(unwrapped, page.links)
            self.images += [address for address, _ in page.images]
            self.alt += [alt for _, alt in page.images if alt]
            self.html_chars += len(source) if page.visible or page.images else 0

    def _add(self, part: Part, text: str) -> None:
        self._chars_left -= len(text)
        if part.showing == "enclosed":
            self._quoted.append(text)
        elif part.showing == "attached" and not part.is_html:
            self._aside.append(text)
        else:
            own, quoted = _without_quotes(text)
            self._own.append(own)
            self._quoted.append(quoted)


def _bare_links(text: str) -> list[Link]:
    bare = _URL.findall(text)[: limits.LINKS] + _BARE_URL.findall(text)[: limits.LINKS]
    return [unwrapped(f"//{target}") for target in bare]


def _without_quotes(text: str) -> tuple[str, str]:
    own, quoted = "\n" + text, ""
    if heading := _QUOTE_HEADING.search(own):
        own, quoted = own[: heading.start()], own[heading.start() :]
    if "\n>" in own:
        pieces = _QUOTED_LINES.split(own)
        own, quoted = "".join(pieces[::2]), "\n".join([*pieces[1::2], quoted])
    # Quote marks around the whole text would otherwise hide all of it.
    return (text, "") if not own or own.isspace() else (own, quoted)
