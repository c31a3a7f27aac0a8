"""What a server reports of its work."""

import re

from spamnb.engine.classifier import Result
from spamnb.mail.route import header_block

_MESSAGE_ID = re.compile(rb"\nmessage-id[ \t]*+:\s*+(\S{1,200}+)")


class Tally:
    """This one counts nothing, so that a server without metrics needn't load their library."""

    def verdict(self, result: Result, seconds: float, is_rejected: bool = False) -> None: ...

    def lesson(self, label: str) -> None: ...

    def error(self) -> None: ...


def verdict_line(data: bytes, user: str | None, size: int, result: Result) -> str:
    reason = f" reason={result.reason}" if result.reason else ""
    return f"{about(data, user, size)} verdict={result.verdict} score={result.points:.1f}{reason}"


def about(data: bytes, user: str | None, size: int) -> str:
    found = _MESSAGE_ID.search(header_block(data))
    name = data[found.start(1) - 1 : found.end(1) - 1].decode("utf-8", "replace") if found else "-"
    return f"id={name} user={(user or '-')[:64]} size={size}"
