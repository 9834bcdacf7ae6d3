"""An element-wise op whose result is only a part of a concatenation writes straight into that."""

from __future__ import annotations

from tensorlab.conversions.building import dims, indexing
from tensorlab.conversions.linalg_to_loops.nests import loops_for
from tensorlab.dialects._boxes import boxed
from tensorlab.dialects._shaped import shaped
from tensorlab.dialects.linalg.structure import shape_of
from tensorlab.dialects.tensor.sizes import empty
from tensorlab.ir import Op, Value
from tensorlab.passes.linalg.producers import Producers
from tensorlab.rewrite import Rewriter

CONCAT = "tensor.concat"


def computed_in_place(producers: Producers, op: Op, builder: Rewriter) -> Value | None:
    """Only for constant sizes, which need no test when the program runs."""
    found = [producers.of(part, builder) for part in op.operands]
    involved = [op.result, *op.operands, *(x for producer in found if producer for x in producer.operands)]
    if not any(found) or any(None in shape_of(x.type) for x in involved):
        return None
    type, axis = shaped(op.result), op["dim"]
    whole, offsets = empty(builder, type, type.static_shape), [0] * type.rank
    for part, producer in zip(op.operands, found, strict=True):
        shape = shaped(part).static_shape
        if producer:
            *maps, own = producer.maps
            shifted = indexing(type.rank, [loop + offset for loop, offset in zip(own.results, offsets, strict=True)])
            sizes = [shape[own.results.index(loop)] for loop in dims(type.rank)]
            (whole,) = loops_for(op, builder, producer._replace(outputs=(whole,), maps=(*maps, shifted)), sizes)
        elif shape[axis]:
            whole = boxed(builder, "tensor.insert_slice", [part, whole], type, offsets, shape, [1] * type.rank)
        offsets[axis] += shape[axis]
    return whole
