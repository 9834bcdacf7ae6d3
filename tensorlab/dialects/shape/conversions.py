"""Ops that get shapes from values, and that convert between the two spellings of shapes and sizes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tensorlab.dialects.shape.declaring import declare
from tensorlab.dialects.shape.dialect import (
    ANY_SHAPE,
    ANY_SIZE,
    EXTENTS,
    SHAPE,
    SHAPE_OR_SIZE,
    SHAPED,
    SIZE,
    VALUE_SHAPE,
    by_default,
    extent_tensor,
    shape,
    stated_rank,
    takes_errors,
    verify_propagates,
)
from tensorlab.dialects.shape.shapes import are_equal
from tensorlab.dialects.shape.values import Computation, Extents, Fault, as_extents, as_size, faults_of, plain, some
from tensorlab.ir import (
    IndexType,
    IntegerType,
    Machine,
    MemRefType,
    Op,
    RunError,
    ShapedType,
    TensorType,
    Type,
    TypeConstraint,
    compatible_shapes,
    exactly,
    index,
    require,
    tensor_of,
)
from tensorlab.ir.machine import Array

_VALUE = SHAPED | exactly(VALUE_SHAPE)
_INTEGERS = TypeConstraint(
    "a tensor of integers of rank 1",
    lambda type: (
        isinstance(type, TensorType) and len(type.dims or ()) == 1 and isinstance(type.element, IntegerType | IndexType)
    ),
)


def _rank_of(type: Type) -> int | None:
    return type.rank if isinstance(type, ShapedType) and type.is_ranked else None


def _verify_shape_of(op: Op) -> None:
    verify_propagates(op)
    rank, stated = _rank_of(op["arg"].type), stated_rank(op.result.type)
    require(None in (rank, stated) or rank == stated, f"gives {extent_tensor(rank)}, not {op.result.type}.")


@declare(
    "shape_of",
    {"arg": _VALUE},
    {"result": ANY_SHAPE},
    infer=by_default(lambda op: SHAPE if takes_errors(op) else extent_tensor(_rank_of(op["arg"].type))),
    verify=_verify_shape_of,
    safe=lambda op, _: stated_rank(op.result.type) in (None, _rank_of(op["arg"].type)),
)
def _shape_of(c: Computation, value: Array) -> Extents:
    """The shape of a tensor, of a memref, or of a value with its shape."""
    return as_extents(c.machine.shape_of(value))


def _new_shape(c: Computation, sizes: Array) -> Extents:
    extents = as_extents(sizes)
    c.error_if(some(extent < 0 for extent in extents), "makes the shape {}, which has a negative extent.", extents)
    return extents


@declare("value_as_shape", {"arg": _INTEGERS | exactly(VALUE_SHAPE)}, {"result": ANY_SHAPE})
def _value_as_shape(c: Computation, value: Array) -> Extents:
    """The shape whose extents are the elements of a value."""
    if len(value.shape) != 1 or value.dtype.kind not in "biu" or not hasattr(value, "astype"):
        c.error_if(True, f"needs a list of integers, not {value.dtype} of the shape {{}}.", value.shape)
        return ()
    return _new_shape(c, value.astype(np.int64))


@declare("with_shape", {"operand": _VALUE, "shape": ANY_SHAPE}, {"result": VALUE_SHAPE}, "pure")
def _with_shape(c: Computation, value: Array, stated: Array) -> Array:
    """Pairs a value with a shape, which gives an error unless it is the value's shape."""
    actual, stated = as_extents(value.shape), as_extents(stated)
    c.error_if(~are_equal([actual, stated]), "cannot give the shape {} to a value of the shape {}.", stated, actual)
    return value


@declare("value_of", {"arg": VALUE_SHAPE}, {"result": SHAPED}, syntax="$arg attr-dict `:` type($result)")
def _value_of(c: Computation, value: Array) -> Array:
    """The value in a pair of a value and its shape."""
    type = c.op.result.type
    assert isinstance(type, ShapedType)
    is_array = hasattr(value, "astype")
    if value.dtype != type.dtype or not compatible_shapes(value.shape, type.dims):
        raise RunError(f"finds {value.dtype} of the shape {list(value.shape)}, which is not a {type}.")
    if is_array == isinstance(type, MemRefType):
        raise RunError(f"finds a {'tensor' if is_array else 'memref'}, which is not a {type}.")
    return value


@declare("from_extents", {"extents*": ANY_SIZE}, {"shape": SHAPE}, "pure")
def _from_extents(c: Computation, *extents: Array) -> Extents:
    """The shape that has these extents."""
    return _new_shape(c, extents)


@declare("from_extent_tensor", {"input": EXTENTS}, {"result": SHAPE}, "pure cast")
def _from_extent_tensor(c: Computation, value: Array) -> Extents:
    """An extent tensor as a shape."""
    return as_extents(value)


@declare(
    "to_extent_tensor",
    {"input": ANY_SHAPE},
    {"result": tensor_of(exactly(index))},
    "may_trap cast",
    infer=by_default(lambda op: extent_tensor(stated_rank(op["input"].type))),
)
def _to_extent_tensor(c: Computation, value: Array) -> Extents:
    """A shape as an extent tensor. It fails on an error."""
    return as_extents(value)


@declare("index_to_size", {"arg": index}, {"result": SIZE}, "pure cast", syntax="$arg attr-dict")
def _index_to_size(c: Computation, value: Array) -> Array:
    """An index as a size."""
    return value


@declare("size_to_index", {"arg": ANY_SIZE}, {"result": index}, "may_trap cast")
def _size_to_index(c: Computation, value: Array) -> Array:
    """A size as an index. It fails on an error."""
    return as_size(value)


def _debug_print(machine: Machine, op: Op, value: Array) -> Array:
    def show(value: Array, faults: Sequence[Fault]) -> str:
        for occurs, message, details in faults:
            if occurs:
                return f"error: {message.format(*details)}\n"
        return f"{np.asarray(value).tolist()}\n"

    machine.print(show, plain(value), faults_of(value))
    return value


shape.op(
    "debug_print",
    "Prints a shape or a size, and gives it back.",
    operands={"input": SHAPE_OR_SIZE},
    results={"output": SHAPE_OR_SIZE},
    traits="same_type",
    run=_debug_print,
)
