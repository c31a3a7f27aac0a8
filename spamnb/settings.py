"""Settings, from arguments, the environment and one optional TOML file, in that order."""

import math
import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from spamnb.errors import SettingsError, describe, refuse_unknown, with_underscores

if TYPE_CHECKING:
    from spamnb.account import Account

StrPath = str | os.PathLike[str]
SCORINGS = ("weighted", "textbook")
FEEDBACKS = ("all", "corrections")
SYSTEM_CONFIG = "/etc/spamnb.toml"
IN_MEMORY = ":memory:"
PERSONAL_SUFFIX, HISTORY_SUFFIX = ".db", "-history"
_USER_NAME_BYTES = 200

_PATH, _PATHS, _NUMBER, _WHOLE = "a path", "a list of paths", "a number", "a whole number"
_SWITCH, _SENDERS = "true or false", "a list of addresses and domains"
_FILE_KEYS = {
    "db": _PATH,
    "users": _PATH,
    "spam": _PATHS,
    "ham": _PATHS,
    "sent": _PATHS,
    "allow": _SENDERS,
    "block": _SENDERS,
    "local_domains": _SENDERS,
    "aliases": _PATHS,
    "history_days": _NUMBER,
    "digest_days": _WHOLE,
    "subfolders": _SWITCH,
    "spam_cutoff": _NUMBER,
    "ham_cutoff": _NUMBER,
    "reject_cutoff": _NUMBER,
    "scoring": "text",
    "alpha": _NUMBER,
    "prune_days": _NUMBER,
    "prune_keep": _WHOLE,
    "prune_floor": _WHOLE,
    "imap": "a list of tables",
}


class Settings(NamedTuple):
    """Every setting, checked. `db` is the shared store and `users` the folder of personal ones."""

    db: str
    users: str
    config: str | None = None
    user: str | None = None
    spam: tuple[str, ...] = ()
    ham: tuple[str, ...] = ()
    sent: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()
    block: tuple[str, ...] = ()
    history_days: float = 90
    subfolders: bool = False
    spam_cutoff: float = 0.987
    ham_cutoff: float = 0.01
    reject_cutoff: float | None = None
    scoring: str = "weighted"
    alpha: float = 1.0
    prune_days: float | None = None
    prune_keep: int | None = None
    prune_floor: int = 200
    imap: tuple["Account", ...] = ()
    local_domains: tuple[str, ...] = ()
    digest_days: int = 0
    aliases: tuple[str, ...] = ()

    @property
    def store(self) -> str:
        """The store that learning writes to."""
        if self.user is None or self.db == IN_MEMORY:
            return self.db
        return os.path.join(self.users, self.user + PERSONAL_SUFFIX)

    @property
    def history(self) -> str | None:
        """Beside the store, unless that is another account's, who mustn't see this one's mail."""
        if self.db == IN_MEMORY:
            return None
        owners = [os.stat(path).st_uid for path in (self.store, self.db) if os.path.exists(path)]
        if not owners or os.geteuid() in (0, owners[0]):
            return self.store + HISTORY_SUFFIX
        name = f"{self.user or 'shared'}{HISTORY_SUFFIX}"
        return os.path.join(_xdg("XDG_DATA_HOME", ".local/share"), "spamnb", name)


def load_settings(config: str | os.PathLike[str] | None = None, **given: Any) -> Settings:
    """Settings with `given` values first; None means not given."""
    refuse_unknown(given, Settings._fields, "setting")
    path = _find_config() if config is None else os.path.abspath(config)
    values = _read_config(path) if path else {}
    if from_environment := os.environ.get("SPAMNB_DB"):
        values["db"] = from_environment
    values.update({key: value for key, value in given.items() if value is not None})
    if "db" not in values:
        values["db"] = os.path.join(_xdg("XDG_DATA_HOME", ".local/share"), "spamnb", "spamnb.db")
    if not os.fspath(values["db"]):
        raise SettingsError("the store's path is empty")
    for key in ("spam", "ham", "sent", "aliases"):
        values[key] = tuple(as_paths(values.get(key, ())))
    for key in ("allow", "block", "local_domains"):
        values[key] = as_senders(key, values.get(key, ()))
    for entry in values["local_domains"]:
        if "@" in entry:
            raise SettingsError(f"local_domains takes domains, such as example.org, not {entry!r}")
    if "imap" in values:
        from spamnb.account import accounts

        values["imap"] = accounts(values["imap"], os.path.dirname(path or ""), _FILE_KEYS)
    if values["db"] != IN_MEMORY:
        values["db"] = os.path.abspath(os.path.expanduser(values["db"]))
    values.setdefault("users", os.path.join(os.path.dirname(values["db"]), "users"))
    values["users"] = os.path.abspath(os.path.expanduser(values["users"]))
    return checked(Settings(config=path, **values))


def as_paths(paths: StrPath | Iterable[StrPath]) -> list[str]:
    if isinstance(paths, str | os.PathLike):
        paths = [paths]
    names = [os.fspath(path) for path in paths]
    if not all(isinstance(name, str) for name in names):
        raise TypeError("a path is a str or a Path, not bytes")
    return names


def checked(settings: Settings) -> Settings:
    for key, value in settings._asdict().items():
        if _FILE_KEYS.get(key) in (_NUMBER, _WHOLE, _SWITCH) and isinstance(value, str):
            raise SettingsError(f"{key} must be {_FILE_KEYS[key]}, not {value!r}")
    if not 0 <= settings.ham_cutoff <= settings.spam_cutoff <= 1:
        raise SettingsError(
            "cut-offs must satisfy 0 <= ham cut-off <= spam cut-off <= 1, "
            f"not {settings.ham_cutoff} and {settings.spam_cutoff}"
        )
    if settings.reject_cutoff is not None and not 0.5 <= settings.reject_cutoff <= 1:
        raise SettingsError(f"reject_cutoff must be from 0.5 to 1, not {settings.reject_cutoff}")
    if settings.scoring not in SCORINGS:
        raise SettingsError(f"scoring must be {' or '.join(SCORINGS)}, not {settings.scoring!r}")
    if not 1e-100 <= settings.alpha <= 1e100:
        raise SettingsError(f"alpha must be a positive number, not {settings.alpha}")
    for key in ("prune_days", "prune_keep", "prune_floor", "history_days", "digest_days"):
        if not 0 <= (getattr(settings, key) or 0) < math.inf:
            raise SettingsError(f"{key} must be zero or more")
    if settings.user is not None and not is_user_name(settings.user):
        raise SettingsError(
            f"bad user name {settings.user[:60]!r}: it can't be empty, over {_USER_NAME_BYTES} "
            "bytes, start with a dot, or hold slashes or control characters"
        )
    return settings


def config_home() -> str:
    return _xdg("XDG_CONFIG_HOME", ".config")


def as_senders(key: str, given: object) -> tuple[str, ...]:
    """Addresses and bare domains, in lower case."""
    found = []
    for entry in given if isinstance(given, list | tuple | set | frozenset) else [given]:
        text = entry.strip().lower().rstrip(".") if isinstance(entry, str) else ""
        for whole_domain in ("*@", "@", "*.", "."):
            text = text.removeprefix(whole_domain)
        mailbox, _, domain = text.rpartition("@")
        if not domain.replace(".", "").replace("-", "").isalnum() or set(mailbox) & set(" <>,*?"):
            raise SettingsError(
                f"{key} takes addresses and domains, such as example.org, not {entry!r}"
            )
        found.append(text)
        if not domain.isascii():  # mail spells it the other way
            found.append(text.removesuffix(domain) + domain.encode("idna").decode())
    return tuple(found)


def is_user_name(name: str) -> bool:
    # Bytes that aren't UTF-8 stay as they are in the file's name, so no two people share one.
    text = "".join(each for each in name if not "\udc80" <= each <= "\udcff")
    if not text.isprintable() or "/" in name or "\\" in name or name.startswith("."):
        return False
    return 0 < len(name.encode(errors="surrogateescape")) <= _USER_NAME_BYTES


def _xdg(variable: str, default: str) -> str:
    # The XDG specification says to ignore a relative path.
    chosen = os.environ.get(variable, "")
    return chosen if os.path.isabs(chosen) else os.path.join(_home(), default)


def _home() -> str:
    if home := os.environ.get("HOME"):
        return home
    import pwd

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
    table = with_underscores(table, path)
    for key in table.keys() & {"unsure", "inboxes", "junk", "archives"}:
        raise SettingsError(f"{path}: {key} is an account's setting: move its line below [[imap]]")
    refuse_unknown(table, tuple(_FILE_KEYS), f"key in {path}:")
    return {key: _config_value(path, key, value) for key, value in table.items()}


def _config_value(path: str, key: str, value: Any) -> Any:
    kind = _FILE_KEYS[key]
    if kind in (_PATH, _PATHS):
        items = value if kind == _PATHS and isinstance(value, list) else [value]
        if all(isinstance(item, str) and item and "\0" not in item for item in items):
            # Relative to the file, since cron and mail servers start in no particular folder.
            paths = [os.path.join(os.path.dirname(path), os.path.expanduser(p)) for p in items]
            return tuple(paths) if kind == _PATHS else paths[0]
    elif kind == _SENDERS or key == "imap":
        return value
    elif type(value) in {_NUMBER: (int, float), _WHOLE: (int,), _SWITCH: (bool,)}.get(kind, (str,)):
        return value
    raise SettingsError(f"{path}: {key} must be {kind}, not {value!r}")
