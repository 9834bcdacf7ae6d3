"""The three steps of which every primitive is made: a function of each element, a move, and a fold."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jax.extend.core import JaxprEqn

from tensorlab.checking.proofs.symbolic import array_of, terms_of
from tensorlab.checking.proofs.terms import DType
from tensorlab.checking.proofs.work import spend
from tensorlab.ir.machine import Array

Function = Callable[..., Array]


def is_known(x: Array) -> bool:
    return isinstance(x, np.ndarray | np.generic)


def numbered(*arrays: Array) -> list[Array]:
    """Arrays of the same shapes, which count through all the elements."""
    ends = np.cumsum([x.size for x in arrays])
    return [np.arange(end - x.size, end).reshape(x.shape) for x, end in zip(arrays, ends, strict=True)]


class Steps:
    """Takes them with a term for every element. A subclass may hold its arrays in another way."""

    def __init__(self, is_strict: bool) -> None:
        self.is_strict = is_strict

    def each(self, function: Function, *operands: Array, dtype: DType) -> Array:
        return function(*operands)

    def move(self, function: Function, *operands: Array) -> Array:
        """`function` is given the operands' element numbers, and arranges them as the result."""
        numbers = np.asarray(function(*numbered(*operands)))
        if all(map(is_known, operands)):
            return np.concatenate([x.ravel() for x in operands])[numbers]
        spend(numbers.size)
        return array_of(np.concatenate([terms_of(x).ravel() for x in operands])[numbers], operands[0].dtype)

    def fold(self, function: Function, x: Array, dtype: DType) -> Array:
        """`function` takes the slices along the first axis, of which there is at least one."""
        return function(*x)


def bind(equation: JaxprEqn, *operands: Array, **changes: Any) -> Sequence[Array]:
    results = equation.primitive.bind(*operands, **equation.params | changes)
    return results if equation.primitive.multiple_results else [results]
