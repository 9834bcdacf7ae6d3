"""Reading and writing the elements of an operand, be it a scalar, a tensor or a memref. Poison goes by element."""

from __future__ import annotations

from tensorlab.dialects.linalg.structure import is_array
from tensorlab.dialects.tensor.dialect import updated
from tensorlab.ir import Machine, MemRefType, Value, Values
from tensorlab.ir.machine import Array


def read(machine: Machine, operand: Value, given: Array, where: Array = ...) -> Array:
    """`given[where]`, for a NumPy index that is in bounds."""
    if isinstance(operand.type, MemRefType):
        return machine.load_lanes(given, where)
    return machine.derive(lambda whole: machine.xp.asarray(whole)[where], given) if is_array(operand.type) else given


def write(machine: Machine, operand: Value, given: Array, value: Array, where: Array = ...) -> Values:
    """`given[where] = value`. Gives the op's result for this operand, which a memref has none of."""
    if isinstance(operand.type, MemRefType):
        machine.store_lanes(given, value, where)
        return ()
    if where is ...:
        return (value,)
    return (machine.derive(lambda value, whole: updated(machine.xp, whole, where, value), value, given),)


def broadcast(machine: Machine, value: Array, shape: tuple[int, ...]) -> Array:
    return value if value.shape == shape else machine.derive(lambda x: machine.xp.broadcast_to(x, shape), value)
