"""The dialect itself, its types, and the typing rules that its ops share.

Shapes come in two spellings. `!shape.shape` and `!shape.size` can hold an error in place of a
value. Their plain counterparts, the extent tensor `tensor<?xindex>` and `index`, cannot.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from tensorlab.ir import Dialect, Op, ShapedType, TensorType, Type, TypeConstraint, exactly, index, require, types_of
from tensorlab.ir.machine import Array

T = TypeVar("T")

shape = Dialect(
    "shape",
    """Computing with the shapes of tensors, and stating what must hold of them.

    It has all the ops of MLIR's dialect, and four types:

    - `!shape.shape` holds a list of extents, or an error. The extent tensor `tensor<?xindex>` cannot hold an error.
    - `!shape.size` holds one extent, or an error. `index` cannot hold an error.
    - `!shape.value_shape` holds a tensor with its shape, or an error.
    - `!shape.witness` is the evidence that a constraint holds. A constraint, `shape.cstr_*`, that fails raises
      `RunError`.

    An error passes from op to op, and is raised where it reaches a type that cannot hold it. It arises if `add`, `mul`,
    `div` or `num_elements` overflows 64 bits, or if `from_extents` or `value_as_shape` meets a negative extent. Such an
    op is not folded, and if its result cannot hold an error, its behaviour is undefined. As in MLIR, a size on its own
    may be negative, and `from_extent_tensor` does not check its operand.

    The operands of an element-wise op, of any dialect, raise `RunError` if their shapes turn out to differ. Only an
    operand whose type is a scalar or has rank 0 is broadcast.

    `canonicalize` does not fold away a use of a value that may be an error. If `%x` comes from a `shape.meet` or a
    call, `shape.cstr_eq %x, %x` stays, and `shape.is_broadcastable %x, %x` folds to true and a constraint. An error can
    still be lost in two ways:

    - As in MLIR, the arguments of functions and blocks and the results of unknown ops are assumed not to be errors.
      `tl.run` cannot pass one in, but a call or a loop can.
    - An op other than a constraint is removed if its result is unused, even a `shape.to_extent_tensor` that would have
      raised the error.
    """,
)

shape.is_partial = True  # As in MLIR, ops that the dialect does not declare may be written in generic form.

SHAPE, SIZE, VALUE_SHAPE, WITNESS = map(shape.type, ("shape", "size", "value_shape", "witness"))


def extent_tensor(rank: int | None = None) -> TensorType:
    """The plain type of the shapes that have this rank."""
    return TensorType((rank,), index)


def is_extent_tensor(type: Type) -> bool:
    return isinstance(type, TensorType) and type.element is index and len(type.dims or ()) == 1


def stated_rank(type: Type) -> int | None:
    """The rank of every shape of this type, if the type tells."""
    return type.shape[0] if isinstance(type, TensorType) and is_extent_tensor(type) else None


def holds_errors(type: Type) -> bool:
    return type in (SHAPE, SIZE, VALUE_SHAPE)


EXTENTS = TypeConstraint("an extent tensor such as tensor<?xindex>", is_extent_tensor)
SHAPED = TypeConstraint("a tensor or a memref", lambda type: isinstance(type, ShapedType))
ANY_SHAPE = exactly(SHAPE) | EXTENTS
ANY_SIZE = exactly(SIZE) | exactly(index)
SHAPE_OR_SIZE = exactly(SHAPE) | exactly(SIZE)


def by_default(infer: Callable[[Op], T]) -> Callable[[Op], T | None]:
    """Inference for an op that may state either spelling of its result, which its verifier then checks."""
    return lambda op: None if op.results else infer(op)


def takes_errors(op: Op) -> bool:
    return any(map(holds_errors, types_of(op.operands)))


infer_size = by_default(lambda op: SIZE if takes_errors(op) else index)
infer_shape = by_default(lambda op: SHAPE if takes_errors(op) else extent_tensor())


def verify_propagates(op: Op) -> None:
    wanted = SIZE if op.result.type is index else SHAPE
    message = f"has an operand that may be an error, so it must give {wanted} to pass that on, not {op.result.type}."
    require(holds_errors(op.result.type) or not takes_errors(op), message)


def gives_errors(op: Op, *constants: Array) -> bool:
    """An op whose results can all hold an error never traps."""
    return bool(op.results) and all(map(holds_errors, types_of(op.results)))
