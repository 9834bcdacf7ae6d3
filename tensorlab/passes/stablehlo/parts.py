"""Computing only a part of an op's result, from parts of its operands."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from math import gcd, prod
from typing import NamedTuple

import numpy as np

from tensorlab import ir
from tensorlab.dialects.stablehlo import stablehlo
from tensorlab.dialects.stablehlo.checks import shape_of, type_of, without
from tensorlab.dialects.stablehlo.convolution import layout_of
from tensorlab.dialects.stablehlo.indexing import Indexing
from tensorlab.dialects.stablehlo.layout import paddings
from tensorlab.dialects.stablehlo.windows import pooling_window
from tensorlab.ir import Op, Value
from tensorlab.passes.stablehlo.elementwise import Elementwise, is_on_known_tensors
from tensorlab.passes.stablehlo.layout_rules import Dims, ranges_of, sliced
from tensorlab.passes.stablehlo.products import factors_of
from tensorlab.rewrite import Rewriter

Box = Sequence[range]
"""Some positions in each dimension."""

_Labels = Sequence[int | None]
"""For each dimension of an operand, that of the result whose positions it shares, one for one."""


class Need(NamedTuple):
    """What an op is to give, and what it then reads of each operand."""

    result: Box
    operands: Sequence[Box]


def whole(value: Value) -> list[range]:
    return list(map(range, shape_of(value)))


def around(boxes: Iterable[Box]) -> list[range]:
    """The least box that holds them all."""

    def merged(ranges: Sequence[range]) -> range:
        first, last = min(each[0] for each in ranges), max(each[-1] for each in ranges)
        return range(first, last + 1, gcd(*(at - first for each in ranges for at in each[:2])) or 1)

    return [merged(ranges) for ranges in zip(*boxes, strict=True)]


class Parts:
    """The parts of values that have been computed."""

    def __init__(self, elementwise: Elementwise) -> None:
        self.elementwise, self.made = elementwise, dict[Value, tuple[Value, Box]]()

    def need(self, op: Op, wanted: Box) -> Need | None:
        """For a box of the result. `None` if the op has to compute everything."""
        if op.name == "stablehlo.slice":
            pairs = zip(ranges_of(op), wanted, strict=True)
            need = Need(wanted, [[taken[some.start : some.stop : some.step] for taken, some in pairs]])
        elif op.name == "stablehlo.reshape":
            need = _of_reshape(op, wanted)
        elif self.elementwise.accepts(op):
            need = Need(wanted, [wanted if shape_of(value) else [] for value in op.operands])
        elif labels := _labels(op):
            need = _by_labels(op, wanted, labels)
        else:
            return None
        return need if need.result != whole(op.result) else None

    def get(self, value: Value, box: Box, builder: Rewriter) -> Value:
        if (number := ir.single_number(builder.constant_of(value))) is not None and box != whole(value):
            return builder.constant(number, type_of(value).with_shape(map(len, box)), stablehlo)
        part, held = self.made.get(value, (value, whole(value)))
        pairs = zip(held, box, strict=True)
        ranges = [range(had.index(some[0]), had.index(some[-1]) + 1, some.step // had.step or 1) for had, some in pairs]
        return sliced(part, ranges, builder)

    def compute(self, op: Op, need: Need, builder: Rewriter) -> Value:
        """The new op keeps the old one's place among the layers."""
        builder.location, outer, shape = op.location, builder.location, list(map(len, need.result))
        if self.elementwise.accepts(op):
            part = self.elementwise.resized(op, shape, lambda value: self.get(value, need.result, builder), builder)
        elif op.name == "stablehlo.slice":
            part = self.get(op["operand"], need.operands[0], builder)
        else:
            operands = [self.get(value, box, builder) for value, box in zip(op.operands, need.operands, strict=True)]
            regions, part = map(ir.Cloner().region, op.regions), Value(type_of(op.result).with_shape(shape))
            builder.add(op.replace(operands=operands, results=[part], regions=regions))
        self.made[op.result], builder.location = (part, need.result), outer
        return part


def can_have_parts(op: Op) -> bool:
    return len(op.results) == 1 and bool(op.operands) and is_on_known_tensors(op)


def _by_labels(op: Op, wanted: Box, labels: Sequence[_Labels]) -> Need:
    shared, is_broadcast = {label for each in labels for label in each}, op.name == "stablehlo.broadcast_in_dim"
    box = [wanted[dim] if dim in shared or is_broadcast else full for dim, full in enumerate(whole(op.result))]
    operands = [zip(whole(value), each, strict=True) for value, each in zip(op.operands, labels, strict=True)]
    return Need(box, [[full if label is None else box[label] for full, label in dims] for dims in operands])


def _labels(op: Op) -> Sequence[_Labels]:
    rank, shapes = type_of(op.result).rank, list(map(shape_of, op.operands))

    def all_but(mixed: Iterable[int]) -> list[_Labels]:
        dims = set(mixed)
        return [[None if dim in dims else dim for dim in range(len(shape))] for shape in shapes]

    def placed(shape: Dims, dims: Sequence[int], labels: Iterable[int]) -> _Labels:
        return list(map(dict(zip(dims, labels, strict=True)).get, range(len(shape))))

    match op.name.removeprefix("stablehlo."):
        case "transpose":
            return [placed(shapes[0], op["permutation"], range(rank))]
        case "broadcast_in_dim":
            return [
                [dim if size > 1 else None for dim, size in zip(op["broadcast_dimensions"], shapes[0], strict=True)]
            ]
        case "reduce":
            return [placed(shapes[0], without(range(len(shapes[0])), op["dimensions"]), range(rank)), []]
        case "dot_general":
            return [[label if label < rank else None for label in factor.labels] for factor in factors_of(op)]
        case "concatenate":
            return all_but([op["dimension"]])
        case "reverse":
            return all_but(op["dimensions"])
        case "pad":
            return all_but(dim for dim, edges in enumerate(paddings(op)) if any(edges))
        case "reduce_window":
            steps = zip(*pooling_window(op), strict=True)
            return all_but(dim for dim, each in enumerate(steps) if each != (1, 1, (0, 0), 1, 1))
        case "convolution" if op["batch_group_count"] == 1:
            x, w, y = (layout_of(op["dimension_numbers"], tensor) for tensor in ("input", "kernel", "output"))
            features = int(op["feature_group_count"] == 1)
            return [placed(shapes[0], x[:1], y[:1]), placed(shapes[1], w[:features], y[1:][:features])]
        case "gather" if not (dims := Indexing.of(op)).operand_batch:
            rows = without(range(len(shapes[1])), [dims.vector])
            return [[None] * len(shapes[0]), placed(shapes[1], rows, without(range(rank), dims.window))]
    return []


def _of_reshape(op: Op, wanted: Box) -> Need:
    """Dimensions that are regrouped together are narrowed if the same elements are a box before and after."""
    before, after = shape_of(op["operand"]), shape_of(op.result)
    result, operand = whole(op.result), whole(op["operand"])
    for old, new in _groups(before, after):
        if list(wanted[new]) != result[new]:
            offsets = np.ravel_multi_index(np.ix_(*wanted[new]), after[new]).ravel()
            places = [np.unique(each) for each in np.unravel_index(offsets, before[old])]
            box = [range(at[0], at[-1] + 1, int(np.gcd.reduce(at - at[0])) or 1) for at in places]
            if prod(map(len, box)) == len(offsets):
                result[new], operand[old] = wanted[new], box
    return Need(result, [operand])


def _groups(before: Dims, after: Dims) -> Iterator[tuple[slice, slice]]:
    """The shortest runs of dimensions that hold the same elements."""
    ends = [{prod(shape[:end]): end for end in range(len(shape) + 1)} for shape in (before, after)]
    cuts = [(0, 0), *((ends[0][size], ends[1][size]) for size in ends[0] if size > 1 and size in ends[1])]
    for (a, b), (c, d) in pairwise(cuts):
        yield slice(a, c), slice(b, d)
