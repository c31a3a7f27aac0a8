"""Where a link leads, when a scanner or a redirector has wrapped it in a link of its own."""

import re
from typing import NamedTuple

_TARGET_CHARS = 2000
_MOST_WRAPPINGS = 3
# A parameter or a piece of the path that is itself an address: as it is, percent-encoded once or
# more, or in Proofpoint's spelling.
_INNER = re.compile(
    r"[=/_?](?:(https?:/)|https?(?::|%(?:25){0,3}3a)%(?:25){0,3}2f|(https?-3a__))", re.I
)


class Link(NamedTuple):
    """The `target` of a wrapped link stops before the `destination` that it claims to lead to."""

    target: str
    text: str = ""
    destination: str = ""


def unwrapped(target: str, text: str = "") -> Link:
    target = target[:_TARGET_CHARS]
    if not (found := _inner_address(target)):
        return Link(target, text)
    wrapper = target[: found.start()].partition("?")[0]
    for _ in range(_MOST_WRAPPINGS):
        destination = _decoded(found)
        if not (found := _inner_address(destination)):
            break
    return Link(wrapper, text, destination)


def _inner_address(address: str) -> re.Match[str] | None:
    return _INNER.search(address) if address.find("http", 1) > 0 else None


def _decoded(found: re.Match[str]) -> str:
    is_plain, is_proofpoints = found.groups()
    before, inner = found.string[: found.start() + 1], found.string[found.start() + 1 :]
    if "?" in before:
        inner = inner.partition("&")[0]
    if is_plain:
        return re.sub(":/+", "://", inner.partition("__;")[0], count=1)
    if is_proofpoints:
        return unescaped(inner.replace("-", "%").replace("_", "/"))
    once = unescaped(inner.partition("/")[0])
    return once if once.partition(":")[2].startswith("//") else unescaped(once)


def unescaped(address: str) -> str:
    if "%" not in address:
        return address
    # Loaded here because few links need it.
    from urllib.parse import unquote

    return unquote(address)
