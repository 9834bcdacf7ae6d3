"""The rules that give one op the best types that its operands allow, and that settle questions about shapes."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from tensorlab import ir
from tensorlab.analysis.elementwise import chooses_whole, same_shaped
from tensorlab.dialects._mixed import entries, split_entries, static_entries
from tensorlab.dialects._reassociation import collapsed_dims
from tensorlab.dialects._shaped import joined, known_size, shaped, with_sizes
from tensorlab.dialects.shape import is_extent_tensor
from tensorlab.dialects.tensor.padding import padded_dims
from tensorlab.ir import Op, OpDecl, Region, Type, Value
from tensorlab.ir.declaration import flatten_groups
from tensorlab.ir.verifier import check_op
from tensorlab.passes.shape.specialize.knowledge import (
    best_type,
    converted,
    extents,
    is_cast,
    is_open,
    narrowest,
    widest,
)
from tensorlab.rewrite import OpRule, Rewriter, rule


def best_types(values: Sequence[Value], builder: Rewriter) -> list[Type]:
    return [best_type(value, builder) for value in values]


def all_converted(builder: Rewriter, values: Sequence[Value], types: Sequence[Type]) -> list[Value]:
    return [converted(builder, value, type) for value, type in zip(values, types, strict=True)]


def retyped(
    op: Op, builder: Rewriter, operands: Sequence[Value], types: Sequence[Type], regions: Sequence[Region] | None = None
) -> list[Value] | None:
    """Builds the op with new operands and result types, cast back for its users. Declines what it cannot take."""
    results = [Value(type, old.name) for old, type in zip(op.results, types, strict=True)]
    if ir.types_of([*operands, *results]) == ir.types_of(op.operands + op.results):
        return None
    new = op.replace(operands=operands, results=results, regions=regions, location=builder.location)
    try:
        check_op(new)
    except ir.Error:
        return None
    return all_converted(builder, builder.add(new).results, ir.types_of(op.results))


def inferred_types(op: Op, builder: Rewriter) -> tuple[list[Value], list[Type]]:
    """The operands at their best types, and the result types that the op's declaration gives for them."""
    together = same_shaped(op)
    shared = best_types(together, builder)
    alike = op.operands[1:] if chooses_whole(op) else op.operands if "same_type" in op.decl.traits else ()

    def best(value: Value) -> Type:
        if value in together:
            return narrowest(best_type(value, builder), *shared)
        return reduce(widest, best_types(alike if value in alike else [value], builder))

    operands = all_converted(builder, op.operands, [best(value) for value in op.operands])
    types = [best(value) for value in op.results]
    try:
        inferred = op.decl.infer_results(op.replace(operands=operands))
    except ir.Error:
        inferred = None
    return operands, list(map(narrowest, types, inferred)) if inferred and len(inferred) == len(types) else types


def _refine(op: Op, builder: Rewriter) -> list[Value] | None:
    if is_cast(op) or not any(map(is_open, ir.types_of(op.operands + op.results))):
        return None
    return retyped(op, builder, *inferred_types(op, builder))


def _has_own_types(decl: OpDecl) -> bool:
    """Whether checking the op alone shows if new types suit it."""
    return decl.traits.isdisjoint(("unknown", "terminator", "call", "loop")) and not decl.verify_in


def _with_constants(op: Op, builder: Rewriter, name: str) -> Op:
    """The op with the constant sizes in one of its lists moved from its operands into its attribute."""
    sizes = [known_size(each, builder) if isinstance(each, Value) else None for each in entries(op, name)]
    groups = {slot.name: [*group] for slot, group in zip(op.decl.operands, op.decl.operand_groups(op), strict=True)}
    attrs: dict[str, object] = {}
    groups[name], attrs[f"static_{name}"] = split_entries(
        [each if size is None else size for each, size in zip(entries(op, name), sizes, strict=True)]
    )
    return op.replace(operands=flatten_groups(op.decl, [*groups.values()], attrs), attrs=attrs)


def _with_source(op: Op, builder: Rewriter, source: Type, result: Type) -> list[Value] | None:
    return retyped(op, builder, [converted(builder, op.operands[0], source), *op.operands[1:]], [result])


@rule("tensor.extract_slice | tensor.insert_slice")
def constant_slice(op: Op, builder: Rewriter) -> list[Value] | None:
    """Moves constant sizes into the op's attribute, and so into the type of the slice."""
    given = [known_size(value, builder) for value in op["sizes"]]
    if given.count(None) == len(given):
        return None
    part = op.result if op.name == "tensor.extract_slice" else op["source"]
    type = shaped(part).with_shape(with_sizes(shaped(part).shape, given))
    source, result = (op["source"].type, type) if part is op.result else (type, op.result.type)
    return _with_source(_with_constants(op, builder, "sizes"), builder, source, result)


@rule("tensor.collapse_shape(source)")
def known_collapse(source: Value, op: Op, builder: Rewriter) -> list[Value] | None:
    type = best_type(source, builder)
    assert isinstance(type, ir.TensorType)
    return _with_source(op, builder, type, type.with_shape(collapsed_dims(type.shape, op["reassociation"])))


@rule("tensor.expand_shape")
def known_expansion(op: Op, builder: Rewriter) -> list[Value] | None:
    op = _with_constants(op, builder, "output_shape")
    dims = joined(shaped(op.result).shape, static_entries(op, "output_shape")) or ()
    source = shaped(op["src"]).with_shape(collapsed_dims(dims, op["reassociation"]))
    return _with_source(op, builder, source, shaped(op.result).with_shape(dims))


@rule("tensor.pad")
def known_padding(op: Op, builder: Rewriter) -> list[Value] | None:
    op, type = _with_constants(_with_constants(op, builder, "low"), builder, "high"), shaped(op.result)
    source = best_type(op["source"], builder)
    dims = padded_dims(op.replace(operands=[Value(source), *op.operands[1:]]))
    return _with_source(op, builder, source, narrowest(type, type.with_shape(dims)))


@rule("tensor.reshape(source, shape)")
def known_target(shape: Value, op: Op, builder: Rewriter) -> list[Value] | None:
    type = shaped(op.result)
    operands = all_converted(builder, op.operands, best_types(op.operands, builder))
    return retyped(op, builder, operands, [narrowest(type, type.with_shape(extents(shape, builder)))])


@rule("shape.get_extent(shape, axis) | tensor.extract(shape, axis)")
def combined_extent(shape: Value, axis: Value, op: Op, builder: Rewriter) -> Value | None:
    """An extent of a broadcast, say, may be known although others are not."""
    known = extents(shape, builder) if is_extent_tensor(shape.type) else None
    position = known_size(axis, builder)
    if known is None or position is None or position >= len(known) or known[position] is None:
        return None
    return builder.constant(known[position], op.result.type, "shape")


@rule("shape.reduce(shape, *inits)")
def unroll_reduce(shape: Value, inits: Sequence[Value], op: Op, builder: Rewriter) -> list[Value] | None:
    def iteration(carries: Sequence[Value], axis: int) -> Sequence[Value]:
        body = ir.Cloner().region(op.regions[0]).entry
        position = builder.constant(axis, ir.index)
        extent = builder.shape.get_extent(shape, position, results=body.args[1].type)
        return builder.inline(body, [position, extent, *carries])

    known = extents(shape, builder) if builder.constant_of(shape) else None
    return None if known is None else list(reduce(iteration, range(len(known)), inits))


RULES = [
    constant_slice,
    known_collapse,
    known_expansion,
    known_padding,
    known_target,
    combined_extent,
    unroll_reduce,
    OpRule("refine-types", _has_own_types, _refine),
]
