"""Asking a person about the few messages whose labels would teach most."""

from typing import TYPE_CHECKING

from spamnb.lazy import submodules

if TYPE_CHECKING:
    from spamnb.jobs.review import reviewer
else:
    __getattr__ = submodules(__name__)

__all__ = ["reviewer"]
