"""Checking settings. Each field's annotation says what it takes, and one function checks them."""

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, NamedTuple

from spamnb.errors import SettingsError

StrPath = str | os.PathLike[str]


class Takes(NamedTuple):
    """What a setting takes.

    `convert` gets a value and the folder of the file that gave it, if any. It returns None for a
    value that is not as `described`.
    """

    described: str
    convert: Callable[[Any, str | None], Any]


def checked(
    fields: Any, given: Mapping[str, Any], where: str = "", folder: str | None = None
) -> dict[str, Any]:
    """The values for a named tuple's fields. Keys may be written with hyphens too."""
    values: dict[str, Any] = {}
    prefix = f"{where}: " if where else ""
    for written, value in given.items():
        if (key := written.replace("-", "_")) in values:
            raise SettingsError(f"{prefix}{key} is given twice")
        if key not in fields._fields:
            raise SettingsError(f"{prefix}unknown setting {key!r}{_hint(key, fields._fields)}")
        (takes,) = fields.__annotations__[key].__metadata__
        if (converted := takes.convert(value, folder)) is None:
            # People write passwords into commands.
            shown = "" if key.endswith("_command") else f", not {_at_fault(takes, value)!r:.200}"
            raise SettingsError(f"{prefix}{key} must be {takes.described}{shown}")
        values[key] = converted
    return values


def number(described: str, least: float, most: float = 1e300, is_whole: bool = False) -> Takes:
    def convert(value: Any, _: object) -> Any:
        is_number = hasattr(value, "__index__" if is_whole else "__float__")
        return value if is_number and type(value) is not bool and least <= value <= most else None

    return Takes(described, convert)


def one_of(*choices: str) -> Takes:
    return Takes(" or ".join(choices), lambda value, _: value if value in choices else None)


def list_of(described: str, convert_each: Callable[[Any, str | None], Any]) -> Takes:
    """A single value stands for a list of one."""

    def convert(given: Any, folder: str | None) -> tuple[Any, ...] | None:
        is_one = isinstance(given, str | bytes | dict) or hasattr(given, "_fields")
        is_list = isinstance(given, Iterable) and not is_one
        found = tuple(convert_each(each, folder) for each in (given if is_list else [given]))
        return None if None in found else found

    return Takes(described, convert)


def _text(value: Any, _: object = None) -> str | None:
    return value if isinstance(value, str) and value and "\0" not in value else None


def _path(value: Any, folder: str | None) -> str | None:
    """A file's paths are relative to it: cron and mail servers start in no particular folder."""
    path = _text(os.fspath(value) if isinstance(value, os.PathLike) else value)
    return os.path.join(folder, os.path.expanduser(path)) if path and folder is not None else path


def _at_fault(takes: Takes, value: Any) -> Any:
    """The value to show in an error. For a list, that is its first bad entry."""
    entries = value if isinstance(value, list | tuple) else ()
    return next((each for each in entries if takes.convert(each, None) is None), value)


def _hint(key: str, known: Iterable[str]) -> str:
    from difflib import get_close_matches

    close = get_close_matches(key, known, n=1)
    return f" (did you mean {close[0]!r}?)" if close else ""


TEXT, PATH = Takes("text", _text), Takes("a path", _path)
NAMES = list_of("a list of names", _text)
SWITCH = Takes("true or false", lambda value, _: value if type(value) is bool else None)
AMOUNT = number("a number, zero or more", 0)
COUNT = number("a whole number, zero or more", 0, is_whole=True)
Paths = Annotated[tuple[str, ...], list_of("a list of paths", _path)]
Names = Annotated[tuple[str, ...], NAMES]
