"""Work on many messages, or on a whole store. Each job loads on first use."""

from typing import TYPE_CHECKING

from spamnb.lazy import submodules

if TYPE_CHECKING:
    from spamnb.jobs import (
        all_users,
        check,
        classify,
        digest,
        evaluate,
        history,
        imap,
        learn,
        lists,
        moved,
        prune,
        rebuild,
        retrain,
        review,
        sent,
        stats,
        status,
        texts,
        train,
        transfer,
        upkeep,
    )
else:
    __getattr__ = submodules(__name__)

__all__ = [
    "all_users",
    "check",
    "classify",
    "digest",
    "evaluate",
    "history",
    "imap",
    "learn",
    "lists",
    "moved",
    "prune",
    "rebuild",
    "retrain",
    "review",
    "sent",
    "stats",
    "status",
    "texts",
    "train",
    "transfer",
    "upkeep",
]
