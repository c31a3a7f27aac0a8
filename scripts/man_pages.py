"""Write the manual pages in man/, from the commands' help and docs/configuration.md."""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path

import click

from spamnb import __version__
from spamnb.cli.bogofilter import bogofilter
from spamnb.cli.main import cli

_ROOT = Path(__file__).parent.parent
_SUMMARIES = {
    "spamnb.1": "filter spam with Bernoulli Naive Bayes",
    "spamnb-bogofilter.1": "spamnb with bogofilter's command line",
    "spamnb.toml.5": "spamnb's settings",
}
_SHARED_OPTIONS = "All but `--version` may also come after the command."
_EXIT_STATUS = """\
Every error exits 3, with its cause on stderr. For one message, `classify` exits 0 for spam, 1 for
ham and 2 for unsure. `filter` exits 0 whatever the verdict, and 75 if the message can't be read or
written."""


def pages() -> dict[str, str]:
    """Each page's file name and roff source."""
    bodies = (_main_page(), _bogofilter_page(), _settings_page())
    return {name: _page(name, body) for name, body in zip(_SUMMARIES, bodies, strict=True)}


def _page(file: str, body: Iterator[str]) -> str:
    name, _, section = file.rpartition(".")
    others = [each.rpartition(".") for each in _SUMMARIES if each != file]
    lines = [
        '.\\" Written by scripts/man_pages.py.',
        f'.TH {name.upper()} {section} "" "spamnb {__version__}"',
        ".ad l\n.nh\n.SH NAME",
        f"{_text(name)} \\- {_text(_SUMMARIES[file])}",
        *body,
        ".SH SEE ALSO",
        ", ".join(_text(f"`{other}`({number})") for other, _, number in others),
    ]
    return "\n".join(lines) + "\n"


def _main_page() -> Iterator[str]:
    top = click.Context(cli, info_name="spamnb")
    yield from (".SH SYNOPSIS", _usage(top), ".SH DESCRIPTION", *_help(cli))
    yield from (".SH OPTIONS", _text(_SHARED_OPTIONS), *_options(top))
    yield ".SH COMMANDS"
    for name in cli.list_commands(top):
        command = cli.get_command(top, name)
        assert command
        context = click.Context(command, top, name)
        yield from (f".SS {name}", _usage(context), *_help(command), *_options(context))
    yield from (".SH EXIT STATUS", _text(_EXIT_STATUS))


def _bogofilter_page() -> Iterator[str]:
    context = click.Context(bogofilter, info_name="spamnb-bogofilter")
    yield from (".SH SYNOPSIS", _usage(context), ".SH DESCRIPTION", *_help(bogofilter))
    yield from (".SH OPTIONS", *_options(context))


def _settings_page() -> Iterator[str]:
    """The Markdown there has only headings, paragraphs, examples and tables."""
    for block in re.findall(
        r"(?s)```.*?```|\S.*?(?=\n\n|\n?\Z)", (_ROOT / "docs/configuration.md").read_text()
    ):
        if block.startswith("#"):
            yield f".SH {block.lstrip('# ').upper()}"
        elif block.startswith("```"):
            yield from _example(block.splitlines()[1:-1])
        elif block.startswith("|"):
            heading, _, *rows = (line.strip("| ").split(" | ") for line in block.splitlines())
            for term, *cells in rows:
                named = (f"{name}: {cell}" for name, cell in zip(heading[1:], cells, strict=True))
                yield from (".TP", _text(term), "\n.br\n".join(map(_text, named)))
        else:
            yield from (".PP", _text(block))


def _usage(context: click.Context) -> str:
    command = f"spamnb {context.info_name}" if context.parent else context.info_name
    return _text(f"`{command}` {' '.join(context.command.collect_usage_pieces(context))}")


def _help(command: click.Command) -> Iterator[str]:
    for paragraph in inspect.cleandoc(command.help or "").split("\n\n"):
        if paragraph.startswith("\b"):
            yield from _example([line.strip() for line in paragraph.splitlines()[2:]])
        else:
            yield from (".PP", _text(paragraph))


def _options(context: click.Context) -> Iterator[str]:
    shared = [each.name for each in cli.params] if context.parent else []
    for option in context.command.params:
        if option.name not in shared and (record := option.get_help_record(context)):
            yield from (".TP", _text(f"`{record[0]}`"), _text(record[1]))


def _example(lines: list[str]) -> Iterator[str]:
    yield from (".IP", ".EX", *map(_text, lines), ".EE")


def _text(markdown: str) -> str:
    text = re.sub(r"\[([^][]*)\]\([^)]*\)", r"\1", markdown).replace("\\", r"\e")
    text = text.replace("-", r"\-").replace("~", r"\(ti")
    return re.sub(r"(?m)^(?=[.'])", r"\\&", re.sub(r"`([^`]*)`", r"\\fB\1\\fR", text))


@click.command()
def main() -> None:
    """Run this after a change to an option, a help text or a setting."""
    for name, source in pages().items():
        (_ROOT / "man" / name).write_text(source)


if __name__ == "__main__":
    main()
