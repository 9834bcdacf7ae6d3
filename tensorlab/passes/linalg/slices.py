"""A slice of an element-wise op is that op on slices of its inputs, which is less work and can be fused further."""

from __future__ import annotations

from tensorlab.dialects._boxes import box, boxed
from tensorlab.dialects._shaped import shaped
from tensorlab.dialects.linalg.building import generic
from tensorlab.dialects.linalg.structure import shape_of
from tensorlab.dialects.tensor.sizes import empty
from tensorlab.ir import Op, Value
from tensorlab.ir.affine import Constant, Dim
from tensorlab.ir.affine_maps import AffineMap
from tensorlab.passes.linalg.bodies import iteration, subscript
from tensorlab.passes.linalg.producers import Producers
from tensorlab.rewrite import Rewriter

SLICE = "tensor.extract_slice"


def slice_of_producer(producers: Producers, op: Op, builder: Rewriter) -> Value | None:
    """Only for constant sizes and offsets, which need no test when the program runs."""
    (source, *dynamic), type = op.operands, shaped(op.result)
    if dynamic or type.rank != shaped(source).rank or not (producer := producers.of(source, builder)):
        return None
    is_plain = all(isinstance(expr, Dim | Constant) for map in producer.maps for expr in map.results)
    if not is_plain or any(None in shape_of(x.type) for x in producer.operands):
        return None
    ranges = dict(zip(producer.maps[-1].results, zip(*box(op, ()), strict=True), strict=True))

    def part(x: Value, map: AffineMap) -> Value:
        whole = [(0, size, 1) for size in shape_of(x.type)]
        rows = [ranges.get(expr, row) for expr, row in zip(map.results, whole, strict=True)]
        if rows == whole:
            return x
        offsets, sizes, strides = zip(*rows, strict=True)
        return boxed(builder, SLICE, [x], shaped(x).with_shape(sizes), offsets, sizes, strides)

    def old_index(loop: int) -> Value:
        offset, _, stride = ranges[Dim(loop)]
        return subscript(builder, Dim(loop) * stride + offset, lambda at: builder.linalg.index(dim=at))

    def body(*elements: Value) -> list[Value]:
        return iteration(builder, producer.body, elements.__getitem__, old_index)

    inputs, output = [*map(part, producer.inputs, producer.maps)], empty(builder, type, type.static_shape)
    return generic(builder, inputs, [output], producer.maps, producer.iterators, body)[0]
