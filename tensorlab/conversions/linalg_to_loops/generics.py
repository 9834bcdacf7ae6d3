"""The other ops that work element by element, as `linalg.generic`, so that they fuse and become loops as it does."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import repeat

from tensorlab.conversions.building import Values, generated, indexing, mapped
from tensorlab.conversions.padding import with_fillers
from tensorlab.dialects._boxes import box, kept_axes
from tensorlab.dialects._mixed import entries, static_entries
from tensorlab.dialects._shaped import shaped, with_sizes
from tensorlab.dialects.tensor.sizes import as_value, empty, exactly, require_equal, sizes_of
from tensorlab.ir import Op, OpDecl, TensorType, Value, types_of
from tensorlab.ir.affine_maps import AffineMap
from tensorlab.ir.dialect import is_user_defined
from tensorlab.rewrite import OpRule, Rewriter, rule


def _pointwise(builder: Rewriter, inputs: Values, outputs: Values, rank: int, body: Callable[..., Values]) -> Values:
    """A scalar among the inputs stands for any shape."""
    maps = [AffineMap.identity(rank) if isinstance(x.type, TensorType) else indexing(rank, []) for x in inputs]
    return mapped(builder, inputs, outputs, maps, body)


def _works_on_scalars(decl: OpDecl) -> bool:
    is_elementwise = "elementwise" in decl.traits and not decl.regions and not is_user_defined(decl)
    return is_elementwise or decl.name == "builtin.unrealized_conversion_cast"


def _elementwise(op: Op, builder: Rewriter) -> Values | None:
    tensors = [value for value in op.operands if isinstance(value.type, TensorType)]
    if not tensors or not all(isinstance(x.type, TensorType) and x.type.is_ranked for x in (*tensors, *op.results)):
        return None
    if not all(slot.constraint.accepts(op.results[0].type.scalar) for slot in op.decl.results[:1]):
        return None
    if len({shaped(x).rank for x in (*tensors, *op.results)}) > 1:
        return None
    sizes, types = sizes_of(builder, tensors[0]), [result.type.scalar for result in op.results]

    def body(*elements: Value) -> Values:
        return builder.create(op.decl, elements, attrs=op.attrs, results=types).results

    return _pointwise(builder, op.operands, [empty(builder, x.type, sizes) for x in op.results], len(sizes), body)


@rule("tensor.generate")
def generate_as_generic(op: Op, builder: Rewriter) -> Value:
    sizes = with_sizes(shaped(op.result).shape, op.operands)
    return generated(builder, op.result.type, sizes, partial(_yielded, builder, op))


@rule("tensor.pad")
def pad_as_generic(op: Op, builder: Rewriter) -> Value:
    source, pads = op["source"], list(zip(entries(op, "low"), entries(op, "high"), repeat(0)))
    element, filler = partial(builder.tensor.extract, source), partial(_yielded, builder, op)
    return with_fillers(builder, op.result.type, sizes_of(builder, source), pads, element, filler)


def _yielded(builder: Rewriter, op: Op, at: Values) -> Value:
    return builder.inline(op.body, at)[0]


@rule("loop.write_slice")
def write_slice_as_generic(op: Op, builder: Rewriter) -> Values:
    """It has no outputs, since an op's operands are all tensors or all memrefs."""
    value, memref, *operands = op.operands
    offsets, sizes, strides = box(op, operands)
    axes = kept_axes(static_entries(op, "sizes"), shaped(value).shape) or []
    for axis, size in zip(axes, sizes_of(builder, value), strict=True):
        require_equal(builder, size, sizes[axis])

    def body(element: Value) -> Values:
        place = list(offsets)
        for loop, axis in enumerate(axes):
            step = exactly(builder, "muli", builder.linalg.index(dim=loop), strides[axis])
            place[axis] = exactly(builder, "addi", step, offsets[axis])
        builder.memref.store(element, memref, [as_value(builder, each) for each in place])
        return []

    return _pointwise(builder, [value], [], len(axes), body)


@rule("builtin.unrealized_conversion_cast(builtin.unrealized_conversion_cast(source))")
def cast_and_back(source: Value, op: Op) -> Value | None:
    """Between two fused ops, an unsigned element is given its sign and loses it again."""
    return source if types_of(op.results) == (source.type,) else None


AS_GENERICS = [
    OpRule("elementwise-as-generic", _works_on_scalars, _elementwise),
    generate_as_generic,
    pad_as_generic,
    write_slice_as_generic,
    cast_and_back,
]
