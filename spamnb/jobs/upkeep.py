"""Looking after the shared store and the personal ones together."""

import os
import re
from collections.abc import Callable
from contextlib import closing

from spamnb.errors import DamagedStoreError, StoreError, describe
from spamnb.jobs.transfer import can_export
from spamnb.private import make_folders
from spamnb.settings import PERSONAL_SUFFIX, Settings
from spamnb.store import copying
from spamnb.store.store import ScratchStore, Store

# The personal stores' backups lie in a folder beside the shared one's.
_PERSONAL_BACKUPS = ".users"
_SIDE_FILE = r"(?:-history)?(?:-wal|-shm|-journal|-lock|-retrain|-spare)?$"


def each_store(store: Store, settings: Settings, job: Callable[[Store], object]) -> list[str]:
    """Run the job on this store and, unless it is a person's, on theirs. Returns the failures."""
    personal = _personal_paths(store, settings, settings.users)
    if not personal:
        store.require()
    try:
        is_there = store.exists()
    except StoreError:  # a damaged store is for the job to report
        is_there = True
    failures = _attempt(job, store) if is_there else []
    return failures + _on_each(personal, job, store)


def backup(store: Store, settings: Settings, path: str) -> None:
    path = _own_backup(settings, path)
    if _is_in_use(store, settings, path):
        raise StoreError(f"{path}: is where a store in use lies; back up to another path")

    def copy(each: Store) -> None:
        target = path
        if each is not store:
            target = os.path.join(_personal_backups(path), os.path.basename(each.path))
        if (each is not store or settings.user is not None) and each.exists():
            make_folders(os.path.dirname(target))
        copying.backup(each, target)

    raise_any(each_store(store, settings, copy))


def restore(store: Store, settings: Settings, path: str) -> None:
    path = _own_backup(settings, path)
    if os.path.realpath(path) == store.path:
        raise StoreError(f"{path}: is the store itself; name a backup")
    if settings.user is not None and not os.path.exists(path):
        raise StoreError(f"{path}: there is no backup of this person's store")
    personal = _personal_paths(store, settings, _personal_backups(path))

    def put_back(source: Store, target: Store) -> None:
        with closing(source), closing(target):
            is_new = not os.path.exists(target.path)
            copying.restore(target, source)
            if is_new and os.geteuid() == 0:
                _hand_over(target, settings)

    def put_back_personal(source: Store) -> None:
        put_back(source, Store(os.path.join(settings.users, os.path.basename(source.path))))

    failures: list[str] = []
    if os.path.exists(path) or not personal:
        failures += _attempt(lambda source: put_back(source, store), Store(path))
    raise_any(failures + _on_each(personal, put_back_personal))


def _own_backup(settings: Settings, path: str) -> str:
    """The file that stands for this store. A person's is never the shared one's, or another's."""
    folder, name = os.path.split(os.path.realpath(path))
    is_personal = folder.endswith(_PERSONAL_BACKUPS) and name.endswith(PERSONAL_SUFFIX)
    own_name = None if settings.user is None else settings.user + PERSONAL_SUFFIX
    if is_personal and name != own_name:
        owner = name.removesuffix(PERSONAL_SUFFIX)
        raise StoreError(f"{path}: is the place of one person's backup; give --user {owner}")
    if own_name and not is_personal:
        return os.path.join(_personal_backups(path), own_name)
    if not own_name and _is_one_of_its_people(settings, path):
        owner = os.path.basename(settings.db).removesuffix(PERSONAL_SUFFIX)
        raise StoreError(
            f"{path}: is a whole site's backup, and {settings.db} is one person's store; "
            f"give --user {owner} with the shared store"
        )
    return os.path.abspath(path)


def _is_one_of_its_people(settings: Settings, path: str) -> bool:
    """Whether the backup is a site's, and what is given as the shared store is a person's."""
    folder, name = os.path.split(os.path.realpath(settings.db))
    if folder == os.path.realpath(settings.users):  # the shared store may lie there too
        return os.path.exists(os.path.join(_personal_backups(path), name))
    is_personal = os.path.basename(folder) == "users" and not os.path.isdir(settings.users)
    return is_personal and os.path.isdir(_personal_backups(path))


def _personal_backups(path: str) -> str:
    return os.path.abspath(path) + _PERSONAL_BACKUPS


def _is_in_use(store: Store, settings: Settings, path: str) -> bool:
    target = os.path.realpath(path)
    stores = {store.path, os.path.realpath(settings.db)}
    stores.update(map(os.path.realpath, _personal_paths(store, settings, settings.users)))
    is_among_people = os.path.dirname(target) == os.path.realpath(settings.users)
    return is_among_people or target in stores or re.sub(_SIDE_FILE, "", target) in stores


def raise_any(failures: list[str]) -> None:
    if failures:
        raise StoreError("; ".join(failures))


def _hand_over(store: Store, settings: Settings) -> None:
    """Give what root restores to whoever owns the stores' folder, or nobody could train it."""
    if isinstance(store, ScratchStore):
        return
    folder = os.path.dirname(store.path)
    owner = os.stat(folder)
    if not owner.st_uid and os.path.isdir(top := os.path.dirname(settings.db)):
        owner = os.stat(top)
        if os.path.dirname(folder) == os.path.realpath(top):
            os.chown(folder, owner.st_uid, owner.st_gid)
    os.chown(store.path, owner.st_uid, owner.st_gid)
    store.close()
    with store.alone():  # the side files follow
        pass


def _personal_paths(store: Store, settings: Settings, folder: str) -> list[str]:
    if settings.user is not None or isinstance(store, ScratchStore) or not os.path.isdir(folder):
        return []
    names = [name for name in os.listdir(folder) if name.endswith(PERSONAL_SUFFIX)]
    paths = [os.path.join(folder, name) for name in sorted(names) if not name.startswith(".")]
    return [path for path in paths if os.path.realpath(path) != store.path]


def _on_each(
    paths: list[str], job: Callable[[Store], object], shared: Store | None = None
) -> list[str]:
    failures: list[str] = []
    for path in paths:
        with closing(Store(path)) as store:
            store.shared = shared
            failures += _attempt(job, store)
    return failures


def _attempt(job: Callable[[Store], object], store: Store) -> list[str]:
    """Run the job and return any failure, so that one bad store doesn't stop the others."""
    try:
        job(store)
    except (StoreError, OSError) as error:
        return [with_way_out(error)]
    return []


def with_way_out(error: BaseException) -> str:
    """The error as one line. A report of damage also says what can still be saved."""
    if not isinstance(error, DamagedStoreError):
        return describe(error)
    with closing(Store(error.path)) as store:
        if not can_export(store):
            return describe(error)
    return (
        f"{describe(error)}, or keep what it has learnt: `spamnb export --db {store.path}` still "
        "works, and `spamnb import` makes a new store from that"
    )
