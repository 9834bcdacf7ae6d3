"""Ops that get shapes from values, and that convert between the two spellings of shapes and sizes."""

from __future__ import annotations

from typing import Any

import numpy as np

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
    gives_errors,
    infer_shape,
    shape,
    stated_rank,
    takes_errors,
    typed,
    verify_propagates,
)
from tensorlab.dialects.shape.shapes import are_equal
from tensorlab.dialects.shape.values import Computation, Extents, as_extents, as_size, faults_of, meaning, plain, some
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


def _new_shape(c: Computation, sizes: Any) -> Extents:
    extents = as_extents(sizes)
    c.error_if(some(extent < 0 for extent in extents), "makes the shape {}, which has a negative extent.", extents)
    return extents


def _value_as_shape(c: Computation, value: Any) -> Extents:
    if len(value.shape) != 1 or value.dtype.kind not in "biu" or not hasattr(value, "astype"):
        c.error_if(True, f"needs a list of integers, not {value.dtype} of the shape {{}}.", value.shape)
        return ()
    return _new_shape(c, value.astype(np.int64))


def _with_shape(c: Computation, value: Any, stated: Any) -> Any:
    actual, stated = as_extents(value.shape), as_extents(stated)
    c.error_if(~are_equal([actual, stated]), "cannot give the shape {} to a value of the shape {}.", stated, actual)
    return value


def _value_of(c: Computation, value: Any) -> Any:
    type = c.op.result.type
    assert isinstance(type, ShapedType)
    is_array = hasattr(value, "astype")
    if value.dtype != type.dtype or not compatible_shapes(value.shape, type.dims):
        raise RunError(f"finds {value.dtype} of the shape {list(value.shape)}, which is not a {type}.")
    if is_array == isinstance(type, MemRefType):
        raise RunError(f"finds a {'tensor' if is_array else 'memref'}, which is not a {type}.")
    return value


def _debug_print(machine: Machine, op: Op, value: Any) -> Any:
    def show(value: Any, faults: Any) -> str:
        for occurs, message, details in faults:
            if occurs:
                return f"error: {message.format(*details)}\n"
        return f"{np.asarray(value).tolist()}\n"

    machine.print(show, plain(value), faults_of(value))
    return value


shape.op(
    "shape_of",
    "The shape of a tensor, of a memref, or of a value with its shape.",
    operands={"arg": _VALUE},
    results={"result": ANY_SHAPE},
    traits="may_trap",
    syntax=typed("arg"),
    infer=by_default(lambda op: SHAPE if takes_errors(op) else extent_tensor(_rank_of(op["arg"].type))),
    verify=_verify_shape_of,
    run=meaning(lambda c, value: as_extents(c.machine.shape_of(value))),
    safe=lambda op, _: stated_rank(op.result.type) in (None, _rank_of(op["arg"].type)),
)
shape.op(
    "value_as_shape",
    "The shape whose extents are the elements of a value.",
    operands={"arg": _INTEGERS | exactly(VALUE_SHAPE)},
    results={"result": ANY_SHAPE},
    traits="may_trap",
    syntax=typed("arg"),
    infer=infer_shape,
    run=meaning(_value_as_shape),
    safe=gives_errors,
)
shape.op(
    "with_shape",
    "Pairs a value with a shape, which gives an error unless it is the value's shape.",
    operands={"operand": _VALUE, "shape": ANY_SHAPE},
    results={"result": VALUE_SHAPE},
    traits="pure",
    syntax=typed("operand", "shape", result=None),
    run=meaning(_with_shape),
)
shape.op(
    "value_of",
    "The value in a pair of a value and its shape.",
    operands={"arg": VALUE_SHAPE},
    results={"result": SHAPED},
    traits="may_trap",
    syntax="$arg attr-dict `:` type($result)",
    run=meaning(_value_of),
)
shape.op(
    "from_extents",
    "The shape that has these extents.",
    operands={"extents*": ANY_SIZE},
    results={"shape": SHAPE},
    traits="pure",
    syntax=typed("extents", result=None),
    run=meaning(lambda c, *extents: _new_shape(c, extents)),
)
shape.op(
    "from_extent_tensor",
    "An extent tensor as a shape.",
    operands={"input": EXTENTS},
    results={"result": SHAPE},
    traits="pure cast",
    syntax=typed("input", result=None),
    run=meaning(lambda c, value: as_extents(value)),
)
shape.op(
    "to_extent_tensor",
    "A shape as an extent tensor. It fails on an error.",
    operands={"input": ANY_SHAPE},
    results={"result": tensor_of(exactly(index))},
    traits="may_trap cast",
    syntax=typed("input"),
    infer=by_default(lambda op: extent_tensor(stated_rank(op["input"].type))),
    run=meaning(lambda c, value: as_extents(value)),
)
shape.op(
    "index_to_size",
    "An index as a size.",
    operands={"arg": index},
    results={"result": SIZE},
    traits="pure cast",
    syntax="$arg attr-dict",
    run=lambda machine, op, value: value,
)
shape.op(
    "size_to_index",
    "A size as an index. It fails on an error.",
    operands={"arg": ANY_SIZE},
    results={"result": index},
    traits="may_trap cast",
    syntax=typed("arg", result=None),
    run=meaning(lambda c, value: as_size(value)),
)
shape.op(
    "debug_print",
    "Prints a shape or a size, and gives it back.",
    operands={"input": SHAPE_OR_SIZE},
    results={"output": SHAPE_OR_SIZE},
    traits="same_type",
    run=_debug_print,
)
