"""Putting work off until it is needed. A process started for each message pays for every import."""

import sys
from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


def submodules(package: str) -> Callable[[str], ModuleType]:
    """A package's `__getattr__`, which loads each module in its `__all__` on first use."""

    def load(name: str) -> ModuleType:
        if name not in sys.modules[package].__all__:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return import_module(f"{package}.{name}")

    return load


class lazy(Generic[Value]):
    """Like `cached_property`, whose one lock in Python 3.11 makes threads wait for each other."""

    def __init__(self, function: Callable[[Any], Value]) -> None:
        self._function = function

    def __get__(self, instance: Any, owner: type | None = None) -> Value:
        if instance is None:
            return self  # type: ignore[return-value]
        value = vars(instance)[self._function.__name__] = self._function(instance)
        return value
