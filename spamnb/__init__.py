"""A streaming Bernoulli Naive Bayes spam filter."""

from importlib import import_module
from typing import TYPE_CHECKING

from spamnb.errors import MailboxError, SettingsError, SpamnbError, StoreError

if TYPE_CHECKING:
    from spamnb.engine.classifier import Result
    from spamnb.filter import Filter
    from spamnb.sources.folders import Skipped
    from spamnb.sources.table import Table
    from spamnb.tables import NaiveBayes
    from spamnb.text import Text

__version__ = "0.3.0"
__all__ = [
    "Filter",
    "MailboxError",
    "NaiveBayes",
    "Result",
    "SettingsError",
    "Skipped",
    "SpamnbError",
    "StoreError",
    "Table",
    "Text",
]

# Loaded on first use: a process started for each message pays for every import.
_HOMES = {
    "Filter": "filter",
    "NaiveBayes": "tables",
    "Result": "engine.classifier",
    "Skipped": "sources.folders",
    "Table": "sources.table",
    "Text": "text",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'spamnb' has no attribute {name!r}")
    return getattr(import_module(f"spamnb.{_HOMES[name]}"), name)
