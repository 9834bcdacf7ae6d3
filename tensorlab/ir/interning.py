"""One object for each distinct type or attribute, so that comparing and hashing them is by identity."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any
from weakref import WeakValueDictionary

# Weak, so that a large constant goes when the last module that uses it does.
_instances: WeakValueDictionary[Hashable, Any] = WeakValueDictionary()


class Interned(type):
    """The metaclass of attributes. Calling the class returns the existing instance with the same `_key()`."""

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        candidate = super().__call__(*args, **kwargs)
        return _instances.setdefault((cls, candidate._key()), candidate)
