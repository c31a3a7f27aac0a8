"""`spamnb allow` and `block`."""

from typing import Any

import click

from spamnb.cli.options import open_filter, store_options, together
from spamnb.errors import SettingsError, printable

_options = together(
    click.argument("senders", nargs=-1),
    click.option("--remove", is_flag=True, help="Take them off the list."),
    store_options,
)


@click.command("allow")
@_options
def allow_command(senders: tuple[str, ...], remove: bool, **options: Any) -> None:
    """Call mail from these addresses or domains Ham, or without any, list them.

    \b
    Example:
      spamnb allow ada@example.org bank.example
    """
    _change_or_list("allow", senders, remove, options)


@click.command("block")
@_options
def block_command(senders: tuple[str, ...], remove: bool, **options: Any) -> None:
    """Call mail from these addresses or domains Spam, or without any, list them.

    \b
    Example:
      spamnb block ads@shop.example
    """
    _change_or_list("block", senders, remove, options)


def _change_or_list(
    name: str, senders: tuple[str, ...], remove: bool, options: dict[str, Any]
) -> None:
    spamnb = open_filter(options)
    if remove and not senders:
        raise SettingsError("--remove needs the addresses or domains to remove")
    listed = (spamnb.allow if name == "allow" else spamnb.block)(*senders, remove=remove)
    if not senders:
        for entry in listed:
            click.echo(printable(entry))
