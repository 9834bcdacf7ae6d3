"""Letting an op whose checks and meaning are written for known sizes take tensors with `?` in their shapes.

Its checks go as far as they can without those sizes. When it runs, it gets the types of the arrays that it is given,
and is checked in full.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from tensorlab.ir import Dialect, Machine, Op, OpDecl, RunError, TensorType, UnsupportedError, Value, limits, types_of
from tensorlab.ir.declaration import Meaning
from tensorlab.ir.machine import Array
from tensorlab.ir.verifier import check_inputs


class OpenSize:
    """Stands for a `?` in a shape. It can be counted and moved, but asking for its value is an error."""

    def _refuse(self, *others: object) -> NoReturn:
        raise UnsupportedError("needs a size that is known only at run time. Apply specialize-shapes first.")

    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __hash__ = __bool__ = __int__ = __index__ = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __floordiv__ = __mod__ = _refuse

    def __repr__(self) -> str:
        return "?"


def is_static(op: Op) -> bool:
    """Whether all the op's tensors have known sizes."""
    return all(value.type.is_static for value in op.operands + op.results if isinstance(value.type, TensorType))


def with_inferred_results(op: Op) -> Op:
    """The op, checked, with the result types that its operands give."""
    check_inputs(op)
    op = op.replace(results=map(Value, op.decl.infer_results(op) or types_of(op.results)))
    if op.decl.verify:
        op.decl.verify(op)
    return op


def check_allocation(type: TensorType) -> None:
    if type.size * type.dtype.itemsize > limits.MAX_ALLOCATION_BYTES:
        raise RunError(f"gives a {type}, but the limit for one value is {limits.MAX_ALLOCATION_BYTES:,} bytes.")


def sized_for(op: Op, arrays: Sequence[Array]) -> Op:
    """The op as it would be written for these operands."""
    types = [
        value.type.with_shape(np.shape(array)) if isinstance(value.type, TensorType) else value.type
        for value, array in zip(op.operands, arrays, strict=True)
    ]
    op = with_inferred_results(op.replace(operands=map(Value, types)))
    for type in types_of(op.results):
        if isinstance(type, TensorType):
            check_allocation(type)
    return op


def _as_far_as_known(check: Callable[[Op], Any]) -> Callable[[Op], Any]:
    def partial_check(op: Op) -> Any:
        try:
            return check(op)
        except UnsupportedError:
            if is_static(op):
                raise
            return None

    return partial_check


def _once_known(meaning: Meaning) -> Meaning:
    def run(machine: Machine, op: Op, *operands: Array) -> Array:
        return meaning(machine, op if is_static(op) else sized_for(op, operands), *operands)

    return run


class TensorDialect(Dialect):
    """A dialect that has such ops."""

    def __init__(self, name: str, doc: str) -> None:
        super().__init__(name, doc)
        self._sized: set[str] = set()

    def sized_op(self, name: str, doc: str, **parts: Any) -> OpDecl:
        """Declares an op as `op` does. Its `infer`, `verify`, `run` and JAX rule may assume that sizes are known."""
        self._sized.add(name)
        for part, adapt in ("infer", _as_far_as_known), ("verify", _as_far_as_known), ("run", _once_known):
            if part in parts:
                parts[part] = adapt(parts[part])
        return self.op(name, doc, **parts)

    def jax(self, *names: str) -> Callable[[Meaning], Meaning]:
        def register(meaning: Meaning) -> Meaning:
            for name in names:
                Dialect.jax(self, name)(_once_known(meaning) if name in self._sized else meaning)
            return meaning

        return register
