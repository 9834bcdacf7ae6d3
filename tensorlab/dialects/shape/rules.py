"""The canonical rules for shapes and sizes that are known in part. Those known in full fold by running."""

from __future__ import annotations

from tensorlab.dialects._shaped import known_integer
from tensorlab.dialects.shape.dialect import SHAPE, extent_tensor, is_extent_tensor, shape, stated_rank
from tensorlab.dialects.shape.static import known_extents, may_be_error, surely_broadcast, surely_differ
from tensorlab.ir import Op, Shape, ShapedType, TensorType, Type, Value, compatible, i1, index
from tensorlab.rewrite import Rewriter, rule

IDENTITIES = [
    rule("shape.add(x, 0) -> x"),
    rule("shape.mul(x, 1) -> x"),
    rule("shape.div(x, 1) -> x"),
    rule("shape.max(x, x) -> x"),
    rule("shape.min(x, x) -> x"),
    rule("shape.meet(x, x) -> x"),
    rule("shape.size_to_index(x) -> x"),  # Like all of these, only where that keeps the type.
    rule("shape.to_extent_tensor(x) -> x"),
    rule("shape.size_to_index(shape.index_to_size(x)) -> x"),
    rule("shape.add(x, ub.poison()) | shape.mul(x, ub.poison()) -> ub.poison()", name="poison_spreads"),
    # The way through the plain type is where an error would be raised.
    rule(
        "shape.index_to_size(shape.size_to_index(x)) | shape.from_extent_tensor(shape.to_extent_tensor(x)) -> x",
        where=lambda x, builder: not may_be_error([x], builder),
        name="plain_and_back",
    ),
]


def _converted(value: Value, type: Type, builder: Rewriter) -> Value | None:
    """A shape in another spelling, unless the two types disagree on its rank."""
    if value.type is type:
        return value
    if SHAPE not in (value.type, type) and not compatible(value.type, type):
        return None
    to_tensor = "shape.to_extent_tensor" if value.type is SHAPE else "tensor.cast"
    return builder.create("shape.from_extent_tensor" if type is SHAPE else to_tensor, [value], results=type).result


def _constant(extents: Shape | None, type: Type, builder: Rewriter) -> Value | None:
    if extents is None or None in extents or stated_rank(type) not in (None, len(extents)):
        return None
    return builder.constant(extents, type, shape)


def _size(number: int | None, op: Op, builder: Rewriter) -> Value | None:
    return None if number is None else builder.constant(number, op.result.type, shape)


# What types tell.


@rule("shape.shape_of")
def static_shape(op: Op, builder: Rewriter) -> Value | None:
    type = op["arg"].type
    return _constant(type.dims, op.result.type, builder) if isinstance(type, ShapedType) else None


@rule("shape.rank(x)")
def known_rank(x: Value, op: Op, builder: Rewriter) -> Value | None:
    extents = known_extents(x, builder)
    return _size(None if extents is None else len(extents), op, builder)


@rule("shape.get_extent | shape.dim")
def known_extent(op: Op, builder: Rewriter) -> Value | None:
    source, position = op.operands[0], known_integer(op.operands[1], builder)
    extents = (op["value"].type.dims if op.name == "shape.dim" else known_extents(source, builder)) or ()
    return _size(extents[position], op, builder) if position is not None and 0 <= position < len(extents) else None


@rule("shape.any")
def any_known(op: Op, builder: Rewriter) -> Value | None:
    if may_be_error(op.operands, builder):
        return None
    constants = (_constant(known_extents(value, builder), op.result.type, builder) for value in op.operands)
    return next(filter(None, constants), None)


@rule("shape.shape_eq")
def known_equality(op: Op, builder: Rewriter) -> bool | None:
    if len(set(op.operands)) < 2:
        return True
    return False if surely_differ([known_extents(value, builder) for value in op.operands]) else None


# Broadcasting.


def telling_operands(op: Op, builder: Rewriter) -> list[Value]:
    """The operands that bear on a broadcast: not repeats, and not the shapes of scalars."""
    return [value for value in dict.fromkeys(op.operands) if known_extents(value, builder) != ()]


def surely_broadcastable(op: Op, builder: Rewriter) -> bool:
    shapes = [known_extents(value, builder) for value in telling_operands(op, builder)]
    return not may_be_error(op.operands, builder) and (len(shapes) < 2 or surely_broadcast(shapes) is not None)


@rule("shape.is_broadcastable")
def known_broadcastable(op: Op, builder: Rewriter) -> bool | None:
    if surely_broadcastable(op, builder):
        return True
    if len(telling_operands(op, builder)) > 1:
        return None
    # A shape broadcasts with itself. It may be an error instead, which the constraint still raises.
    builder.create("shape.cstr_broadcastable", telling_operands(op, builder) * 2)
    return True


@rule("shape.broadcast")
def trivial_broadcast(op: Op, builder: Rewriter) -> Value | None:
    shapes, type = telling_operands(op, builder), op.result.type
    if len(shapes) == 1:
        return _converted(shapes[0], type, builder)
    return None if shapes else _constant((), type, builder)


@rule("shape.broadcast | shape.is_broadcastable | shape.cstr_broadcastable")
def needless_operands(op: Op, builder: Rewriter) -> Op | None:
    shapes = telling_operands(op, builder)
    return op.replace(operands=shapes) if 2 <= len(shapes) < len(op.operands) else None


@rule("shape.broadcast")
def merge_constants(op: Op, builder: Rewriter) -> Op | None:
    known = {value: known_extents(value, builder) for value in op.operands}
    constants = {value: extents for value, extents in known.items() if extents is not None and None not in extents}
    if len(constants) < 2 or (joint := surely_broadcast([*constants.values()])) is None:
        return None
    merged = builder.constant(joint, extent_tensor(len(joint)), shape)
    return op.replace(operands=[*(value for value in op.operands if value not in constants), merged])


@rule("shape.broadcast")
def broadcast_rank(op: Op, builder: Rewriter) -> Value | None:
    """The result has the largest rank of the operands, which its type can then tell."""
    ranks = [rank for value in op.operands if (rank := stated_rank(value.type)) is not None]
    if op.result.type is not extent_tensor() or not ranks or len(ranks) < len(op.operands):
        return None
    ranked = builder.create(op.decl, op.operands, attrs=op.attrs, results=extent_tensor(max(ranks)))
    return _converted(ranked.result, op.result.type, builder)


# Where shapes meet tensors.


@rule(
    "shape.broadcast | shape.is_broadcastable | shape.cstr_broadcastable | shape.cstr_eq | shape.shape_eq | shape.any"
    " | shape.concat | shape.split_at | shape.rank | shape.num_elements | shape.get_extent | shape.reduce"
    " | shape.from_extent_tensor | shape.to_extent_tensor"
)
def forgetful_casts(op: Op, builder: Rewriter) -> Op | None:
    """These ops take a shape of any rank, so they need no cast that hides it."""

    def uncast(value: Value) -> Value:
        cast = builder.definition(value) if value.type is extent_tensor() else None
        hides = cast and cast.name == "tensor.cast" and is_extent_tensor(cast.operands[0].type)
        return cast.operands[0] if cast and hides else value

    shapes = op.operands[:1] if op.regions else op.operands  # A reduction's accumulators must keep their types.
    operands = (*map(uncast, shapes), *op.operands[len(shapes) :])
    return None if operands == op.operands else op.replace(operands=operands)


@rule("shape.to_extent_tensor(shape.from_extent_tensor(x))")
def extents_and_back(x: Value, op: Op, builder: Rewriter) -> Value | None:
    return _converted(x, op.result.type, builder)


@rule("shape.shape_of(tensor.reshape(x, extents))")
def shape_of_reshape(extents: Value, op: Op, builder: Rewriter) -> Value | None:
    if extents.type.scalar is not index:
        cast = "arith.index_castui" if extents.type.scalar is i1 else "arith.index_cast"  # True is 1, not -1.
        extents = builder.create(cast, [extents], results=index).result
    return _converted(extents, op.result.type, builder)


@rule("tensor.cast(shape.shape_of(x))")
def cast_of_shape_of(x: Value, op: Op, builder: Rewriter) -> Op | None:
    type, dims = op.result.type, x.type.dims if isinstance(x.type, ShapedType) else None
    fits = dims is not None and type in (extent_tensor(), extent_tensor(len(dims)))
    return builder.create("shape.shape_of", [x], results=type) if fits else None


@rule("tensor.extract(shape.shape_of(x), position)")
def extract_from_shape_of(x: Value, position: Value, builder: Rewriter) -> Op | None:
    has_dims = isinstance(x.type, TensorType) and x.type.dims != ()
    return builder.create("tensor.dim", [x, position]) if has_dims else None


shape.rules += [
    *IDENTITIES,
    forgetful_casts,
    static_shape,
    known_rank,
    known_extent,
    any_known,
    known_equality,
    known_broadcastable,
    trivial_broadcast,
    needless_operands,
    merge_constants,
    broadcast_rank,
    extents_and_back,
    shape_of_reshape,
    cast_of_shape_of,
    extract_from_shape_of,
]
