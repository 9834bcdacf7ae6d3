"""Memory on the `reference` backend, with what it takes to notice its misuse."""

from __future__ import annotations

from typing import Literal

import numpy as np

from tensorlab.ir.machine import Array

Home = Literal["caller", "heap", "stack", "global"]


class Buffer:
    """A memref."""

    __slots__ = (
        "__weakref__",
        "array",
        "changed",
        "dtype",
        "first_uses",
        "freed",
        "home",
        "read_only",
        "shape",
        "unset",
    )

    def __init__(self, array: Array, home: Home = "caller", *, unset: bool = False, read_only: bool = False) -> None:
        self.array, self.shape, self.dtype = array, array.shape, array.dtype
        self.home, self.read_only = home, read_only
        self.changed = self.freed = False
        self.first_uses: dict[int, Array] = {}
        """For each depth of parallel loops, which iteration first used each element, and how. `races` keeps them."""
        self.unset: Array = np.ones(array.shape, bool) if unset else None
        """Which elements were never written, unless none is."""

    def release(self) -> None:
        self.freed, self.array, self.unset, self.first_uses = True, None, None, {}
