"""Where a link leads, when a scanner or a redirector has wrapped it in a link of its own."""

import re
from typing import NamedTuple

_TARGET_CHARS = 2000
_MOST_WRAPPINGS = 3
# A parameter or a piece of the path that is itself an address: as it is, percent-encoded once or
# more, or in Proofpoint's spelling.
_INNER = re.compile(
    r"[=/_?](?:(https?://)|https?(?::|%(?:25){0,3}3a)%(?:25){0,3}2f|(https?-3a__))", re.I
)


class Link(NamedTuple):
    """`target` is where it ends up, and `wrapper` the host that it is sent through, if any."""

    target: str
    text: str = ""
    wrapper: str = ""


def unwrapped(target: str, text: str = "") -> Link:
    target = outer = target[:_TARGET_CHARS]
    for _ in range(_MOST_WRAPPINGS):
        if target.find("http", 1) < 0 or not (found := _INNER.search(target)):
            break
        inner = target[found.start() + 1 :]
        is_in_query = "?" in target[: found.start() + 1]
        inner = inner.partition("&")[0] if is_in_query else inner
        if found[1]:
            target = inner.partition("__;")[0]
        elif found[2]:
            target = unescaped(inner.replace("-", "%").replace("_", "/"))
        else:
            target = unescaped(inner.partition("/")[0])
            target = target if "://" in target[:8] else unescaped(target)
    if target is outer:
        return Link(target, text)
    return Link(target, text, outer.partition("//")[2].partition("/")[0].partition("?")[0])


def unescaped(address: str) -> str:
    if "%" not in address:
        return address
    # Loaded here because few links need it.
    from urllib.parse import unquote

    return unquote(address)
