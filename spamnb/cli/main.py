"""The `spamnb` command: finds the subcommand, and turns every failure into one line and exit 3."""

import os
import sys
from importlib import import_module
from itertools import pairwise
from typing import Any, NoReturn

import click

from spamnb import __version__
from spamnb.cli.options import refuse_repeats, store_options
from spamnb.cli.process import (
    EXIT_ERROR,
    explained,
    fail,
    fail_if_a_library_exits,
    finish,
    tune_process,
)
from spamnb.errors import SettingsError

_MODULES = {
    "setup": "setup",
    "review": "review",
    "allow": "senders",
    "block": "senders",
    "train": "learning",
    "retrain": "learning",
    "imap": "imap",
    "moved": "learning",
    "forget": "learning",
    "filter": "delivering",
    "classify": "scoring",
    "explain": "explaining",
    "tokens": "scoring",
    "history": "reviewing",
    "status": "reviewing",
    "serve": "serving",
    "evaluate": "evaluating",
    "stats": "upkeep",
    "check": "upkeep",
    "backup": "upkeep",
    "restore": "upkeep",
    "export": "upkeep",
    "import": "upkeep",
    "prune": "upkeep",
    "recipe": "recipe",
}


class _LazyGroup(click.Group):
    """Loads only the command asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        module = import_module(f"spamnb.cli.{_MODULES[cmd_name]}")
        command: click.Command = getattr(module, f"{cmd_name}_command")
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not ctx.resilient_parsing:
            refuse_repeats(self, ctx, args)
        return super().parse_args(ctx, args)

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        name, command, rest = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            refuse_repeats(command, ctx, rest)
        return name, command, rest

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # click would exit 1, which means ham
            os._exit(EXIT_ERROR)


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@store_options
@click.version_option(__version__, prog_name="spamnb")
@click.pass_context
def cli(context: click.Context, /, **options: str | None) -> None:
    """A spam filter that learns from your mail folders.

    Start with `spamnb setup`. Or train it on a few hundred messages of each kind, and pipe mail
    through it. `spamnb recipe` has set-ups for common mail programs.

    \b
    Example:
      spamnb train --spam ~/Maildir/.Junk --ham ~/Maildir
      spamnb filter < message.eml
    """
    context.obj = options
    if _MODULES[context.invoked_subcommand or ""] not in ("delivering", "scoring", "explaining"):
        fail_if_a_library_exits()


def main() -> NoReturn:
    tune_process()
    try:
        finish(cli.main(prog_name="spamnb", standalone_mode=False) or 0)
    except click.ClickException as error:
        if _command_name() == "filter":
            from spamnb.cli.passing import deliver_unscored

            deliver_unscored(SettingsError(error.format_message()), "--spam-headers" in sys.argv)
        error.show()
        sys.exit(EXIT_ERROR)
    except click.Abort:
        fail("spamnb", "interrupted")
    except (Exception, KeyboardInterrupt) as error:
        fail("spamnb", explained(error))


def _command_name() -> str | None:
    """The command on a line that click couldn't parse."""
    for before, word in pairwise(sys.argv):
        if word in _MODULES and before not in ("--db", "--user", "--config"):
            return word
    # An unset shell variable can leave `--db filter`, and the mail must still come out.
    return "filter" if "filter" in sys.argv else None
