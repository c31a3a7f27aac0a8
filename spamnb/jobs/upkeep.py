"""Looking after the shared store and the personal ones together."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import closing, suppress

from spamnb.errors import SpamnbError, StoreError, describe
from spamnb.private import make_folders
from spamnb.settings import PERSONAL_SUFFIX, Settings
from spamnb.store.store import ScratchStore, Store

# The personal stores' backups lie in a folder beside the shared one's.
_PERSONAL_BACKUPS = ".users"
_SIDE_FILE = r"(?:-history)?(?:-wal|-shm|-journal|-lock|-retrain)?$"


def each_store(store: Store, settings: Settings, job: Callable[[Store], object]) -> list[str]:
    """Run the job on this store and, unless it is a person's, on theirs. Returns the failures."""
    personal = _personal_paths(store, settings, settings.users)
    with suppress(SpamnbError):  # a damaged store is for the job to report
        if personal and not store.exists():
            return _on_each(personal, job, store)
    if not personal:
        store.require()
    return [*_attempt(job, store), *_on_each(personal, job, store)]


def backup(store: Store, settings: Settings, path: str) -> None:
    from spamnb.store import copying

    path = _own_backup(settings, path)
    in_use = {store.path, os.path.realpath(settings.db)}
    in_use.update(map(os.path.realpath, _personal_paths(store, settings, settings.users)))
    if re.sub(_SIDE_FILE, "", target := os.path.realpath(path)) in in_use or target in in_use:
        raise StoreError(f"{path}: is a store in use; back up to another path")

    def copy(each: Store) -> None:
        if each is store:
            copying.backup(each, path)
        else:
            make_folders(folder := os.path.abspath(path) + _PERSONAL_BACKUPS)
            copying.backup(each, os.path.join(folder, os.path.basename(each.path)))

    raise_any(each_store(store, settings, copy))


def restore(store: Store, settings: Settings, path: str) -> None:
    from spamnb.store import copying

    folder = os.path.abspath(path) + _PERSONAL_BACKUPS
    path = _own_backup(settings, path)
    if os.path.realpath(path) == store.path:
        raise StoreError(f"{path}: is the store itself; name a backup")
    personal = _personal_paths(store, settings, folder)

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
    """Where PATH is a whole site's backup, a person's part of it."""
    folder = os.path.abspath(path) + _PERSONAL_BACKUPS
    if settings.user is not None and os.path.isdir(folder):
        return os.path.join(folder, os.path.basename(settings.store))
    return path


def raise_any(failures: list[str]) -> None:
    if failures:
        raise StoreError("; ".join(failures))


def _hand_over(store: Store, settings: Settings) -> None:
    """What root restores belongs to whoever owns the stores' folder, or nobody could train it."""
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
    paths = [os.path.join(folder, name) for name in sorted(names) if name[0] != "."]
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


def _attempt(job: Callable[[Store], object], store: Store) -> Iterator[str]:
    """One bad store doesn't stop the others."""
    try:
        job(store)
    except (StoreError, OSError) as error:
        yield with_way_out(describe(error), store)


def with_way_out(failure: str, store: Store) -> str:
    """A report of damage, with what can still be saved."""
    from spamnb.jobs.transfer import can_export

    if "is damaged" not in failure or not can_export(store):
        return failure
    return (
        f"{failure}, or keep what it has learnt: `spamnb export --db {store.path}` still works, "
        "and `spamnb import` makes a new store from that"
    )
