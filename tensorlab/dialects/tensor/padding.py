"""`tensor.pad`."""

from __future__ import annotations

import math
from functools import partial, reduce
from operator import and_

import numpy as np

from tensorlab.dialects._mixed import mixed_list, static_entries, verify_entries
from tensorlab.dialects._shaped import known_shape, misfit_if, shaped, with_sizes
from tensorlab.dialects.tensor.dialect import is_static, tensor, updated
from tensorlab.dialects.tensor.sources import generated, verify_element_body
from tensorlab.ir import Machine, Op, Shape, Values, compatible_shapes, counted, require
from tensorlab.ir.machine import Array

_SIDES = ("low", "high")


def padded_dims(op: Op) -> Shape:
    """What the source's type and the constant amounts say of the result's sizes."""
    rows = zip(shaped(op["source"]).shape, *(static_entries(op, side) for side in _SIDES), strict=True)
    return tuple([None if None in row else sum(row) for row in rows])


def is_uniform(op: Op) -> bool:
    """Whether all the padding is one value, because the body does not look at its indices."""
    indices = set(op.body.args)
    return all(indices.isdisjoint(inner.operands) for inner in op.walk())


def _verify(op: Op) -> None:
    source, result = shaped(op["source"]), shaped(op.result)
    for side in _SIDES:
        wanted, count = counted(source.rank, f"{side} amount"), len(static_entries(op, side))
        require(count == source.rank, f"needs {wanted} for {source}, not {count}.")
        verify_entries(op, side)
    dims = padded_dims(op)
    fits = len(dims) == result.rank and all(
        size in (None, stated) for size, stated in zip(dims, result.shape, strict=True)
    )
    require(fits, f"gives the sizes {['?' if size is None else size for size in dims]}, which {result} does not have.")
    require(source.element is result.element, f"cannot change the elements of {source} to {result.element}.")
    verify_element_body(op)


def _pad(machine: Machine, op: Op, source: Array, *operands: Array) -> Array:
    xp, type, rank = machine.xp, shaped(op.result), len(source.shape)
    static = static_entries(op, "low") + static_entries(op, "high")
    amounts = [int(machine.concrete(amount)) for amount in with_sizes(static, operands)]
    low, high = amounts[:rank], amounts[rank:]
    misfit_if(machine, min(amounts, default=0) < 0, f"pads by {low} and {high}, but no amount may be negative.")
    shape = known_shape(machine, [sum(row) for row in zip(low, source.shape, high, strict=True)], type)
    misfit_if(machine, not compatible_shapes(shape, type.dims), f"gives the shape {shape}, which is not a {type}.")
    if math.prod(shape) == math.prod(source.shape):
        return machine.derive(lambda source: source.reshape(shape), source)
    if is_uniform(op):
        (value,), widths = machine.region(op.regions[0], *np.zeros(rank, np.int64)), [*zip(low, high, strict=True)]
        return machine.derive(lambda source, value: xp.pad(source, widths, constant_values=value), source, value)
    inside = tuple([slice(start, start + size) for start, size in zip(low, source.shape, strict=True)])

    def border(*point: Array) -> Values:
        """The body need not be defined where the source is."""
        is_inside = reduce(and_, [(at.start <= i) & (i < at.stop) for i, at in zip(point, inside, strict=True)])
        return machine.branch(
            is_inside, [partial(machine.region, op.regions[0], *point), lambda: (type.dtype.type(0),)]
        )

    frame = generated(machine, op, shape, border)
    return machine.derive(lambda source, frame: updated(xp, frame, inside, source), source, frame)


tensor.op(
    "pad",
    "A tensor with more elements before and after it in each dimension. The body yields each, given its indices.",
    operands={"source": "ranked-tensor", "low*": "index", "high*": "index"},
    results={"result": "ranked-tensor"},
    attrs={"static_low": "i64s", "static_high": "i64s", "nofold": "flag"},
    regions={"region": "tensor.yield"},
    traits="recursive may_trap",
    syntax=[
        "$source (`nofold` $nofold^)? `low`",
        mixed_list("low", glued=True),
        "`high`",
        mixed_list("high", glued=True),
        "$region attr-dict `:` type($source) `to` type($result)",
    ],
    verify=_verify,
    run=_pad,
    safe=lambda op, *constants: is_static(op) and min(op["static_low"] + op["static_high"], default=0) >= 0,
)
