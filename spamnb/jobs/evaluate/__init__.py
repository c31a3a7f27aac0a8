"""Measuring how well the filter does on a person's own mail."""

from typing import TYPE_CHECKING

from spamnb.lazy import submodules

if TYPE_CHECKING:
    from spamnb.jobs.evaluate import run
else:
    __getattr__ = submodules(__name__)

__all__ = ["run"]
