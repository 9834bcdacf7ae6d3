"""Spelling out what JAX's promise of valid indices means for a gradient, for `tl.grad`, which sees only loops."""

from __future__ import annotations

from functools import reduce
from typing import Any

from tensorlab.dialects.stablehlo import stablehlo
from tensorlab.dialects.stablehlo.checks import shape_of, type_of, without
from tensorlab.dialects.stablehlo.dialect import bit_width, kind_of
from tensorlab.dialects.stablehlo.indexing import IN_BOUNDS, Indexing
from tensorlab.dialects.stablehlo.numerics import integer_range
from tensorlab.dialects.stablehlo.sizes import is_static
from tensorlab.ir import IntegerType, Op, Value, i1
from tensorlab.passes.stablehlo.layout_rules import broadcast_to, reshaped, sliced
from tensorlab.rewrite import Rewriter, rule


@rule("stablehlo.gather(x, indices)")
def no_gradient_out_of_range(x: Value, indices: Value, op: Op, builder: Rewriter) -> Any:
    """A window that had to be clamped passes through integers, which have no gradient."""
    dims, type, build = Indexing.of(op), type_of(op.result), builder.stablehlo
    if IN_BOUNDS not in op.attrs or not is_static(op) or kind_of(type) != "f" or not dims.indexed:
        return None
    shape, fits = shape_of(indices), []
    for position, dim in enumerate(dims.indexed):
        ranges = [range(position, position + 1) if at == dims.vector else range(size) for at, size in enumerate(shape)]
        start = reshaped(sliced(indices, ranges, builder), without(shape, [dims.vector]), builder)
        last = min(shape_of(x)[dim] - op["slice_sizes"][dim], integer_range(start.type)[1])
        for direction, bound in ("GE", 0), ("LE", last):
            limit = builder.constant(bound, start.type, stablehlo)
            fits.append(build.compare(start, limit, comparison_direction=direction))
    arrangement = without(range(type.rank), dims.window)
    inside = broadcast_to(reduce(build.and_, fits), arrangement, type.with_scalar(i1), builder)
    attrs = {name: attr for name, attr in op.attrs.items() if name != IN_BOUNDS}
    windows = builder.create(op.decl, op.operands, attrs=attrs, results=type).result
    bits = build.bitcast_convert(windows, results=type.with_scalar(IntegerType(bit_width(type))))
    return build.select(inside, windows, build.bitcast_convert(bits, results=type))
