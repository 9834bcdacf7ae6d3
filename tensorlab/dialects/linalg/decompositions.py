"""What `softmax`, `pack` and `unpack` are made of, in structured ops and ops of `tensor`."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce

from tensorlab.dialects._boxes import boxed, whole_box
from tensorlab.dialects._mixed import split_entries
from tensorlab.dialects._shaped import shaped
from tensorlab.dialects.linalg import packing, softmax  # noqa: F401  A rule can only name ops that are declared.
from tensorlab.dialects.linalg.building import generic
from tensorlab.dialects.linalg.packing import Tiling
from tensorlab.dialects.linalg.structure import PARALLEL, REDUCTION, projection
from tensorlab.dialects.tensor.sizes import Size, cast_to, empty, exactly, sizes_of, stated_dims
from tensorlab.ir import Builder, MemRefType, Op, TensorType, Type, Value, f32, index
from tensorlab.rewrite import Rewriter, rule


@rule("linalg.softmax(source, dest)")
def decompose_softmax(source: Value, dest: Value, op: Op, builder: Rewriter) -> Sequence[Value]:
    """The largest of each row is subtracted first, so that no exponential overflows."""
    type, axis, build = shaped(source), op["dimension"], builder.arith
    others = [each for each in range(type.rank) if each != axis]
    every, row = projection(type.rank, range(type.rank)), projection(type.rank, others)
    along = [REDUCTION if each == axis else PARALLEL for each in range(type.rank)]
    sizes, wide = sizes_of(builder, source), f32 if type.dtype.itemsize < 4 else type.element

    def widened(x: Value) -> Value:
        return x if x.type is wide else builder.create("arith.extf", [x], results=wide).result

    def power(x: Value, largest: Value) -> Value:
        return builder.create("math.exp", [build.subf(widened(x), largest)]).result

    def by_row(start: float, inputs: Sequence[Value], body: Callable[..., Value]) -> Value:
        room = _new_array(builder, type, wide, [sizes[each] for each in others])
        (filled,) = builder.linalg.fill([builder.constant(start, wide)], [room]) or (room,)
        maps = [every, *[row] * len(inputs)]
        return (generic(builder, inputs, [filled], maps, along, body) or (filled,))[0]

    def share(x: Value, largest: Value, total: Value, old: Value) -> Value:
        quotient: Value = build.divf(power(x, largest), total)
        return quotient if old.type is wide else builder.create("arith.truncf", [quotient], results=old.type).result

    largest = by_row(-math.inf, [source], lambda x, old: build.maximumf(old, widened(x)))
    total = by_row(0, [source, largest], lambda x, largest, old: build.addf(old, power(x, largest)))
    results = generic(
        builder, [source, largest, total], [dest], [every, row, row, every], [PARALLEL] * type.rank, share
    )
    for each in (largest, total) if isinstance(type, MemRefType) else ():
        builder.memref.dealloc(each)
    return results


def _new_array(builder: Builder, like: Type, element: Type, sizes: Sequence[Size]) -> Value:
    kind = TensorType if isinstance(like, TensorType) else MemRefType
    return empty(builder, kind(stated_dims(sizes), element), sizes)


def _reassociation(tiling: Tiling) -> list[list[int]]:
    return [[tiling.packed_order[axis] for axis in group] for group in tiling.groups]


def _padded_sizes(builder: Builder, tiling: Tiling, packed: Sequence[Size]) -> list[Size]:
    return [reduce(partial(exactly, builder, "muli"), [packed[axis] for axis in group]) for group in tiling.groups]


@rule("linalg.pack(source, dest, *_)")
def decompose_pack(source: Value, dest: Value, op: Op, builder: Rewriter) -> Sequence[Value]:
    type, tiling, packed = shaped(source), Tiling.of(op, shaped(source)), sizes_of(builder, dest)
    full = _padded_sizes(builder, tiling, packed)
    if (value := op["padding_value"]) and (None in stated_dims(full) or stated_dims(full) != type.shape):
        pairs = enumerate(zip(full, sizes_of(builder, source), strict=True))
        operands, high = split_entries(
            [exactly(builder, "subi", *pair) if axis in tiling.inner else 0 for axis, pair in pairs]
        )
        dims = [
            None if size is None or extra < 0 else size + extra for size, extra in zip(type.shape, high, strict=True)
        ]
        region = builder.region([index] * type.rank, lambda *_: value, "tensor.yield")
        attrs = {"static_low": [0] * type.rank, "static_high": high}
        source = builder.tensor.pad(source, [], operands, region=region, results=type.with_shape(dims), **attrs)
    split = [packed[axis] for axis in tiling.split_order]
    operands, static = split_entries(split)
    tiles = builder.tensor.expand_shape(
        cast_to(builder, source, type.with_shape(stated_dims(full))),
        operands,
        reassociation=_reassociation(tiling),
        static_output_shape=static,
        results=type.with_shape(stated_dims(split)),
    )
    return builder.create("linalg.transpose", [tiles, dest], attrs={"permutation": tiling.packed_order}).results


@rule("linalg.unpack(source, dest, *_)")
def decompose_unpack(source: Value, dest: Value, op: Op, builder: Rewriter) -> Value:
    type, tiling, packed = shaped(dest), Tiling.of(op, shaped(dest)), sizes_of(builder, source)
    room = _new_array(builder, type, type.element, [packed[axis] for axis in tiling.split_order])
    (tiles,) = builder.linalg.transpose(source, room, permutation=tiling.split_order)
    dims = stated_dims(_padded_sizes(builder, tiling, packed))
    full: Value = builder.tensor.collapse_shape(
        tiles, reassociation=_reassociation(tiling), results=type.with_shape(dims)
    )
    if full.type is type and type.is_static:
        return full
    return boxed(builder, "tensor.extract_slice", [full], type, *whole_box(sizes_of(builder, dest)))


DECOMPOSITIONS = [decompose_softmax, decompose_pack, decompose_unpack]
