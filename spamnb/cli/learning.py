"""`spamnb train`, `retrain`, `moved` and `forget`."""

import os
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from spamnb.cli.options import PATH, folder_options, open_filter, store_options, warn_of
from spamnb.cli.process import EXIT_ERROR
from spamnb.cli.texts import Input, label_options, text_and_table_options, text_options
from spamnb.engine.inputs import digest_of
from spamnb.errors import MailboxError, printable
from spamnb.filter import Filter
from spamnb.jobs.summary import Summary
from spamnb.jobs.train import HAND_PATHS, Progress
from spamnb.sources.folders import STDIN, SUBFOLDER
from spamnb.sources.pipeline import only_message

_NAMED_PER_REASON = 10
_BY_ID = "(by id)"
_sent_option = click.option(
    "--sent", type=PATH, multiple=True, help="Mail that you wrote: its recipients are trusted."
)
_attached_option = click.option(
    "--attached", is_flag=True, help="Take the messages that these forward as attachments."
)


class _Train(click.Command):
    """The `train` command, whose --spam and --ham take no path beside --id."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if any(each.partition("=")[0] == "--id" for each in args):
            args = [f"{each}={_BY_ID}" if each in ("--spam", "--ham") else each for each in args]
        return super().parse_args(ctx, args)


@click.command("train", cls=_Train)
@click.argument("more", nargs=-1, type=PATH, metavar="")
@folder_options
@_sent_option
@store_options
@_attached_option
@text_and_table_options
@label_options
@click.option("--id", "ids", multiple=True, metavar="ID", help="A message that `history` lists.")
@click.option("--force", is_flag=True, help="Let folders overrule corrections and forget.")
@click.option("-q", "--quiet", is_flag=True, help="No summary.")
def train_command(
    more: tuple[str, ...],
    spam: tuple[str, ...],
    ham: tuple[str, ...],
    sent: tuple[str, ...],
    attached: bool,
    ids: tuple[str, ...],
    force: bool,
    quiet: bool,
    **options: Any,
) -> int:
    """Learn from mailboxes, folders, files, or stdin (-).

    \b
    Examples:
      spamnb train --spam ~/Maildir/.Junk --ham ~/Maildir
      spamnb train --spam - < missed.eml
      spamnb train --ham --id 5f1c09ab3e
    """
    if ids and (more or sent or attached or len(spam + ham) != 1):
        raise click.UsageError("--id goes with either --spam or --ham, and with no paths")
    if more and bool(spam) == bool(ham):
        raise click.UsageError(f"is {more[0]!r} spam or ham? Put --spam or --ham before each path.")
    # A shell's wildcard leaves several paths after one option.
    if spam:
        spam += more
    else:
        ham += more
    given = Input(options, spam or ham or sent)
    spamnb = open_filter(options)
    if (given.tables or given.is_text) and (sent or attached):
        raise click.UsageError("--sent and --attached are for mail, not for texts")
    if ids:
        summary = Summary()
        for message in [spamnb.find(each) for each in ids]:
            summary.record(bool(spam), spamnb.learn(message, "spam" if spam else "ham"))
    elif given.tables:
        summary = spamnb.train_table(*given.tables, force=force)
    elif given.is_text:
        summary = _learn_texts(spamnb, given, spam, ham, force)
    else:
        with progress_bar(not quiet and STDIN not in spam + ham) as progress:
            summary = spamnb.train(spam, ham, progress, sent=sent, attached=attached, force=force)
    for error in summary.errors:
        warn_of(error)
    if not quiet:
        show_summary(summary)
    has_read_any = summary.new or summary.known or summary.relabelled
    return EXIT_ERROR if summary.errors and not has_read_any else 0


@click.command("retrain")
@folder_options
@_sent_option
@store_options
@click.option("--all", "everything", is_flag=True, help="Don't wait for mail to be read or to age.")
@click.option("--rebuild", is_flag=True, help="Read everything again with the current tokenizer.")
@click.option("-v", "--verbose", is_flag=True, help="Print a summary.")
def retrain_command(
    spam: tuple[str, ...],
    ham: tuple[str, ...],
    sent: tuple[str, ...],
    everything: bool,
    rebuild: bool,
    verbose: bool,
    **options: Any,
) -> None:
    """Follow folders that you keep sorting. Made for cron.

    Without --spam and --ham, the folders are those in the configuration file.

    \b
    Example:
      spamnb retrain --spam ~/Maildir/.Junk --ham ~/Maildir
    """
    summary = open_filter(options).retrain(
        spam, ham, sent=sent, everything=everything, rebuild=rebuild
    )
    if verbose and summary:
        show_summary(summary)
    elif verbose:
        click.echo("Another retrain is running.")
    if summary and summary.errors:
        first, *others = summary.errors
        more = f" (and {len(others)} more)" if others else ""
        raise MailboxError(f"{first.source}: {first.reason}{more}; all other mail was read")


@click.command("moved")
@click.option("--to", required=True, metavar="FOLDER", help="The name of the folder it is in now.")
@click.option("--from", "source", metavar="FOLDER", help="The one that it left, if that is known.")
@store_options
def moved_command(to: str, source: str | None, **options: Any) -> None:
    """Learn from a person's move of the message on stdin. Made for mail servers' hooks.

    \b
    Example:
      spamnb moved --from Junk --to INBOX < message.eml
    """
    open_filter(options).moved(only_message(STDIN).data, to, source)


@click.command("forget")
@click.argument("paths", nargs=-1, type=PATH)
@store_options
@_attached_option
@text_options
def forget_command(paths: tuple[str, ...], attached: bool, **options: Any) -> int:
    """Take the messages in PATHS, or on stdin, out of the store.

    \b
    Example:
      spamnb forget message.eml
    """
    given, summary = Input(options), Summary()
    spamnb = open_filter(options)
    if given.is_text:
        known = [spamnb.forget(text) for _, text in given.texts(paths or [STDIN])]
        summary.forgotten, summary.unknown = known.count(True), known.count(False)
    else:
        summary = spamnb.forget_paths(paths or STDIN, attached=attached)
    for error in summary.errors:
        warn_of(error)
    click.echo(f"{summary.forgotten} forgotten, {summary.unknown} not known")
    return EXIT_ERROR if summary.errors else 0


def _learn_texts(
    spamnb: Filter, given: Input, spam: tuple[str, ...], ham: tuple[str, ...], force: bool
) -> Summary:
    """Learn plain texts. As with mail, a few that are named one by one are corrections."""
    if not (paths := spam + ham):
        raise click.UsageError("--text needs --spam or --ham")
    texts = (
        (path, text, label)
        for label, named in (("ham", ham), ("spam", spam))
        for path, text in given.texts(named)
    )
    if len(paths) > HAND_PATHS or any(map(os.path.isdir, paths)):
        return spamnb.learn_texts(((text, label) for _, text, label in texts), force=force)
    summary = Summary()
    first_labels: dict[bytes, str] = {}
    for path, text, label in list(texts):  # nothing is learnt unless all can be read
        if first_labels.setdefault(digest_of(text), label) == label:
            summary.record(label == "spam", spamnb.learn(text, label))
        else:
            summary.conflicts.append(path)
    return summary


def show_summary(summary: Summary) -> None:
    lines = [f"{label:4} {path}" for label, path in summary.folders]
    lines += [f"under both labels, so taken as ham: {source}" for source in summary.conflicts]
    by_reason = defaultdict(list)
    for skipped in summary.skipped:
        by_reason[skipped.reason].append(skipped.source)
    for reason, sources in by_reason.items():
        named = sources if reason == SUBFOLDER else sources[:_NAMED_PER_REASON]
        lines += [f"skipped, {reason}: {source}" for source in named]
        if more := len(sources) - len(named):
            lines.append(f"skipped, {reason}: {more} more")
    lines += [*summary.class_lines(), *summary.glossary(), summary.headline()]
    click.echo("\n".join(map(printable, lines)))


@contextmanager
def progress_bar(wanted: bool) -> Iterator[Progress | None]:
    if not wanted or not (sys.stderr and sys.stderr.isatty()):
        yield None
        return
    with click.progressbar(length=100, label="Learning", file=sys.stderr) as bar:

        def show(done: int, total: int) -> None:
            if step := 100 * done // max(total, 1) - bar.pos:
                bar.update(step)

        yield show
        show(1, 1)
