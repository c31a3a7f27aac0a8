"""`spamnb filter`."""

from typing import Any

import click

from spamnb.cli.options import chosen_options, scoring_options, store_options
from spamnb.cli.passing import pass_through


@click.command("filter")
@store_options
@scoring_options
@click.option("--spam-headers", is_flag=True, help="Add SpamAssassin's X-Spam-* headers too.")
def filter_command(spam_headers: bool, **options: Any) -> None:
    """Copy a message from stdin to stdout, adding X-Spamnb.

    Exits 0 whatever the verdict, and 75 if the message can't be read or written.

    \b
    Example:
      spamnb filter < message.eml > marked.eml
    """
    pass_through(lambda: chosen_options(options), spam_headers)
