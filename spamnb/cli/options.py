"""Options that several commands share."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

from spamnb import log
from spamnb.errors import SettingsError
from spamnb.settings import SCORINGS, Settings

if TYPE_CHECKING:
    from spamnb.filter import Filter
    from spamnb.sources.folders import Skipped

Command = TypeVar("Command", bound=Callable[..., Any])
# Paths are checked where they are opened: `filter` must run even when its store is unreadable.
PATH = click.Path(readable=False, allow_dash=True)
_DEFAULTS = Settings._field_defaults


def together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def apply(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


store_options = together(
    click.option(
        "--db", type=PATH, help="The store. [default: $SPAMNB_DB, else in the XDG data folder]"
    ),
    click.option("--user", metavar="NAME", help="Use this person's store."),
    click.option("--config", type=PATH, help="A TOML file of settings."),
)
scoring_options = together(
    click.option(
        "--spam-cutoff",
        type=float,
        help=f"Spam from this probability up. [default: {_DEFAULTS['spam_cutoff']}]",
    ),
    click.option(
        "--ham-cutoff",
        type=float,
        help=f"Ham up to this probability. [default: {_DEFAULTS['ham_cutoff']}]",
    ),
    click.option(
        "--scoring",
        type=click.Choice(SCORINGS),
        help=f"The model. [default: {_DEFAULTS['scoring']}]",
    ),
    click.option("--alpha", type=float, help="Smoothing for textbook scoring. [default: 1]"),
)
folder_options = together(
    click.option(
        "--spam", type=PATH, multiple=True, help="Spam: a mailbox, folder or file. Repeatable."
    ),
    click.option("--ham", type=PATH, multiple=True, help="Good mail, likewise."),
    click.option(
        "--subfolders",
        is_flag=True,
        default=None,
        help="Take Maildirs' subfolders too, apart from junk, trash and drafts.",
    ),
)


def refuse_repeats(command: click.Command, context: click.Context, arguments: list[str]) -> None:
    """Refuse a repeat of an option that takes one value: click would silently keep the last."""
    single = [
        each
        for each in command.params
        if isinstance(each, click.Option) and not (each.multiple or each.is_flag or each.count)
    ]
    collecting = [click.Option([*each.opts, str(each.name)], multiple=True) for each in single]
    others = [each for each in command.params if each not in single]
    parser = click.Command(None, params=collecting + others).make_parser(context)
    parser.ignore_unknown_options = True
    parser.allow_interspersed_args = command.allow_interspersed_args
    try:
        values = parser.parse_args(list(arguments))[0]
    except click.UsageError:  # the command's own parser has the last word on that
        return
    for option in single:
        if len(set(values.get(str(option.name), ()))) > 1:
            raise click.UsageError(f"{option.opts[-1]} can take only one value")


def open_filter(options: dict[str, Any]) -> Filter:
    """The filter for the chosen options. It closes at the end."""
    from spamnb.filter import Filter

    return click.get_current_context().with_resource(Filter(**chosen_options(options)))


def chosen_options(options: dict[str, Any]) -> dict[str, Any]:
    """A command's own options, with those that stood before its name."""
    before = click.get_current_context().obj
    given = {key: value for key, value in options.items() if value is not None}
    for key in given.keys() & before.keys():
        if before[key] not in (None, given[key]):
            raise SettingsError(f"--{key} can take only one value")
    return {**before, **given}


def warn_of(skipped: Skipped) -> None:
    log.to_stderr(f"spamnb: {skipped.source}: {skipped.reason}")
