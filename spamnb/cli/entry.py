"""Where `spamnb` starts.

Loading click takes a quarter of a delivery's time. So a plain `spamnb filter`, which is what mail
servers run for each message, goes without it. Any other command line is click's to parse.
"""

import sys
from typing import NoReturn

from spamnb.cli.process import finish, tune_process

_STORE_OPTIONS = {"--db": "db", "--user": "user", "--config": "config"}


def main() -> NoReturn:
    tune_process()
    if (options := plain_filter_options(sys.argv[1:])) is None:
        from spamnb.cli.main import main as parse_and_run

        parse_and_run()
    from spamnb.cli.passing import pass_through

    pass_through(lambda: options, spam_headers=False)
    finish(0)


def plain_filter_options(arguments: list[str]) -> dict[str, str] | None:
    """The options, if the arguments are `filter` and store options that each have a value."""
    options: dict[str, str] = {}
    commands = []
    words = iter(arguments)
    for word in words:
        if (key := _STORE_OPTIONS.get(word)) is None:
            commands.append(word)
            continue
        value = next(words, "-")
        if key in options or value.startswith("-"):
            return None
        options[key] = value
    return options if commands == ["filter"] else None
