"""Lets the reference backend run an op that has only a JAX rule, so that its meaning is written once."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence

import jax
import numpy as np

from tensorlab.backends.evaluator import Evaluator
from tensorlab.backends.jax.assertions import Site
from tensorlab.backends.jax.memory import Cell
from tensorlab.backends.jax.staging import is_traced
from tensorlab.backends.jax.tracing import Tracing
from tensorlab.backends.reference.memory import Buffer
from tensorlab.dialects._jax_settings import reference_settings
from tensorlab.dialects._xla import CONCRETE_OPERANDS
from tensorlab.ir import (
    MemRefType,
    Op,
    TensorType,
    UnsupportedError,
    Value,
    free_values,
    is_speculatable,
    structural_key,
)
from tensorlab.ir.declaration import Meaning
from tensorlab.ir.machine import Array


class Eager(Tracing):
    """Computes at once what is not inside a traced region, and tells the reference machine of its faults."""

    def __init__(self, reference: Evaluator, sites: list[Site]) -> None:
        super().__init__(reference.program, sites)
        self.reference, self.op, self.function = reference, reference.op, reference.function

    def _can_tell(self, condition: Array) -> bool:
        return not self.scopes and not is_traced(condition)

    def undefined_if(self, condition: Array, message: str, *details: object) -> None:
        if self._can_tell(condition):
            self.reference.undefined_if(np.asarray(condition), message, *details)

    def poison_if(self, condition: Array, message: str, *details: object) -> None:
        if self._can_tell(condition) and self.op is self.reference.op:
            self.reference.poison_if(np.asarray(condition), message, *details)

    def write(self, format: Callable[..., str], values: Sequence[Array]) -> None:
        self.reference.print(format, *values)


_MAX_EXECUTABLES = 256
_executables: dict[Hashable, jax.stages.Compiled] = {}


def _only_computes(op: Op) -> bool:
    types = [value.type for value in (*op.operands, *op.results)]
    is_static = all(isinstance(type, TensorType) and type.is_static for type in types)
    is_plain = all("pure" in inner.decl.traits and inner.decl.dialect is op.decl.dialect for inner in op.walk())
    is_closed = not free_values(op.replace(operands=()))
    return is_static and is_plain and is_closed and is_speculatable(op, lambda value: None)


def _executable(reference: Evaluator, meaning: Meaning, operands: Sequence[Array]) -> jax.stages.Compiled:
    """JAX would compile an op with a region anew each time that it ran, and keep every copy."""
    op = reference.op
    group = CONCRETE_OPERANDS.get(op.decl)
    first = len(operands) - (len(op[group]) if group else 0)
    concrete = [np.array(x) for x in operands[first:]]
    key = op.signature, *map(structural_key, op.regions), *(x.tobytes() for x in concrete)
    if key not in _executables:
        if len(_executables) == _MAX_EXECUTABLES:
            del _executables[next(iter(_executables))]
        machine = Eager(reference, [])
        function = jax.jit(lambda *args: meaning(machine, op, *args[:first], *concrete))
        _executables[key] = function.lower(*operands).compile()
    return _executables[key]


def _cells_for(buffers: Collection[Buffer]) -> dict[Buffer, Cell]:
    """Also for their allocations, which the cells share as the buffers do."""
    cells = {base: Cell(base.array) for base in {buffer.allocation for buffer in buffers}}
    for view in (buffer for buffer in buffers if buffer not in cells):
        if view.capacity != view.allocation.capacity or view.dtype != view.allocation.dtype:
            raise UnsupportedError("has only a meaning on JAX, so it cannot take what a memref.view gives.")
        cells[view] = cells[view.allocation].viewed(view.descriptor)
    return cells


def run_eagerly(
    reference: Evaluator, meaning: Meaning, operands: Sequence[Array], scope: Mapping[Value, Array]
) -> Array:
    """What the meaning gives for the running op, as NumPy. `scope` has the other values that its regions use."""
    op = reference.op
    if op.regions and _only_computes(op):
        with reference_settings():
            return jax.tree.map(lambda x: np.asarray(x)[()], _executable(reference, meaning, operands)(*operands))
    scope = {**scope, **dict(zip(op.operands, operands, strict=True))}
    buffers = {buffer for value, buffer in scope.items() if isinstance(value.type, MemRefType)}
    shared = {symbol: reference.memory_of(symbol) for symbol in reference.program.globals_of(op, reference.function)}
    buffers.update(shared.values())
    reference.undefined_if(any(buffer.freed for buffer in buffers), "uses memory that was freed.")
    sites: list[Site] = []
    with reference_settings():
        while True:
            machine, cells = Eager(reference, sites), _cells_for(buffers)
            machine.env = {value: cells[x] if isinstance(value.type, MemRefType) else x for value, x in scope.items()}
            machine.variables = {symbol: cells[buffer] for symbol, buffer in shared.items()}
            given = meaning(machine, op, *(machine.env[operand] for operand in op.operands))
            if machine.assertions.complete:
                break
        given = jax.tree.map(lambda x: np.asarray(x)[()] if isinstance(x, jax.Array) else x, given)
    if machine.prints:
        jax.effects_barrier()
    machine.assertions.report().check()
    for buffer, cell in cells.items():
        if cell is cell.allocation and cell.changed:
            reference.store(buffer, np.asarray(cell.value))
    return given
