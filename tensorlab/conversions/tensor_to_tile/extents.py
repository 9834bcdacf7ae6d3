"""The sizes of tensors, also where their types say `?`, as far as tiling needs to know them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tensorlab.dialects._boxes import box
from tensorlab.dialects._shaped import shaped
from tensorlab.dialects.loop.slices import slice_axes
from tensorlab.dialects.stablehlo.contractions import paired_dimensions
from tensorlab.dialects.tile.compute import is_mappable
from tensorlab.ir import Module, Op, TensorType, Uses, Value, index, single_number
from tensorlab.ir.numbers import known_array

BROADCASTS = ("stablehlo.broadcast_in_dim", "stablehlo.dynamic_broadcast_in_dim")
RESHAPES = ("stablehlo.reshape", "stablehlo.dynamic_reshape", "tensor.reshape")
TRANSPOSE, DOT, REDUCE = "stablehlo.transpose", "stablehlo.dot_general", "stablehlo.reduce"
READ, WRITE = "loop.read_slice", "loop.write_slice"


class SizeOf(NamedTuple):
    """A size that only the tensor itself can tell."""

    tensor: Value
    axis: int


Extent = int | Value | SizeOf


def is_ranked(value: Value) -> bool:
    return isinstance(value.type, TensorType) and value.type.is_ranked


def slice_box(op: Op) -> list[list[int | Value]]:
    """The offsets, the sizes and the strides."""
    return box(op, [*op["offsets"], *op["sizes"], *op["strides"]])


def free_axes(op: Op, side: int) -> list[int]:
    """Those axes of a product's left or right operand that are neither batched nor contracted."""
    paired = paired_dimensions(op, "batching")[side] + paired_dimensions(op, "contracting")[side]
    return [axis for axis in range(shaped(op.operands[side]).rank) if axis not in paired]


class Extents:
    """Two sizes are known to be the same if their extents are equal."""

    def __init__(self, module: Module, uses: Uses) -> None:
        self._uses = uses
        self._found: dict[Value, Sequence[Extent]] = {}
        for op in module.walk():
            if len(op.results) == 1 and is_ranked(op.result) and not shaped(op.result).is_static:
                self._found[op.result] = self._derive(op)

    def of(self, tensor: Value) -> tuple[Extent, ...]:
        shape, found = shaped(tensor).shape, self._found.get(tensor)
        return tuple((found[at] if found else SizeOf(tensor, at)) if n is None else n for at, n in enumerate(shape))

    def _derive(self, op: Op) -> Sequence[Extent]:
        if op.name == READ:
            return self._of_slice(op)
        if not op.operands or not all(map(is_ranked, op.operands)):
            return ()
        first = self.of(op.operands[0])
        if op.name in (*BROADCASTS, *RESHAPES):
            return self._elements(op.operands[1]) if len(op.operands) > 1 else ()
        if op.name == TRANSPOSE:
            return [first[axis] for axis in op["permutation"]]
        if op.name == REDUCE:
            return [size for axis, size in enumerate(first) if axis not in op["dimensions"]]
        if op.name == DOT:
            left = [first[axis] for axis in (*paired_dimensions(op, "batching")[0], *free_axes(op, 0))]
            return left + [self.of(op["rhs"])[axis] for axis in free_axes(op, 1)]
        alike = [value for value in op.operands if shaped(value).rank == shaped(op.result).rank]
        return self.of(alike[0]) if alike and is_mappable(op.decl) else ()

    def _of_slice(self, op: Op) -> list[Extent]:
        return [self._number(slice_box(op)[1][axis]) for axis in slice_axes(op)]

    def _elements(self, shape: Value) -> Sequence[Extent]:
        if (numbers := known_array(self._uses.constant(shape))) is not None:
            return [max(int(number), 0) for number in numbers]
        op = self._uses.definition(shape)
        is_listed = op and op.name == "tensor.from_elements" and shape.type.scalar is index
        return [self._number(each) for each in op.operands] if op and is_listed else ()

    def _number(self, size: int | Value) -> Extent:
        if isinstance(size, int):
            return size
        op = self._uses.definition(size)
        if op and op.name == "tensor.dim" and is_ranked(tensor := op.operands[0]):
            axis = single_number(self._uses.constant(op.operands[1]))
            return self.of(tensor)[axis] if axis in range(shaped(tensor).rank) else size
        number = single_number(self._uses.constant(size))
        return size if number is None or number < 0 else number

    def promised(self, op: Op) -> Iterator[tuple[Extent, Extent]]:
        """The pairs of sizes that the op needs to be the same."""
        if op.name == WRITE:
            yield from zip(self.of(op["value"]), self._of_slice(op), strict=True)
        elif op.name == DOT:
            for role in "batching", "contracting":
                for left, right in zip(*paired_dimensions(op, role), strict=True):
                    yield self.of(op["lhs"])[left], self.of(op["rhs"])[right]
        elif is_mappable(op.decl):
            for operand in op.operands:
                yield from zip(self.of(operand), self.of(op.result), strict=False)  # A scalar stands for any shape.
