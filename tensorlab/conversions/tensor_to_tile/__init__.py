"""The `convert-tensor-to-tile` pass."""

from __future__ import annotations

from itertools import starmap

from tensorlab.analysis.aliasing import Aliasing, changed_by
from tensorlab.conversions.tensor_to_tile.builder import Place, Sizes, TileBuilder
from tensorlab.conversions.tensor_to_tile.extents import READ, WRITE, Extent, SizeOf, slice_box
from tensorlab.conversions.tensor_to_tile.fusion import Fusion, has_no_gaps, inputs_of
from tensorlab.conversions.tensor_to_tile.nests import FusedLoops
from tensorlab.dialects._boxes import whole_box
from tensorlab.dialects._shaped import shaped
from tensorlab.dialects.loop.slices import read_slice, slice_axes
from tensorlab.dialects.tensor.sizes import Size, empty, require_equal
from tensorlab.ir import Error, MemRefType, Module, Op, OpDecl, TensorType, Value, index
from tensorlab.ir.replacement import Outcome
from tensorlab.ir.uses import symbols_used
from tensorlab.rewrite import Log, OpRule, Rewriter, rewrite_greedily


def convert_tensor_to_tile(module: Module, log: Log, *, rows: int = 16, columns: int = 16, depth: int = 16) -> Module:
    """Turns ops on tensors into loops that load, compute and store tiles.

    A tile has `rows` by `columns` elements, and `depth` along an axis that is reduced.

    It converts element-wise ops, broadcasts, transposes, reshapes that add or drop axes of size 1, `dot_general`, and
    reductions by a sum, a product, a maximum, a minimum, `and` or `or`. Any other op stays as it is, between the loops.
    Sizes may be `?`, except in a broadcast that might repeat such an axis. Apply `cse` first, so that equal sizes are
    one value.

    An op is computed inside its user's loops if no other loops need it, and if they would not repeat its work. So
    `relu(a @ b + bias)` is one nest, and a softmax is four. Other results go through a buffer in global memory. Sums of
    floats change their order, and products of 16-bit floats are summed in `f32`.
    """
    if not all(1 <= size <= 4096 for size in (rows, columns, depth)):
        raise Error(f"a tile's rows, columns and depth go from 1 to 4096, and are {rows}, {columns} and {depth}.")
    tiling = _Tiling(module, Sizes(rows, columns, depth))
    kinds = {root.decl for root in tiling.fusion.roots}
    return rewrite_greedily(module, [OpRule("tile", lambda decl: decl in kinds, tiling.convert)], log)


def _place_of_slice(op: Op) -> Place:
    return Place(op["memref"], slice_box(op)[0], slice_axes(op))


def _all_of(whole: Value) -> Place:
    return Place(whole, [0] * shaped(whole).rank, [*range(shaped(whole).rank)])


class _Tiling:
    def __init__(self, module: Module, sizes: Sizes) -> None:
        self.fusion, self.aliasing, self.sizes = Fusion(module), _KernelAliasing(module), sizes
        self.buffers: dict[Value, Value] = {}
        """The global memory that holds each root's result."""

    def convert(self, op: Op, rewriter: Rewriter) -> Outcome | None:
        if op not in self.fusion.roots:
            return None
        ops = self._ops_of(op)
        computed = {result: each for each in ops for result in each.results}
        tensors = dict.fromkeys(value for each in ops for value in inputs_of(each) + each.results)
        places = {value: self._place(op, value) for value in tensors if value not in computed}
        tiles, shapes = TileBuilder(rewriter), self._shapes(ops, [*tensors], rewriter)
        nest = FusedLoops(tiles, self.sizes, computed, places, shapes)
        if op.name == WRITE:
            nest.fill(_place_of_slice(op), op["value"])
            return ()
        value, type = op.result, TensorType(shaped(op.result).shape, op.result.type.scalar)
        sizes = [size or tiles.index(extent) for size, extent in zip(type.shape, shapes[value], strict=True)]
        name = value.name if value.is_named else op.name.partition(".")[2].removeprefix("dynamic_").partition("_")[0]
        buffer = empty(rewriter, MemRefType(type.shape, type.element), sizes, f"{name}_buffer")
        self.buffers[value] = buffer
        nest.fill(_all_of(buffer), value)
        return read_slice(rewriter, buffer, whole_box(sizes), type)

    def _ops_of(self, root: Op) -> list[Op]:
        ops = [root]
        for op in ops:
            sources = dict.fromkeys(map(self.fusion.uses.definition, inputs_of(op)))
            ops += [source for source in sources if source and source in self.fusion.inlined and source not in ops]
        return ops

    def _shapes(self, ops: list[Op], tensors: list[Value], builder: Rewriter) -> dict[Value, list[Size]]:
        """Adds what it takes to know the sizes, and to compare those that the ops themselves would have compared."""
        extents, asked = self.fusion.extents, dict[SizeOf, Value]()

        def size(extent: Extent) -> Size:
            if isinstance(extent, SizeOf) and extent not in asked:
                asked[extent] = builder.tensor.dim(extent.tensor, builder.constant(extent.axis, index))
            return asked[extent] if isinstance(extent, SizeOf) else extent

        for pair in dict.fromkeys(pair for op in ops for pair in extents.promised(op) if pair[0] != pair[1]):
            require_equal(builder, *map(size, pair))
        return {tensor: [*map(size, extents.of(tensor))] for tensor in tensors}

    def _place(self, root: Op, value: Value) -> Place:
        """A slice is loaded straight from its memref, if that holds the same for as long as the root's loops run."""
        read, copy = self.fusion.uses.definition(value), _all_of(self.buffers.get(value, value))
        if not (read and read.name == READ and has_no_gaps(read)):
            return copy
        (block, start), (roots_block, stop) = self.fusion.places[read], self.fusion.places[root]

        def is_changed_by(op: Op) -> bool:
            return any(self.aliasing.may_alias(read["memref"], memref) for memref in changed_by(op))

        if block is not roots_block or any(map(is_changed_by, block.ops[start:stop])):
            return copy
        return _place_of_slice(read)._replace(snapshot=copy if is_changed_by(root) else None)


class _KernelAliasing(Aliasing):
    """Two arguments of a function are also distinct if they are so at each of its calls."""

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        uses = [(symbol.name, op) for op in module.walk() for symbol in symbols_used(op)]
        self._passed: dict[Value, dict[Op, Value]] = {}
        for name, function in module.symbols.items():
            calls = [op for used, op in uses if used == name]
            is_only_called = {op.name for op in calls} == {"func.call"}
            if is_only_called and function.name == "func.func" and function.regions[0].blocks:
                for position, arg in enumerate(function.body.args):
                    self._passed[arg] = {call: call.operands[position] for call in calls}

    def may_alias(self, a: Value | None, b: Value | None) -> bool:
        if a in self._passed and b in self._passed and a and b and self._passed[a].keys() == self._passed[b].keys():
            pairs = ((passed, self._passed[b][call]) for call, passed in self._passed[a].items())
            return any(starmap(super().may_alias, pairs))
        return super().may_alias(a, b)
