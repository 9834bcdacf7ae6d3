"""The memory of constants: copied once, never written again, and laid out so that every backend can use it in place."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

ALIGNMENT = 64
"""XLA copies an argument that starts anywhere else."""

_CHUNK = 1 << 18
_SAMPLES = 1024
_STRIP = 16
"""A transposed matrix is copied this many columns at a time, which stay in the cache."""


class _Allocation(np.ndarray[Any, np.dtype[np.uint8]]):
    """Marks memory as ours, so that nobody else can write to it."""


def aligned_empty(shape: Sequence[int], dtype: DTypeLike, owner: type[NDArray[Any]] = np.ndarray) -> NDArray[Any]:
    memory = owner(math.prod(shape) * np.dtype(dtype).itemsize + ALIGNMENT, np.uint8)
    return np.ndarray(shape, dtype, memory, offset=-memory.ctypes.data % ALIGNMENT)


def frozen(array: Any, dtype: DTypeLike) -> NDArray[Any]:
    """A read-only, aligned array in C order. It is a copy, unless it is all of such an array in some shape."""
    source: NDArray[Any] = np.asarray(array)
    if source.dtype == dtype and _is_frozen(source):
        return source.view()
    copy = aligned_empty(source.shape, dtype, _Allocation)
    with np.errstate(all="ignore"):
        if source.ndim == 2 and source.flags.f_contiguous and len(source) > _STRIP:
            for start in range(0, source.shape[1], _STRIP):
                np.copyto(copy[:, start : start + _STRIP], source[:, start : start + _STRIP], "unsafe")
        else:
            np.copyto(copy, source, "unsafe")
    copy.flags.writeable = cast(_Allocation, copy.base).flags.writeable = False
    return copy


def _is_frozen(array: NDArray[Any]) -> bool:
    owner: Any = array
    while isinstance(owner, np.ndarray) and owner.base is not None:
        owner = owner.base
    return isinstance(owner, _Allocation) and array.flags.c_contiguous and array.nbytes + ALIGNMENT == owner.nbytes


def identity_of(array: NDArray[Any]) -> Hashable:
    """Equal for two views of the same elements, for as long as their memory lives."""
    steps = tuple(stride for stride, size in zip(array.strides, array.shape, strict=True) if size > 1)
    return array.ctypes.data, array.shape, steps, array.dtype


def bytes_of(array: NDArray[Any]) -> NDArray[np.uint8]:
    """The same memory, if it is in C order."""
    return array.reshape(-1).view(np.uint8)


def same_bytes(a: NDArray[np.uint8], b: NDArray[np.uint8]) -> bool:
    """It stops at the first difference, and needs no memory in proportion."""
    chunks = (slice(start, start + _CHUNK) for start in range(0, a.size, _CHUNK))
    return a.size == b.size and all(a[chunk].tobytes() == b[chunk].tobytes() for chunk in chunks)


def is_uniform(array: NDArray[Any]) -> bool:
    """Whether each element has the bits of the next."""
    raw = bytes_of(array)
    return same_bytes(raw[array.itemsize :], raw[: -array.itemsize])


class Contents:
    """Bytes as the key of a dictionary. Only a sample is hashed, so a weight that is new is not read at all."""

    def __init__(self, raw: NDArray[np.uint8]) -> None:
        self.raw = raw

    def __hash__(self) -> int:
        return hash(self.raw[:: self.raw.size // _SAMPLES | 1].tobytes())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Contents) and same_bytes(self.raw, other.raw)
