"""What a server reports of its work."""

from spamnb.engine.classifier import Result
from spamnb.engine.inputs import Parsed

_MESSAGE_ID_CHARS = 200


class Tally:
    """A tally that counts nothing, so that a server without metrics needn't load their library."""

    def verdict(self, result: Result, seconds: float, is_rejected: bool = False) -> None: ...

    def lesson(self, label: str) -> None: ...

    def error(self) -> None: ...


def verdict_line(mail: Parsed, user: str | None, size: int, result: Result) -> str:
    reason = f" reason={result.reason}" if result.reason else ""
    return f"{about(mail, user, size)} verdict={result.verdict} score={result.points:.1f}{reason}"


def about(mail: Parsed, user: str | None, size: int) -> str:
    words = mail.message.headers.get("message-id", "").split(maxsplit=1)
    name = words[0][:_MESSAGE_ID_CHARS] if words else "-"
    return f"id={name} user={(user or '-')[:64]} size={size}"
