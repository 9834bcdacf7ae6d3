"""Remembering runs, so that a program that takes part in several checks runs only once on each input."""

from __future__ import annotations

import weakref
from collections.abc import Hashable, Sequence
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from tensorlab.ir.machine import Array

T = TypeVar("T")

_SMALL, _ROOM, _OVERHEAD = 1 << 16, 128 << 20, 1 << 12
"""In bytes."""


class _Entry(NamedTuple, Generic[T]):
    run: T
    size: int
    large: list[weakref.ref[Array]]
    """Once one of these is gone, another array may have its identity."""


class Runs(Generic[T]):
    """A small argument is known by its contents, and a large one by its identity. The oldest runs make room."""

    def __init__(self) -> None:
        self._entries: dict[Hashable, _Entry[T]] = {}
        self._size = 0

    def find(self, program: Hashable, args: Sequence[Array]) -> T | None:
        entry = self._entries.get(_key(program, args))
        return entry.run if entry and all(each() is not None for each in entry.large) else None

    def add(self, program: Hashable, args: Sequence[Array], run: T, size: int) -> None:
        if (key := _key(program, args)) is None:
            return
        size += _OVERHEAD + sum(arg.nbytes for arg in args if arg.nbytes <= _SMALL)
        self._size += size - (old.size if (old := self._entries.pop(key, None)) else 0)
        self._entries[key] = _Entry(run, size, [weakref.ref(arg) for arg in args if arg.nbytes > _SMALL])
        while self._size > _ROOM:
            self._size -= self._entries.pop(next(iter(self._entries))).size


def _key(program: Hashable, args: Sequence[Array]) -> Hashable:
    """`None` if some argument is of a dialect's own type."""
    if not all(isinstance(arg, np.ndarray | np.generic) and arg.dtype.kind != "O" for arg in args):
        return None
    return program, *((arg.shape, arg.tobytes() if arg.nbytes <= _SMALL else id(arg)) for arg in args)
