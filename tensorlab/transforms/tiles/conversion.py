"""The `convert-tensor-to-tile` pass."""

from __future__ import annotations

from functools import partial
from typing import Any

from tensorlab.analysis.memory import Aliasing, changed_by
from tensorlab.dialects.loop.slices import read_slice
from tensorlab.dialects.tensor.slices import box
from tensorlab.ir import Error, MemRefType, Module, Op, OpDecl, TensorType, Value
from tensorlab.rewrite import Log, Rewriter, Rule, register, rewrite_greedily
from tensorlab.transforms.tiles.fusion import READ, WRITE, Fusion, shape_of, slice_axes
from tensorlab.transforms.tiles.nests import Nest, Place, Sizes


@register("convert-tensor-to-tile")
def convert_tensor_to_tile(module: Module, log: Log, *, rows: int = 16, columns: int = 16, depth: int = 16) -> Module:
    """Turns element-wise ops, broadcasts, transposes, reductions and products into loops that load and store tiles.

    A tile has `rows` by `columns` elements, and `depth` along an axis that is reduced. Other ops stay as they are.
    """
    if min(sizes := Sizes(rows, columns, depth)) < 1:
        raise Error(f"a tile needs at least 1 for its rows, columns and depth, not {rows}, {columns} and {depth}.")
    return rewrite_greedily(module, [_Tiling(module, sizes)], log)


def _place_of_slice(op: Op) -> Place:
    offsets = box(op, [*op["offsets"], *op["sizes"], *op["strides"]])[0]
    return Place(op["memref"], offsets, slice_axes(op) or ())


def _all_of(whole: Value, rank: int) -> Place:
    return Place(whole, [0] * rank, range(rank))


class _Tiling(Rule):
    name = "tile"

    def __init__(self, module: Module, sizes: Sizes) -> None:
        self.fusion, self.aliasing, self.sizes = Fusion(module), Aliasing(module), sizes
        self.buffers: dict[Value, Value] = {}
        """The global memory that holds each root's result."""

    def suits(self, decl: OpDecl) -> bool:
        return any(root.decl is decl for root in self.fusion.roots)

    def attempt(self, op: Op, rewriter: Rewriter) -> Any:
        if op not in self.fusion.roots:
            return None
        rewriter.start(op, self.name)
        nest = Nest(rewriter, self.sizes, partial(self._inlined, op), partial(self._place, op))
        if op.name == WRITE:
            nest.fill(_place_of_slice(op), op["value"])
            return ()
        value, shape = op.result, shape_of(op.result)
        name = value.name if value.is_named else op.name.partition(".")[2].partition("_")[0]
        buffer = rewriter.memref.alloc(results=MemRefType(shape, value.type.scalar), name=f"{name}_buffer")
        nest.fill(_all_of(buffer, len(shape)), value)
        self.buffers[value] = buffer
        whole = [[0] * len(shape), shape, [1] * len(shape)]
        return read_slice(rewriter, buffer, whole, TensorType(shape, value.type.scalar))

    def _inlined(self, root: Op, value: Value) -> Op | None:
        op = self.fusion.uses.definition(value)
        return op if op is root or op in self.fusion.inlined else None

    def _place(self, root: Op, value: Value) -> Place:
        op = self.fusion.uses.definition(value)
        if op and op.name == READ and slice_axes(op) is not None and self._is_unchanged(op, root):
            return _place_of_slice(op)
        return _all_of(self.buffers.get(value, value), len(shape_of(value)))

    def _is_unchanged(self, read: Op, root: Op) -> bool:
        """Whether the memory still holds what was read for as long as the root's loops run."""
        (block, start), (roots_block, stop) = self.fusion.places[read], self.fusion.places[root]
        changes = (memref for op in block.ops[start : stop + 1] for memref in changed_by(op))
        return block is roots_block and not any(self.aliasing.may_alias(read["memref"], each) for each in changes)
