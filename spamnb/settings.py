"""Settings, from arguments, the environment and one optional TOML file, in that order."""

import os
import pwd
from collections.abc import Iterable
from typing import Annotated, Any, NamedTuple

from spamnb.account import Account, account_from
from spamnb.errors import SettingsError, describe
from spamnb.fields import (
    AMOUNT,
    COUNT,
    PATH,
    SWITCH,
    Paths,
    Takes,
    checked,
    list_of,
    number,
    one_of,
)
from spamnb.fields import StrPath as StrPath

SCORINGS = ("weighted", "textbook")
FEEDBACKS = ("all", "corrections")
SYSTEM_CONFIG = "/etc/spamnb.toml"
IN_MEMORY = ":memory:"
PERSONAL_SUFFIX, HISTORY_SUFFIX = ".db", "-history"
_USER_NAME_BYTES = 200


def is_user_name(name: str) -> bool:
    # Bytes that aren't UTF-8 stay as they are in the file's name, so no two people share one.
    text = "".join(each for each in name if not "\udc80" <= each <= "\udcff")
    if not text.isprintable() or "/" in name or "\\" in name or name.startswith("."):
        return False
    return 0 < len(name.encode(errors="surrogateescape")) <= _USER_NAME_BYTES


def _user(name: Any, _: object) -> str:
    if not isinstance(name, str) or not is_user_name(name):
        raise SettingsError(
            f"bad user name {name!r:.60}: it can't be empty, over {_USER_NAME_BYTES} "
            "bytes, start with a dot, or hold slashes or control characters"
        )
    return name


def _spellings(entry: Any, _: object) -> list[str] | None:
    """An address or a bare domain in lower case, and also as mail spells it if that differs."""
    text = entry.strip().lower().rstrip(".") if isinstance(entry, str) else ""
    for whole_domain in ("*@", "@", "*.", "."):
        text = text.removeprefix(whole_domain)
    mailbox, _, domain = text.rpartition("@")
    if not domain.replace(".", "").replace("-", "").isalnum():
        return None
    if not mailbox.isprintable() or set(mailbox) & set(" <>,*?:"):
        return None
    if domain.isascii():
        return [text]
    try:
        return [text, text.removesuffix(domain) + domain.encode("idna").decode()]
    except UnicodeError:
        return None


def _senders(given: Any, folder: str | None) -> tuple[str, ...] | None:
    found = list_of("", _spellings).convert(given, folder)
    return None if found is None else tuple(each for spellings in found for each in spellings)


def _domains(given: Any, folder: str | None) -> tuple[str, ...] | None:
    found = _senders(given, folder)
    return None if found is None or "@" in "".join(found) else found


def _account(table: Any, folder: str | None) -> Account:
    if isinstance(table, Account):
        return table
    if not isinstance(table, dict):
        raise SettingsError("each account is a table that starts with [[imap]]")
    for key in (each.replace("-", "_") for each in table):
        if key in Settings._fields and key not in Account._fields:
            raise SettingsError(f"{key} is not an account's setting: move its line above [[imap]]")
    return account_from(table, folder or "")


_Senders = Annotated[tuple[str, ...], Takes("addresses and domains, such as example.org", _senders)]
_Cutoff = Annotated[float, number("a number from 0 to 1", 0, 1)]


class Settings(NamedTuple):
    """Every setting, checked. `db` is the shared store and `users` the folder of personal ones."""

    db: Annotated[str, PATH]
    users: Annotated[str, PATH]
    config: Annotated[str | None, PATH] = None
    user: Annotated[str | None, Takes("a name", _user)] = None
    spam: Paths = ()
    ham: Paths = ()
    sent: Paths = ()
    allow: _Senders = ()
    block: _Senders = ()
    history_days: Annotated[float, AMOUNT] = 90
    subfolders: Annotated[bool, SWITCH] = False
    spam_cutoff: _Cutoff = 0.987
    ham_cutoff: _Cutoff = 0.01
    reject_cutoff: Annotated[float | None, number("a number from 0.5 to 1", 0.5, 1)] = None
    scoring: Annotated[str, one_of(*SCORINGS)] = "weighted"
    alpha: Annotated[float, number("a number above zero", 1e-100, 1e100)] = 1.0
    prune_days: Annotated[float | None, AMOUNT] = None
    prune_keep: Annotated[int | None, COUNT] = None
    prune_floor: Annotated[int, COUNT] = 200
    imap: Annotated[tuple[Account, ...], list_of("a list of tables", _account)] = ()
    local_domains: Annotated[tuple[str, ...], Takes("domains, such as example.org", _domains)] = ()
    digest_days: Annotated[int, COUNT] = 0
    aliases: Paths = ()

    def changed(self, **given: Any) -> "Settings":
        """With these values, once they have been checked. None means not given."""
        values = {key: value for key, value in given.items() if value is not None}
        return self._replace(**checked(Settings, values))

    @property
    def store(self) -> str:
        """The store that learning writes to."""
        if self.user is None or self.db == IN_MEMORY:
            return self.db
        return os.path.join(self.users, self.user + PERSONAL_SUFFIX)

    @property
    def history(self) -> str | None:
        """The history's path. It isn't beside another account's store, whose owner could pry."""
        if self.db == IN_MEMORY:
            return None
        owners = [os.stat(path).st_uid for path in (self.store, self.db) if os.path.exists(path)]
        if not owners or os.geteuid() in (0, owners[0]):
            return self.store + HISTORY_SUFFIX
        name = f"{self.user or 'shared'}{HISTORY_SUFFIX}"
        return os.path.join(_data_folder(), name)


def load_settings(config: StrPath | None = None, **given: Any) -> Settings:
    """Settings with `given` values first; None means not given."""
    path = _find_config() if config is None else os.path.abspath(config)
    values = _read_config(path) if path else {}
    if from_environment := os.environ.get("SPAMNB_DB"):
        values["db"] = from_environment
    # An unknown name is an error even if its value is None.
    unset = {key for key in Settings._fields if given.get(key) is None}
    values |= checked(Settings, {key: value for key, value in given.items() if key not in unset})
    if "db" not in values:
        values["db"] = os.path.join(_data_folder(), "spamnb.db")
    if values["db"] != IN_MEMORY:
        values["db"] = os.path.abspath(os.path.expanduser(values["db"]))
    values.setdefault("users", os.path.join(os.path.dirname(values["db"]), "users"))
    values["users"] = os.path.abspath(os.path.expanduser(values["users"]))
    settings = Settings(config=path, **values)
    if settings.ham_cutoff > settings.spam_cutoff:
        raise SettingsError(
            "cut-offs must satisfy 0 <= ham cut-off <= spam cut-off <= 1, "
            f"not {settings.ham_cutoff} and {settings.spam_cutoff}"
        )
    return settings


def as_paths(paths: StrPath | Iterable[StrPath]) -> list[str]:
    if isinstance(paths, str | os.PathLike):
        paths = [paths]
    names = [os.fspath(path) for path in paths]
    if not all(isinstance(name, str) for name in names):
        raise TypeError("a path is a str or a Path, not bytes")
    return names


def config_home() -> str:
    return _xdg("XDG_CONFIG_HOME", ".config")


def _data_folder() -> str:
    return os.path.join(_xdg("XDG_DATA_HOME", ".local/share"), "spamnb")


def _xdg(variable: str, default: str) -> str:
    # The XDG specification says to ignore a relative path.
    chosen = os.environ.get(variable, "")
    return chosen if os.path.isabs(chosen) else os.path.join(_home(), default)


def _home() -> str:
    if home := os.environ.get("HOME"):
        return home
    try:
        return pwd.getpwuid(os.geteuid()).pw_dir
    except KeyError:
        raise SettingsError("this user has no home folder: give the store with --db") from None


def _find_config() -> str | None:
    try:
        folder = config_home()
        personal = [
            os.path.join(folder, "spamnb", "config.toml"),
            os.path.join(folder, "spamnb.toml"),
        ]
    except SettingsError:
        personal = []
    return next(filter(os.path.exists, [*personal, SYSTEM_CONFIG]), None)


def _read_config(path: str) -> dict[str, Any]:
    import tomllib

    try:
        with open(path, encoding="utf-8-sig") as file:
            table = tomllib.loads(file.read())
    except OSError as error:
        raise SettingsError(describe(error)) from error
    except UnicodeDecodeError as error:
        raise SettingsError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    except tomllib.TOMLDecodeError as error:
        raise SettingsError(f"{path}: {error}") from error
    for key in table:
        if key in ("unsure", "inboxes", "junk", "archives"):
            raise SettingsError(
                f"{path}: {key} is an account's setting: move its line below [[imap]]"
            )
        if key in ("user", "config"):
            raise SettingsError(f"{path}: {key} can be given only as an option, --{key}")
    return checked(Settings, table, path, os.path.dirname(path))
