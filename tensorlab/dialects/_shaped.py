"""What tensors and memrefs have in common: sizes, indices, and the ops that ask about a shape or cast it."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from tensorlab.ir import (
    Dialect,
    IntegerAttr,
    Machine,
    Op,
    OpDecl,
    RunError,
    Shape,
    ShapedType,
    Type,
    UnsupportedError,
    Value,
    VerifyError,
    compatible,
    compatible_shapes,
    constant_of,
    counted,
    limits,
    require,
)
from tensorlab.ir.machine import Array
from tensorlab.rewrite import Rewriter, Rule, rule

MAX_RANK = 64
"""NumPy's limit."""


def shaped(value: Value) -> ShapedType:
    """The type of a value that its op's declaration requires to be a tensor or a memref."""
    assert isinstance(value.type, ShapedType)
    return value.type


def is_known(value: Array) -> bool:
    """Whether the value is there already, and not one that JAX is tracing."""
    return isinstance(value, np.generic | np.ndarray)


def verify_sizes(type: ShapedType, sizes: Sequence[Value]) -> None:
    if len(sizes) != (wanted := type.shape.count(None)):
        raise VerifyError(f"needs {counted(wanted, 'size')}, one for each ? in {type}, but has {len(sizes)}.")


def verify_indices(type: ShapedType, indices: Sequence[Value]) -> None:
    if len(indices) != type.rank:
        raise VerifyError(f"needs an index for each of the {type.rank} dimensions of {type}, but has {len(indices)}.")


def verify_element(type: ShapedType, element: Value) -> None:
    require(element.type is type.element, f"has a value of type {element.type}, which is not an element of {type}.")


def with_sizes(dims: Shape, sizes: Sequence[Any]) -> list[Any]:
    """The dimensions, with the next of the sizes in place of each unknown one."""
    rest = iter(sizes)
    return [next(rest) if size is None else size for size in dims]


def known_shape(machine: Machine, sizes: Sequence[Array], type: Type) -> tuple[int, ...]:
    """The shape of a new value of this type, once it is seen to be one that can exist."""
    shape = tuple([int(machine.concrete(size)) for size in sizes])
    misfit_if(machine, any(size < 0 for size in shape), f"makes the shape {shape}, which has a negative size.")
    if len(shape) > MAX_RANK:
        raise UnsupportedError(f"makes {len(shape)} dimensions, and NumPy allows {MAX_RANK}.")
    needed, limit = math.prod(filter(None, shape)) * type.dtype.itemsize, limits.MAX_ALLOCATION_BYTES
    if needed > limit:
        raise RunError(f"needs {needed:,} bytes for a value of shape {shape}, and the limit is {limit:,}.")
    return shape


def misfit_if(machine: Machine, condition: bool, message: str) -> None:
    """Undefined behaviour of shapes. Every backend knows those, and none could carry on with the wrong one."""
    if condition:
        machine.undefined_if(True, message)
        raise RunError(message)


def joined(a: Shape | None, b: Shape | None) -> Shape | None:
    """All that two compatible shapes say."""
    if a is None or b is None:
        return b if a is None else a
    return tuple(y if x is None else x for x, y in zip(a, b, strict=True))


def knows_as_much(type: ShapedType, other: ShapedType) -> bool:
    """Whether the first type says all that the other does about a shape."""
    if type.dims is None or other.dims is None:
        return other.dims is None
    return compatible(type, other) and all(b is None or a == b for a, b in zip(type.dims, other.dims, strict=True))


def _verify_dim(op: Op) -> None:
    type = shaped(op.operands[0])
    require(type.dims != (), f"asks for a dimension of {type}, which has none.")


def _dim(machine: Machine, op: Op, source: Array, axis: Array) -> Array:
    shape = machine.shape_of(source)
    machine.undefined_if((axis < 0) | (axis >= len(shape)), "asks for dimension {} of the shape {}.", axis, shape)
    xp = np if is_known(axis) else machine.xp  # A size stays known, even if the elements are traced.
    return xp.take(np.array(shape or [0], np.int64), axis, mode="clip")


def _has_axis(op: Op, source: Array, axis: Array) -> bool:
    return axis is not None and bool(0 <= axis < len(shaped(op.operands[0]).dims or ()))


def declare_queries(dialect: Dialect) -> None:
    """`dim` and `rank`, for the type that has the dialect's name."""
    kind = dialect.name
    dialect.op(
        "dim",
        f"The size of a {kind} in one dimension.",
        operands={"source": kind, "index": "index"},
        results={"result": "index"},
        traits="may_trap",
        syntax="attr-dict $source `,` $index `:` type($source)",
        verify=_verify_dim,
        run=_dim,
        safe=_has_axis,
    )
    dialect.op(
        "rank",
        f"How many dimensions a {kind} has.",
        operands={kind: kind},
        results={"result": "index"},
        traits="pure",
        syntax=f"${kind} attr-dict `:` type(${kind})",
        run=lambda machine, op, source: np.int64(len(machine.shape_of(source)) - len(op.operands[0].type.scalar.lanes)),
    )


def verify_cast(op: Op) -> None:
    source, dest = op.operands[0].type, op.result.type
    require(compatible(source, dest), f"cannot cast {source} to {dest}: only what is known of the shape may change.")


def _cast(machine: Machine, op: Op, source: Array) -> Array:
    if not compatible_shapes(source.shape, shaped(op.result).dims):
        misfit_if(machine, True, f"casts a value of shape {source.shape} to {op.result.type}.")
    return machine.move(lambda same: same, source)


def _only_forgets(cast: Op, *constants: Array) -> bool:
    return knows_as_much(shaped(cast.operands[0]), shaped(cast.result))


def declare_cast(
    dialect: Dialect,
    contents: str,
    verify: Callable[[Op], None] = verify_cast,
    run: Callable[..., Array] = _cast,
    safe: Callable[..., bool] = _only_forgets,
) -> OpDecl:
    """`cast`, for the type that has the dialect's name."""
    return dialect.op(
        "cast",
        f"The same {contents}, with a type that says more or less about its shape.",
        operands={"source": dialect.name},
        results={"dest": dialect.name},
        traits="may_trap cast",
        syntax="$source attr-dict `:` type($source) `to` type($dest)",
        verify=verify,
        run=run,
        safe=safe,
    )


# Pieces of canonical rules.


def shared_rules(dialect: Dialect) -> list[Rule]:
    """The rules that read the same for tensors and for memrefs."""

    @rule(f"{dialect.name}.rank(source)")
    def known_rank(source: Value) -> int | None:
        return shaped(source).rank if shaped(source).is_ranked else None

    return [known_rank, rule(f"{dialect.name}.cast(source) -> source", name="identity_cast")]


def static_dim(source: Value, axis: int) -> int | None:
    dims = shaped(source).dims or ()
    return dims[axis] if 0 <= axis < len(dims) else None


def size_operand(type: ShapedType, sizes: Sequence[Value], axis: int) -> Value | None:
    """Which of the sizes that an op was given for this type is that of the axis."""
    return with_sizes(type.shape, sizes)[axis] if 0 <= axis < type.rank and type.shape[axis] is None else None


class Definitions(Protocol):
    """A `Rewriter`, or a `Uses`."""

    def definition(self, value: Value) -> Op | None: ...


def known_integer(value: Value, program: Definitions) -> int | None:
    attr = constant_of(program.definition(value))
    return attr.number if isinstance(attr, IntegerAttr) else None


def known_size(value: Value, program: Definitions) -> int | None:
    number = known_integer(value, program)
    return number if number is not None and number >= 0 else None


def refined(type: ShapedType, sizes: Sequence[Value], builder: Rewriter) -> tuple[ShapedType, list[Value]]:
    """The type with the sizes that are constants written into it, and the sizes that are left."""
    known = [known_size(size, builder) for size in sizes]
    left = [size for size, number in zip(sizes, known, strict=True) if number is None]
    return type.with_shape(with_sizes(type.shape, known)), left
