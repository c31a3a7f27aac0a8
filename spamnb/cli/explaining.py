"""`spamnb explain`."""

import time
from typing import Any

import click

from spamnb.cli.options import PATH, open_filter, scoring_options, store_options
from spamnb.cli.texts import Input, text_options
from spamnb.engine.classifier import Explanation, Result
from spamnb.errors import printable
from spamnb.features.groups import GROUPS, group_of
from spamnb.jobs.history import Delivered
from spamnb.sources.folders import STDIN


@click.command("explain")
@click.argument("path", default=STDIN, type=PATH)
@click.option("--id", "entry_id", metavar="ID", help="Instead, a message that `history` lists.")
@text_options
@store_options
@scoring_options
@click.option("--top", default=15, show_default=True, type=click.IntRange(0), help="Words to list.")
@click.option("--json", "as_json", is_flag=True, help="One JSON object, with every known word.")
def explain_command(
    path: str, entry_id: str | None, top: int, as_json: bool, **options: Any
) -> None:
    """Show a message's verdict, and what its score is made of.

    \b
    Example:
      spamnb explain message.eml
    """
    given = Input(options)
    if entry_id and (path != STDIN or given.is_text):
        raise click.UsageError("give either --id or a message, not both")
    spamnb = open_filter(options)
    message = spamnb.find(entry_id) if entry_id else given.only(path)
    parts, delivered = spamnb.explain(message), spamnb.delivered(message)
    sums = dict.fromkeys(GROUPS, 0.0)
    for each in parts.words:
        sums[group_of(each.word)] += each.log_odds
    if as_json:
        click.echo(_as_json(parts, sums, delivered))
    else:
        lines = [*_verdict_lines(parts, delivered), "", *_evidence_lines(parts, sums, top)]
        click.echo("\n".join(map(printable, lines)))


def _as_json(parts: Explanation, sums: dict[str, float], delivered: Delivered | None) -> str:
    more: dict[str, object] = {"delivered": delivered.as_dict()} if delivered else {}
    if parts.shared:
        more |= {"personal": parts.personal, "shared": parts.shared._asdict()}
    return parts.result.as_json(
        words=[word._asdict() for word in parts.words],
        absent=parts.absent,
        prior=parts.prior,
        unknown_words=parts.unknown_words,
        groups=sums,
        is_stretch=parts.is_stretch,
        **more,
    )


def _verdict_lines(parts: Explanation, delivered: Delivered | None) -> list[str]:
    lines = [_told(parts.result)]
    if delivered and delivered.verdict != parts.result.verdict:
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(delivered.time))
        lines.append(f"At delivery, on {when}: {_told(delivered)}")
    if parts.shared:
        lines.append(f"By the shared store alone: {_told(parts.shared)}")
    if parts.is_stretch:
        lines.append("One stretch of the text scores higher than the whole, so that counts.")
    return lines


def _told(result: Result | Delivered) -> str:
    reason = f" ({result.reason})" if result.reason else ""
    return f"{result.verdict.title()}, probability {result.probability:.6f}{reason}"


def _evidence_lines(parts: Explanation, sums: dict[str, float], top: int) -> list[str]:
    """The lines of the table of evidence.

    The first column adds up. A group's strongest words are indented under it.
    """
    lines = ["log-odds  (above zero speaks for spam)"]
    for group, total in sorted(sums.items(), key=lambda pair: -abs(pair[1])):
        if count := sum(group_of(each.word) == group for each in parts.words):
            lines.append(f"{total:+8.4f}  {group}: {count} known {GROUPS[group]}")
        for word, spam, ham, log_odds in parts.words[:top]:
            if group_of(word) == group:
                yours = ""
                if parts.personal and word in parts.personal:
                    own_spam, own_ham = parts.personal[word]
                    yours = f"; yours: {own_spam}, {own_ham}"
                lines.append(f"{'':10}  {log_odds:+.4f} {word} (in {spam} spam, {ham} ham{yours})")
    return [
        *lines,
        f"{parts.absent:+8.4f}  words that it lacks",
        f"{parts.prior:+8.4f}  the starting point, before any word",
        f"{parts.result.log_odds:+8.4f}  total; {parts.unknown_words} words were never learnt",
    ]
