"""One object for each distinct type or attribute, so that comparing and hashing them is by identity."""

from __future__ import annotations

import os
from collections.abc import Hashable
from threading import RLock
from typing import Any
from weakref import WeakValueDictionary

# Weak, so that a large constant goes when the last module that uses it does.
_instances: WeakValueDictionary[Hashable, Any] = WeakValueDictionary()
_adding = RLock()
if hasattr(os, "register_at_fork"):  # Or a child could inherit the lock from a thread that it does not have.
    os.register_at_fork(before=_adding.acquire, after_in_parent=_adding.release, after_in_child=_adding.release)


class Interned(type):
    """The metaclass of attributes. Calling the class returns the existing instance with the same `_key()`."""

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        candidate = super().__call__(*args, **kwargs)
        key = cls, candidate._key()
        with _adding:  # This `setdefault` is not atomic, so two threads could each get an instance of their own.
            return _instances.setdefault(key, candidate)
