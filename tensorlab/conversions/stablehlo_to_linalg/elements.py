"""Single elements: reading or replacing one of a tensor, and running an op's region on some."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tensorlab.conversions.stablehlo_to_linalg.scalars import SIGN_CAST, as_index, literal, rule_for
from tensorlab.dialects._shaped import shaped
from tensorlab.dialects.tensor.sizes import Size, as_value
from tensorlab.ir import Block, DenseAttr, Op, UnsupportedError, Value, constant_of
from tensorlab.ir.numbers import known_array
from tensorlab.passes.meanings import is_scalar_function, traced
from tensorlab.rewrite import Rewriter


def splat_of(builder: Rewriter, x: Value) -> Any:
    """The number that each element of a tensor is known to be, or `None`. An unsigned one was made by a fill."""
    made = builder.definition(x)
    while made and made.name in ("linalg.fill", SIGN_CAST) and made.operands:
        made = builder.definition(made.operands[0])
    constant = constant_of(made)
    if isinstance(constant, DenseAttr):
        return constant.data.astype(x.type.dtype)[()] if constant.is_splat else None
    return None if (number := known_array(constant)) is None else number.astype(x.type.dtype)


def element(builder: Rewriter, x: Value, at: Sequence[Size] = ()) -> Value:
    if (number := splat_of(builder, x)) is not None:
        return literal(builder, number, x.type.scalar)
    return builder.create("tensor.extract", [x, *[as_value(builder, i) for i in at]], results=x.type.scalar).result


def replaced(builder: Rewriter, x: Value, at: Sequence[Size], new: Value) -> Value:
    return builder.create("tensor.insert", [new, x, *[as_value(builder, i) for i in at]], results=x.type).result


def index_in(builder: Rewriter, x: Value, at: Sequence[Size] = ()) -> Value:
    return as_index(builder, element(builder, x, at))


def listed_sizes(builder: Rewriter, shape: Value) -> list[Size]:
    """The entries of a tensor of sizes."""
    made = builder.definition(shape)
    if isinstance(constant := constant_of(made), DenseAttr) and all(0 <= n < 1 << 63 for n in constant.value.tolist()):
        return [*constant.value.tolist()]
    if made and made.name == "tensor.concat":
        return [size for part in made.operands for size in listed_sizes(builder, part)]
    if made and made.name == "tensor.from_elements":
        return [as_index(builder, size) for size in made.operands]
    return [index_in(builder, shape, [axis]) for axis in range(shaped(shape).static_shape[0])]


def combined(builder: Rewriter, block: Block, elements: Sequence[Value]) -> list[Value]:
    """What a region of tensors without dimensions gives for these elements."""
    scalars = dict(zip(block.args, elements, strict=True))

    def scalar(x: Value) -> Value:
        if x not in scalars:  # It is from outside the region.
            scalars[x] = element(builder, x)
        return scalars[x]

    for op in block.ops[:-1]:
        if any(getattr(x.type, "dims", ()) != () for x in op.operands + op.results):
            raise _unsupported(op)
        scalars.update(zip(op.results, _on_scalars(builder, op, [*map(scalar, op.operands)]), strict=True))
    return [*map(scalar, block.terminator.operands)]


def _on_scalars(builder: Rewriter, op: Op, xs: Sequence[Value]) -> Sequence[Value]:
    types = [result.type.scalar for result in op.results]
    if rule := rule_for(op.decl):
        return [rule(builder, op, *xs)]
    if (array := known_array(constant_of(op))) is not None:
        return [literal(builder, array[()], types[0])]
    if op.name == "stablehlo.optimization_barrier":
        return xs
    if op.name.startswith(("arith.", "math.")) and "elementwise" in op.decl.traits:
        return builder.create(op.decl, xs, attrs=op.attrs, results=types).results
    if is_scalar_function(op):
        return traced(op.replace(operands=xs, results=map(Value, types)), builder)
    raise _unsupported(op)


def _unsupported(op: Op) -> UnsupportedError:
    return UnsupportedError(f"has '{op.name}' in its region, which cannot become loops.")
