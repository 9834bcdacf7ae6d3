"""The sliding windows of convolution and pooling."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tensorlab.dialects.stablehlo.checks import require_at_least, require_length, type_of
from tensorlab.ir import Attribute, AttrKind, DenseAttr, Op, TensorType, i64

_MAX_RANK = 64  # NumPy's.


class _Padding(AttrKind):
    """A dense constant with a row for each dimension. `op["padding"]` gives `(low, high)` pairs."""

    description = "a dense constant of type tensor<Nx2xi64>"

    def accepts(self, attr: Attribute) -> bool:
        if not isinstance(attr, DenseAttr) or attr.type.element is not i64:
            return False
        shape = attr.type.static_shape
        return shape[1:] == (2,) and shape[0] <= _MAX_RANK

    def wrap(self, value: Any) -> Attribute:
        rows = np.array([[i64.wrap(int(low)), i64.wrap(int(high))] for low, high in value], np.int64).reshape(-1, 2)
        return DenseAttr(rows, TensorType(rows.shape, i64))

    def unwrap(self, attr: Attribute) -> tuple[tuple[int, int], ...]:
        return tuple((low, high) for low, high in attr.value.tolist())


PADDING = _Padding()


class Window(NamedTuple):
    """Each field has an entry for each dimension that the window slides along."""

    sizes: Sequence[int]
    strides: Sequence[int]
    padding: Sequence[tuple[int, int]]
    base_dilations: Sequence[int]
    """The distance between the input's elements, once holes are put between them."""
    dilations: Sequence[int]
    """The distance between the window's elements."""

    def pads(self) -> list[tuple[int, int, int]]:
        """The low, high and interior padding that gives the input its edges and its holes."""
        return [(low, high, base - 1) for (low, high), base in zip(self.padding, self.base_dilations, strict=True)]

    def positions(self, shape: Sequence[int]) -> tuple[int, ...]:
        """How many places the window has along each dimension of this shape."""
        return tuple(
            max(0, (low + _dilated(whole, base) + high - _dilated(size, dilation)) // stride + 1)
            for whole, size, stride, (low, high), base, dilation in zip(shape, *self, strict=True)
        )

    def scan(self, shape: Sequence[object]) -> dict[str, Any] | None:
        """The `axis` and `reverse` of `lax.cumsum`, if each window reaches from its element to one end of an axis."""
        axes = [axis for axis, size in enumerate(self.sizes) if size > 1 or any(self.padding[axis])]
        if len(axes) != 1 or max(*self.strides, *self.base_dilations, *self.dilations) > 1:
            return None
        size, padding = self.sizes[axis := axes[0]], self.padding[axis]
        is_scan = size == shape[axis] and sorted(padding) == [0, size - 1]
        return {"axis": axis, "reverse": not padding[0]} if is_scan else None


def _dilated(size: int, dilation: int) -> int:
    return (size - 1) * dilation + 1 if size else 0


def read_window(op: Op, sizes: Sequence[int], base_dilations: str, dilations: str, each: str = "dimension") -> Window:
    """The op's window, checked. The last arguments name its attributes; those that are absent change nothing."""

    def steps(name: str) -> Sequence[int]:
        numbers: Sequence[int] = op[name] if name in op.attrs and name in op.decl.attrs else (1,) * len(sizes)
        require_length(name, numbers, len(sizes), each)
        require_at_least(name, numbers, 1)
        return numbers

    padding = op["padding"] if "padding" in op.attrs else ((0, 0),) * len(sizes)
    require_length("padding", padding, len(sizes), each)
    return Window(sizes, steps("window_strides"), padding, steps(base_dilations), steps(dilations))


def pooling_window(op: Op) -> Window:
    """The window of an op that slides along every dimension of its first operand."""
    sizes = op["window_dimensions"]
    require_length("window_dimensions", sizes, type_of(op.operands[0]).rank)
    require_at_least("window_dimensions", sizes, 1)
    return read_window(op, sizes, "base_dilations", "window_dilations")
