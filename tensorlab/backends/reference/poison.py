"""Poison: a wrong value that does no harm until something depends on it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from tensorlab.backends.faults import UndefinedError, blame, fill
from tensorlab.backends.program import Step, Withheld
from tensorlab.ir import Error, Op
from tensorlab.ir.machine import Array


@dataclass(frozen=True, slots=True)
class Cause:
    """The op that made a poison, and its reason."""

    op: Op
    message: str
    details: Sequence[object]

    def error(self, user: str) -> Error:
        reason = fill(self.message, self.details)
        return blame(self.op, UndefinedError(f"{reason} The result is poison, and it reaches {user}."))


class Poison(Withheld):
    """A value whose elements are wrong where `mask` holds. Meanings can hand it on, but looking at it is an error."""

    __slots__ = ("cause", "mask", "value")

    def __init__(self, value: Array, mask: Array, cause: Cause) -> None:
        self.value, self.mask, self.cause = value, mask, cause

    @property
    def has_shape(self) -> bool:
        """Whether only elements are wrong. One mask for a whole array says that its shape may be wrong too."""
        return bool(np.shape(self.mask) == getattr(self.value, "shape", None))

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise self.cause.error("an op that depends on it")

    __array__ = __array_ufunc__ = __bool__ = __int__ = __index__ = __float__ = __getitem__ = __invert__ = _refuse
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __add__ = __sub__ = __mul__ = _refuse

    def __getattr__(self, name: str) -> Array:
        return getattr(self.value, name) if name in ("dtype", "shape", "ndim") else self._refuse()


def bare(value: Array) -> Array:
    return value.value if type(value) is Poison else value


def refuse_poison(values: Sequence[Array], user: str) -> None:
    for value in values:
        if type(value) is Poison:
            raise value.cause.error(user)


def poisoned(value: Array, source: Poison | None) -> Array:
    """The value, with the source's poison: element by element if they are of one shape, otherwise all over."""
    if source is None:
        return value
    fits = np.shape(source.mask) == getattr(value, "shape", None)
    own = value.mask if type(value) is Poison else False
    return Poison(bare(value), (source.mask if fits else np.True_) | own, source.cause)


def derived(function: Callable[..., Array], values: Sequence[Array], reach: Callable[..., Array]) -> Array:
    """What the function gives, with poison where `reach` of the values' masks holds."""
    result = function(*map(bare, values))
    sources = [value for value in values if type(value) is Poison]
    if not sources:
        return result
    masks = [np.broadcast_to(type(value) is Poison and value.mask, np.shape(bare(value))) for value in values]
    mask = np.asarray(reach(*masks))
    return Poison(result, mask, sources[0].cause) if mask.any() else result


def inherited(step: Step, operands: Sequence[Array]) -> Poison | None:
    """The poison that an op's results get from its operands."""
    masks = [operand.mask if type(operand) is Poison else np.False_ for operand in operands]
    if "select" in step.traits:
        condition = np.asarray(bare(operands[0]))
        masks[1:] = masks[1] & condition, masks[2] & ~condition
    sources = [(operand, mask) for operand, mask in zip(operands, masks, strict=True) if mask.any()]
    if not sources:
        return None
    by_element = "elementwise" in step.traits or "select" in step.traits
    mask = np.any(np.broadcast_arrays(*(mask for _, mask in sources)), axis=0) if by_element else np.True_
    return Poison(None, mask, sources[0][0].cause)
