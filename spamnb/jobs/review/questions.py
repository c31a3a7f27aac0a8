"""Questions for a person, each with what it takes to answer."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from spamnb.batches import batched
from spamnb.engine.classifier import Explanation
from spamnb.features.groups import group_of
from spamnb.jobs.review.choosing import Candidate
from spamnb.jobs.review.finding import Found
from spamnb.mail.enclosed import original
from spamnb.mail.envelope import sender_and_subject
from spamnb.mail.message import parse
from spamnb.mail.shown import Body
from spamnb.store.history import id_of

_OPENING_CHARS = 200
_REASON_WORDS = 4
# Some are no longer anywhere, and each look for them is a visit to the server.
_AT_ONCE = 40


class Question(NamedTuple):
    """A message to ask a person about.

    It holds `why` it is asked, and the main `reason` for its score. `account` is None for local
    mail.
    """

    id: str
    sender: str
    subject: str
    opening: str
    why: str
    reason: str
    folder: str
    account: str | None
    message: bytes


def questions(
    candidates: list[Candidate],
    find: Callable[[Mapping[bytes, str | None]], dict[bytes, Found]],
    explain: Callable[[bytes], Explanation],
) -> Iterator[Question]:
    for batch in batched(candidates, _AT_ONCE):
        found = find({each.digest: each.message_id for each in batch})
        for each in batch:
            if each.digest in found:
                data, folder, account = found[each.digest]
                message = original(parse(data))
                words = Body(message).own[: 50 * _OPENING_CHARS].split()
                opening = " ".join(words)[:_OPENING_CHARS]
                told = (*sender_and_subject(message), opening, each.why, _reason(explain(data)))
                yield Question(id_of(each.digest), *told, folder, account, data)


def _reason(parts: Explanation) -> str:
    if parts.result.reason or not parts.words:
        return parts.result.reason or "none of its words is known"
    sums: dict[str, float] = defaultdict(float)
    for each in parts.words:
        sums[group_of(each.word)] += each.log_odds
    group = max(sums, key=lambda name: abs(sums[name]))
    telling = [
        each.word.rpartition(":")[2]
        for each in parts.words
        if group_of(each.word) == group and each.log_odds * sums[group] > 0
    ]
    side = "spam" if sums[group] > 0 else "good mail"
    return f"like {side} in its {group}: {', '.join(telling[:_REASON_WORDS])}"
