"""Memory that holds terms. A memref is one of the `reference` backend's, whose elements are the numbers of cells."""

from __future__ import annotations

from weakref import WeakKeyDictionary

import numpy as np

from tensorlab.backends.reference.memory import Buffer, Home
from tensorlab.checking.proofs.symbolic import Terms, array_of, terms_of
from tensorlab.checking.proofs.terms import BOOL, TRUE, Term
from tensorlab.checking.proofs.work import spend
from tensorlab.ir.machine import Array


class Memory:
    """A cell that was never written holds poison."""

    def __init__(self) -> None:
        self._cells: WeakKeyDictionary[Buffer, Terms] = WeakKeyDictionary()

    def hold(self, contents: Array, home: Home = "caller", read_only: bool = False) -> Buffer:
        spend(contents.size // 16)
        buffer = Buffer(np.arange(contents.size).reshape(contents.shape), home, read_only=read_only)
        buffer.dtype, self._cells[buffer] = contents.dtype, terms_of(contents).flatten()
        return buffer

    def read(self, memref: Buffer, cells: Array) -> Array:
        spend(cells.size)
        return array_of(self._cells[memref.allocation][cells], memref.dtype)

    def write(self, memref: Buffer, cells: Array, value: Array, guard: Term) -> None:
        """Where the guard does not hold, the cells stay as they are."""
        if guard is not TRUE:
            value = np.where(array_of(guard, BOOL), value, self.read(memref, cells))
        self._cells[memref.allocation][cells] = np.broadcast_to(terms_of(value), cells.shape)[()]
