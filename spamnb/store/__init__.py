"""The SQLite store. The parts that scoring doesn't need load on first use."""

from typing import TYPE_CHECKING

from spamnb.lazy import submodules

if TYPE_CHECKING:
    from spamnb.store import accounts, bulk, moves, sightings, spelling, waiting
else:
    __getattr__ = submodules(__name__)

__all__ = ["accounts", "bulk", "moves", "sightings", "spelling", "waiting"]
