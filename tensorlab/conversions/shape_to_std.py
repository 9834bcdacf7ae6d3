"""Lowering computations on shapes to `arith`, `scf` and `tensor`.

An extent tensor and an `index` are plain data. A `!shape.shape` or a `!shape.size` may also be an
error, which those dialects cannot express, so the ops that take or give one are left alone.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from tensorlab import ir
from tensorlab.dialects.tensor.sizes import cast_to
from tensorlab.ir import Module, Op, TensorType, Type, Value, index
from tensorlab.passes.shape.constraints import constraint_to_requirement
from tensorlab.rewrite import Log, Rewriter, rewrite_greedily, rule

_EXTENTS = TensorType((None,), index)


@rule("shape.num_elements(shape)")
def num_elements_to_reduce(shape: Value, op: Op, builder: Rewriter) -> Any:
    type = op.result.type
    extent = index if isinstance(shape.type, TensorType) else "!shape.size"
    if extent is index and type is not index:
        return builder.shape.index_to_size(builder.shape.num_elements(shape, results=index))
    one = builder.constant(1, type, "shape")
    body = builder.region(
        [index, extent, type], lambda _, size, product: builder.shape.mul(size, product, results=type), "shape.yield"
    )
    return builder.create("shape.reduce", [shape, one], results=type, regions=[body])


def shape_to_shape_lowering(module: Module, log: Log) -> Module:
    """Writes `shape.num_elements` as a `shape.reduce`."""
    return rewrite_greedily(module, [num_elements_to_reduce], log)


# Pieces of the lowerings.


def _listing(builder: Rewriter, extents: Sequence[Value], type: Type) -> Any:
    return cast_to(builder, builder.tensor.from_elements(extents, results=TensorType((len(extents),), index)), type)


def _rank(builder: Rewriter, shape: Value) -> Any:
    return builder.tensor.dim(shape, builder.constant(0, index))


def _highest_rank(builder: Rewriter, shapes: Sequence[Value]) -> Any:
    return reduce(builder.arith.maxui, [_rank(builder, shape) for shape in shapes])


def _generate(builder: Rewriter, rank: Value, extent: Callable[[Value], Value], type: Type) -> Any:
    """The shape whose extent on each axis is `extent(axis)`."""
    body = builder.region([index], extent, "tensor.yield")
    shape = builder.create("tensor.generate", [rank], results=_EXTENTS, regions=[body]).result
    return cast_to(builder, shape, type)


def _if(builder: Rewriter, condition: Value, then: Callable[[], Value], otherwise: Callable[[], Value]) -> Value:
    regions = [builder.region([], body, "scf.yield") for body in (then, otherwise)]
    return builder.create("scf.if", [condition], regions=regions).result


def _for_each_axis(builder: Rewriter, rank: Value, body: Callable[..., Any], inits: Sequence[Value]) -> Op:
    region = builder.region([index, *ir.types_of(inits)], body, "scf.yield")
    bounds = builder.constant(0, index), rank, builder.constant(1, index)
    return builder.create("scf.for", [*bounds, *inits], regions=[region])


def _on_all_axes(builder: Rewriter, rank: Value, tests: Callable[[Value], list[Value]]) -> Value:
    true = builder.constant(True, ir.i1)
    return _for_each_axis(
        builder, rank, lambda axis, so_far: reduce(builder.arith.andi, tests(axis), so_far), [true]
    ).result


def _equal(builder: Rewriter, a: Value, b: Value) -> Any:
    return builder.arith.cmpi(a, b, predicate="eq")


def _aligned_extents(builder: Rewriter, shapes: Sequence[Value], rank: Value, axis: Value) -> list[Value]:
    """Each shape's extent on an axis, once ones are put in front of it to bring it up to this rank."""

    def extent(shape: Value) -> Value:
        missing = builder.arith.subi(rank, _rank(builder, shape))
        return _if(
            builder,
            builder.arith.cmpi(axis, missing, predicate="ult"),
            lambda: builder.constant(1, index),
            lambda: builder.tensor.extract(shape, builder.arith.subi(axis, missing)),
        )

    return [extent(shape) for shape in shapes]


def _broadcast_extent(builder: Rewriter, extents: Sequence[Value]) -> Value:
    """The last that is not one. The largest would be wrong, since a one also stretches to zero."""
    one = builder.constant(1, index)
    return reduce(lambda joint, extent: builder.arith.select(_equal(builder, extent, one), joint, extent), extents)


# The lowerings.


@rule("shape.const_shape")
def lower_const_shape(op: Op, builder: Rewriter) -> Any:
    return _listing(builder, [builder.constant(int(extent), index) for extent in op["shape"]], op.result.type)


@rule("shape.any(first, *_) | shape.to_extent_tensor(first)")
def lower_to_cast(first: Value, op: Op, builder: Rewriter) -> Any:
    return cast_to(builder, first, op.result.type) if ir.compatible(first.type, op.result.type) else None


@rule("shape.shape_of(value)")
def lower_shape_of(value: Value, op: Op, builder: Rewriter) -> Any:
    if not isinstance(value.type, ir.ShapedType) or isinstance(value.type, ir.VectorType):
        return None
    dialect = builder.tensor if isinstance(value.type, TensorType) else builder.memref
    if value.type.dims is None:
        return _generate(builder, dialect.rank(value), lambda axis: dialect.dim(value, axis), op.result.type)
    extents = [
        dialect.dim(value, builder.constant(axis, index)) if size is None else builder.constant(size, index)
        for axis, size in enumerate(value.type.dims)
    ]
    return _listing(builder, extents, op.result.type)


@rule("shape.reduce(shape, *inits)")
def lower_reduce(shape: Value, inits: Sequence[Value], op: Op, builder: Rewriter) -> Any:
    def body(axis: Value, *carries: Value) -> Sequence[Value]:
        return builder.inline(op.body, [axis, builder.tensor.extract(shape, axis), *carries])

    return _for_each_axis(builder, _rank(builder, shape), body, inits)


@rule("shape.shape_eq")
def lower_shape_eq(op: Op, builder: Rewriter) -> Any:
    def same(a: Value, b: Value) -> Value:
        def tests(axis: Value) -> list[Value]:
            return [_equal(builder, builder.tensor.extract(a, axis), builder.tensor.extract(b, axis))]

        rank = _rank(builder, a)
        same_rank = _equal(builder, rank, _rank(builder, b))
        return _if(builder, same_rank, lambda: _on_all_axes(builder, rank, tests), lambda: same_rank)

    answers = [same(op.operands[0], other) for other in op.operands[1:]]
    return reduce(builder.arith.andi, answers) if answers else True


@rule("shape.broadcast")
def lower_broadcast(op: Op, builder: Rewriter) -> Any:
    def extent(axis: Value) -> Value:
        return _broadcast_extent(builder, _aligned_extents(builder, op.operands, rank, axis))

    rank = _highest_rank(builder, op.operands)
    return _generate(builder, rank, extent, op.result.type)


@rule("shape.is_broadcastable")
def lower_is_broadcastable(op: Op, builder: Rewriter) -> Any:
    def tests(axis: Value) -> list[Value]:
        extents = _aligned_extents(builder, op.operands, rank, axis)
        joint, one = _broadcast_extent(builder, extents), builder.constant(1, index)
        return [builder.arith.ori(_equal(builder, each, one), _equal(builder, each, joint)) for each in extents]

    if len(op.operands) < 2:
        return True
    rank = _highest_rank(builder, op.operands)
    return _on_all_axes(builder, rank, tests)


@rule("shape.split_at(shape, position)")
def lower_split_at(shape: Value, position: Value, op: Op, builder: Rewriter) -> Any:
    arith, rank = builder.arith, _rank(builder, shape)
    from_end = arith.cmpi(position, builder.constant(0, index), predicate="slt")
    cut = arith.select(from_end, arith.addi(position, rank), position)
    head, tail = ir.types_of(op.results)
    return [
        _generate(builder, cut, lambda axis: builder.tensor.extract(shape, axis), head),
        _generate(
            builder, arith.subi(rank, cut), lambda axis: builder.tensor.extract(shape, arith.addi(axis, cut)), tail
        ),
    ]


@rule("shape.concat(a, b)")
def lower_concat(a: Value, b: Value, op: Op, builder: Rewriter) -> Any:
    def extent(axis: Value) -> Value:
        return _if(
            builder,
            builder.arith.cmpi(axis, cut, predicate="ult"),
            lambda: builder.tensor.extract(a, axis),
            lambda: builder.tensor.extract(b, builder.arith.subi(axis, cut)),
        )

    cut = _rank(builder, a)
    return _generate(builder, builder.arith.addi(cut, _rank(builder, b)), extent, op.result.type)


_LOWERINGS = [
    rule("shape.add(a, b) -> arith.addi(a, b)"),
    rule("shape.mul(a, b) -> arith.muli(a, b)"),
    rule("shape.div(a, b) -> arith.floordivsi(a, b)"),
    rule("shape.size_to_index(a) -> a"),
    rule("shape.get_extent(shape, axis) -> tensor.extract(shape, axis)"),
    num_elements_to_reduce,
    lower_const_shape,
    lower_to_cast,
    rule("shape.rank(shape) -> tensor.dim(shape, 0)", name="lower_rank"),
    lower_shape_of,
    rule(f"shape.dim(x, axis) -> shape.get_extent(shape.shape_of(x, results='{_EXTENTS}'), axis)", name="lower_dim"),
    lower_reduce,
    lower_shape_eq,
    lower_broadcast,
    lower_is_broadcastable,
    lower_split_at,
    lower_concat,
]


def _cannot_be_errors(op: Op) -> bool:
    return not any(isinstance(type, ir.DialectType) for type in ir.types_of(op.operands + op.results))


@rule("shape.const_size")
def lower_const_size(op: Op, builder: Rewriter) -> Any:
    return builder.shape.index_to_size(builder.constant(op["value"], index))


def convert_shape_to_std(module: Module, log: Log) -> Module:
    """Lowers the shape ops on extent tensors and indices to `arith`, `scf` and `tensor`.

    Constraints become `shape.cstr_require`. Other ops on `!shape.shape` and `!shape.size` stay.

    Unlike MLIR's pass, it also lowers `concat`, `div` and `num_elements`.
    """
    round_trip = rule("shape.size_to_index(shape.index_to_size(a)) -> a")
    plain = [lowering.where(_cannot_be_errors) for lowering in _LOWERINGS]
    return rewrite_greedily(module, [constraint_to_requirement, lower_const_size, round_trip, *plain], log)
