"""Formulas for element-wise ops and moves that never look at a size, so that what they show holds for every size.

A coordinate is a name. Transposes and broadcasts rearrange the names, and any other move is an unknown function.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NoReturn

import numpy as np
from jax.extend.core import JaxprEqn

from tensorlab.checking.proofs.jaxprs.elements import Elements, Formula, Index
from tensorlab.checking.proofs.jaxprs.moves import MOVES
from tensorlab.checking.proofs.jaxprs.steps import is_known
from tensorlab.checking.proofs.symbolic import array_of, terms_of
from tensorlab.checking.proofs.terms import BOOL, Term, unknown
from tensorlab.ir import UnsupportedError
from tensorlab.ir.machine import Array


def _reversed(at: Any) -> Hashable:
    return at[1] if isinstance(at, tuple) and at[0] == "reversed" else ("reversed", at)


def _broadcast(index: Index, x: Array, shape: Sequence[int], broadcast_dimensions: Sequence[int], **_: Any) -> Index:
    return tuple(
        index[to] if size == shape[to] else "only" for size, to in zip(x.shape, broadcast_dimensions, strict=True)
    )


_RENAMINGS: dict[str, Callable[..., Index]] = {
    "transpose": lambda index, x, permutation: tuple(index[at] for at in np.argsort(permutation)),
    "rev": lambda index, x, dimensions: tuple(_reversed(at) if n in dimensions else at for n, at in enumerate(index)),
    "broadcast_in_dim": _broadcast,
}


class AnySize(Elements):
    def terms(self, *tensors: Array) -> Iterator[tuple[Term, ...]]:
        index = tuple(f"i{axis}" for axis in range(tensors[0].ndim))
        yield tuple(terms_of(self.read(x, index)).item() for x in tensors)

    def read(self, x: Array, index: Index) -> Array:
        if not is_known(x):
            return x.element(index)
        return x.flat[0] if len({each.tobytes() for each in x.flat}) == 1 else self.move()

    def apply(self, equation: JaxprEqn, *operands: Array) -> Sequence[Array]:
        name, params = equation.primitive.name, equation.params
        result: Any = equation.outvars[0].aval
        if not all(x.size for x in (result, *operands)):
            self.move()
        if name not in MOVES or not operands:
            return super().apply(equation, *operands)
        move = name, *params.items(), *(x.shape for x in operands)

        def element(index: Index) -> Array:
            if name in _RENAMINGS:
                return self.read(operands[0], _RENAMINGS[name](index, operands[0], **params))
            found, *others = (
                self.read(x, tuple((move, index, at, axis) for axis in range(x.ndim))) for at, x in enumerate(operands)
            )
            for at, other in enumerate(others):
                found = np.where(array_of(unknown((move, index, at), BOOL), BOOL), other, found)
            return found

        return [Formula(result.shape, result.dtype, element)]

    def move(self, *args: Any, **options: Any) -> NoReturn:
        raise UnsupportedError("depends on a size.")

    fold = move
