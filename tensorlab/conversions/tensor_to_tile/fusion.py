"""Which ops on tensors can work tile by tile, and which of those are computed inside the loops of their user."""

from __future__ import annotations

from tensorlab.conversions.tensor_to_tile.extents import (
    BROADCASTS,
    DOT,
    REDUCE,
    RESHAPES,
    TRANSPOSE,
    WRITE,
    Extent,
    Extents,
    SizeOf,
    free_axes,
    is_ranked,
)
from tensorlab.dialects._shaped import shaped
from tensorlab.dialects.stablehlo.contractions import paired_dimensions
from tensorlab.dialects.stablehlo.reductions import reduction_of
from tensorlab.dialects.tile.compute import REDUCTIONS, can_accumulate, is_mappable
from tensorlab.dialects.tile.dialect import is_element
from tensorlab.ir import Block, Module, Op, Uses, Value, constant_of, single_number
from tensorlab.ir.region_flow import REGION_FLOW

MAX_DEPTH = 100
"""Of the ops in one nest. A longer chain is cut."""

# The regions of the other ops of these dialects describe single elements, and are left alone.
_WHOLE_TENSOR = ("stablehlo.", "tensor.")

_TILE_KINDS = {kind.ufunc: name for name, kind in REDUCTIONS.items()}


def inputs_of(op: Op) -> tuple[Value, ...]:
    """The operands that hold data, and not a shape or a place."""
    return op.operands[:1] if op.name in (*BROADCASTS, *RESHAPES, WRITE) else op.operands


def tile_kind(op: Op) -> str | None:
    """The kind of `tile.reduce` that does what this `stablehlo.reduce` does, if there is one."""
    kind = reduction_of(op)
    return _TILE_KINDS.get(kind.ufunc) if kind and op.operands[0].type.scalar is op.result.type.scalar else None


def has_no_gaps(slice: Op) -> bool:
    return set(slice["static_strides"]) <= {1}


def _is_computation(op: Op) -> bool:
    if op.name == DOT:
        left, right, total = (value.type.scalar for value in (*op.operands, op.result))
        return left is right and can_accumulate(left, total) and op["algorithm"] is None
    if op.name == REDUCE:
        return tile_kind(op) is not None
    ranks = {shaped(value).rank for value in op.operands}
    return is_mappable(op.decl) and shaped(op.result).rank in ranks and ranks <= {0, shaped(op.result).rank}


def _fits_any_tile(op: Op) -> bool:
    """A product with more axes than a matrix has needs tiles of size 1 along the others, so it picks its own."""
    if op.name != DOT:
        return True
    return not paired_dimensions(op, "batching")[0] and len(free_axes(op, 0)) <= 1 and len(free_axes(op, 1)) <= 1


class Fusion:
    """Each root gets a nest of loops, and its result lives in global memory.

    A computation goes into a root's nest if no other needs it, and if the nest does not repeat its tiles.
    """

    def __init__(self, module: Module) -> None:
        self.uses = Uses(module)
        self.extents = Extents(module, self.uses)
        self.roots: set[Op] = set()
        self.inlined: dict[Op, dict[Op, bool]] = {}
        """For each op that has no loops of its own, the roots that compute it, and whether they do so repeatedly."""
        self.places: dict[Op, tuple[Block, int]] = {}
        self._depths: dict[Op, int] = {}
        self._visit(module.op)

    def _visit(self, owner: Op) -> None:
        for block in owner.blocks:
            self.places.update({op: (block, position) for position, op in enumerate(block.ops)})
            for op in reversed(block.ops):
                if op.name == WRITE:
                    source = self.uses.definition(op["value"])
                    if source and self._beside(op, source) and self._is_tileable(source) and has_no_gaps(op):
                        self.roots.add(op)
                elif self._is_tileable(op):
                    self._decide(op)
                elif op.regions and (op.decl in REGION_FLOW or not op.name.startswith(_WHOLE_TENSOR)):
                    self._visit(op)

    def _beside(self, op: Op, other: Op) -> bool:
        return op in self.places and other in self.places and self.places[op][0] is self.places[other][0]

    def _long(self, tensor: Value) -> list[Extent]:
        return [size for size in self.extents.of(tensor) if size != 1]

    def _is_tileable(self, op: Op) -> bool:
        tensors = inputs_of(op) + op.results
        if len(op.results) != 1 or not all(is_ranked(each) and is_element(each.type.scalar) for each in tensors):
            return False
        if any(size in (0, SizeOf(op.result, axis)) for x in tensors for axis, size in enumerate(self.extents.of(x))):
            return False
        return self._is_layout(op) or _is_computation(op)

    def _is_layout(self, op: Op) -> bool:
        """These cost nothing to repeat, so each user makes its own tiles of them."""
        if op.name in RESHAPES:
            return self._long(op.operands[0]) == self._long(op.result)
        if op.name in BROADCASTS:  # Which axes it repeats must be known before the program runs.
            pairs = zip(self.extents.of(op.operands[0]), op["broadcast_dimensions"], strict=True)
            return all(size in (1, self.extents.of(op.result)[dim]) for size, dim in pairs)
        return op.name == TRANSPOSE or single_number(constant_of(op)) is not None

    def _repeats(self, op: Op, operand: Value) -> bool:
        """Whether the op needs one tile of the operand for several of its own."""
        return op.name == DOT or (op.name != WRITE and len(self._long(operand)) < len(self._long(op.result)))

    def _decide(self, op: Op) -> None:
        users = self.uses.users(op.result)
        tiled = [user for user in users if self._beside(op, user) and (user in self.roots or user in self.inlined)]
        nests: dict[Op, bool] = {}
        for user in tiled:
            for root, is_repeated in self.inlined.get(user, {user: False}).items():
                nests[root] = nests.get(root, False) or is_repeated or self._repeats(user, op.result)
        depth = 1 + max((self._depths.get(user, 0) for user in tiled), default=0)
        is_cheap = self._is_layout(op) or (list(nests.values()) == [False] and _fits_any_tile(op))
        is_data = all(op.result in inputs_of(user) for user in tiled)
        if users and len(tiled) == len(users) and is_data and is_cheap and depth < MAX_DEPTH:
            self.inlined[op], self._depths[op] = nests, depth
        elif users and op.operands and any(map(self._long, inputs_of(op) + op.results)):
            self.roots.add(op)
