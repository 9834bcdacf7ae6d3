"""A convolution taken apart, with its channels last, for the passes that write it in another form."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import product
from math import prod

from tensorlab.dialects.stablehlo import stablehlo
from tensorlab.dialects.stablehlo.checks import shape_of, type_of
from tensorlab.dialects.stablehlo.convolution import convolution_window, layout_of
from tensorlab.ir import Op, Value
from tensorlab.passes.stablehlo.elementwise import is_on_known_tensors
from tensorlab.passes.stablehlo.layout_rules import Dims, padded, reshaped, sliced, transposed
from tensorlab.passes.stablehlo.permuting import in_order
from tensorlab.passes.stablehlo.products import Factor, multiply
from tensorlab.passes.stablehlo.views import inverse
from tensorlab.rewrite import Rewriter

CONVOLUTION = "stablehlo.convolution"


def channels_last_orders(convolution: Op) -> list[list[int]]:
    """The permutations that give its input, its kernel and its output the layouts NHWC, HWIO and NHWC."""
    x, w, y = (layout_of(convolution["dimension_numbers"], tensor) for tensor in ("input", "kernel", "output"))
    return [[x[0], *x[2:], x[1]], [*w[2:], w[1], w[0]], [y[0], *y[2:], y[1]]]


def is_ordinary(op: Op) -> bool:
    """Only the gradient of a kernel has groups in its batch."""
    return is_on_known_tensors(op) and op["batch_group_count"] == 1


class Convolution:
    def __init__(self, op: Op, builder: Rewriter) -> None:
        self.op, self.builder, self.window = op, builder, convolution_window(op)
        self.groups: int = op["feature_group_count"]
        x_order, w_order, self._order = channels_last_orders(op)
        self.x, self.kernel = in_order(op["lhs"], x_order, builder), in_order(op["rhs"], w_order, builder)
        if backwards := [dim for dim, is_reversed in enumerate(op["window_reversal"] or ()) if is_reversed]:
            self.kernel = builder.stablehlo.reverse(self.kernel, dimensions=backwards)
        self.batch, *self.space, self.features = (shape_of(op.result)[dim] for dim in self._order)
        """Those of the result."""
        self.channels = shape_of(self.x)[-1]

    def padded(self, extents: Dims | None = None) -> Value:
        """The input with its padding and its holes. It is cut or padded further at the end, to have these extents."""
        edges = self.window.pads()
        for dim, extent in enumerate(extents or ()):
            low, _, holes = edges[dim]
            edges[dim] = low, extent - low - (shape_of(self.x)[dim + 1] - 1) * (holes + 1) - 1, holes
        zero = self.builder.constant(0, type_of(self.x).with_shape(()), stablehlo)
        return padded(self.x, zero, [(0, 0, 0), *edges, (0, 0, 0)], self.builder)

    def taps(self) -> Iterable[tuple[int, ...]]:
        """The positions in the kernel."""
        return product(*map(range, self.window.sizes))

    def shifted(self, x: Value, tap: Sequence[int]) -> Value:
        """The elements of the padded input that meet this position of the kernel."""
        steps = zip(tap, self.window.dilations, self.window.strides, self.space, strict=True)
        ranges = [range(at * gap, at * gap + count * stride, stride) for at, gap, stride, count in steps]
        return sliced(x, [range(self.batch), *ranges, range(shape_of(x)[-1])], self.builder)

    def times(self, columns: Value, kernel: Value) -> Value:
        """The product with some taps of the kernel. `columns` has their channels for each position, tap by tap."""
        builder, outer, depth = self.builder, (self.batch, *self.space), self.channels // self.groups
        taps, rows = prod(shape_of(kernel)[:-2]), tuple(range(len(outer)))
        tap, group, channel, feature = range(len(outer), len(outer) + 4)
        if self.groups == 1:
            lhs = Factor(reshaped(columns, [*outer, taps * depth], builder), (*rows, channel))
            rhs = Factor(reshaped(kernel, [taps * depth, self.features], builder), (channel, feature))
            return multiply(lhs, rhs, (*rows, feature), self.op, builder).value
        kernel = reshaped(kernel, [taps, depth, self.groups, self.features // self.groups], builder)
        lhs = Factor(reshaped(columns, [*outer, taps, self.groups, depth], builder), (*rows, tap, group, channel))
        labels = *rows, group, feature
        result = multiply(lhs, Factor(kernel, (tap, channel, group, feature)), labels, self.op, builder)
        return reshaped(result.arranged(labels, builder), [*outer, self.features], builder)

    def result(self, y: Value) -> Value:
        """In the op's own layout."""
        return transposed(y, inverse(self._order), self.builder)
