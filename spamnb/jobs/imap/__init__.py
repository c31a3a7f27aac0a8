"""Learning from accounts on IMAP servers, and filtering them."""

from typing import TYPE_CHECKING

from spamnb.lazy import submodules

if TYPE_CHECKING:
    from spamnb.jobs.imap import run, watch
else:
    __getattr__ = submodules(__name__)

__all__ = ["run", "watch"]
