"""Which ops on tensors can work tile by tile, and which of those are computed inside the loops of their user."""

from __future__ import annotations

import math

from tensorlab.dialects.stablehlo.contractions import paired_dimensions
from tensorlab.dialects.tensor.slices import DYNAMIC, kept_axes
from tensorlab.dialects.tile.compute import can_accumulate, is_mappable
from tensorlab.dialects.tile.dialect import is_element
from tensorlab.ir import Block, Module, Op, TensorType, Uses, Value, constant_of, single_number

BROADCAST, TRANSPOSE, RESHAPE = "stablehlo.broadcast_in_dim", "stablehlo.transpose", "stablehlo.reshape"
DOT, REDUCE = "stablehlo.dot_general", "stablehlo.reduce"
READ, WRITE = "loop.read_slice", "loop.write_slice"

MAX_DEPTH = 100
"""Of the ops in one nest. A longer chain is cut."""

# The regions of the other ops of these dialects describe single elements, and are left alone.
_WHOLE_TENSOR, _CONTROL = ("stablehlo.", "tensor."), ("stablehlo.while", "stablehlo.if", "stablehlo.case")

COMBINERS = {
    "stablehlo.add": "add",
    "stablehlo.multiply": "mul",
    "stablehlo.maximum": "max",
    "stablehlo.minimum": "min",
    "stablehlo.and": "and",
    "stablehlo.or": "or",
}


def shape_of(value: Value) -> tuple[int, ...]:
    assert isinstance(value.type, TensorType)
    return value.type.static_shape


def _has_tiles(value: Value) -> bool:
    type = value.type
    return isinstance(type, TensorType) and type.is_static and 0 not in type.shape and is_element(type.element)


def combiner_of(op: Op) -> str | None:
    """The one op in the region of a reduction, if `tile.reduce` knows it."""
    if len(op.body.ops) != 2 or len(op.results) != 1 or op.operands[0].type.scalar is not op.result.type.scalar:
        return None
    inner, end = op.body.ops
    is_plain = set(inner.operands) == set(op.body.args) and end.operands == inner.results
    return inner.name if is_plain and inner.name in COMBINERS else None


def slice_axes(op: Op) -> list[int] | None:
    """For a slice without gaps, the axes of its memref that its tensor has."""
    tensor, sizes = op.result if op.results else op["value"], op["static_sizes"]
    is_plain = _has_tiles(tensor) and set(op["static_strides"]) <= {1} and DYNAMIC not in sizes
    return kept_axes(sizes, shape_of(tensor)) if is_plain else None


def is_layout(op: Op) -> bool:
    """These cost nothing to repeat, so each user makes its own tiles of them."""
    if not all(map(_has_tiles, op.operands + op.results)):
        return False
    if op.name == RESHAPE:
        before, after = ([size for size in shape_of(value) if size > 1] for value in (op.operands[0], op.result))
        return before == after
    return op.name in (BROADCAST, TRANSPOSE) or single_number(constant_of(op)) is not None


def is_computation(op: Op) -> bool:
    if not (op.operands and all(map(_has_tiles, op.operands + op.results))):
        return False
    if op.name == DOT:
        left, right, total = (value.type.scalar for value in (*op.operands, op.result))
        return left is right and can_accumulate(left, total) and op["algorithm"] is None
    if op.name == REDUCE:
        return combiner_of(op) is not None
    return is_mappable(op.decl) and all(shape_of(value) in ((), shape_of(op.result)) for value in op.operands)


def is_tileable(op: Op) -> bool:
    return len(op.results) == 1 and (is_layout(op) or is_computation(op))


def free_axes(op: Op, side: int) -> list[int]:
    """Those axes of a product's left or right operand that are neither batched nor contracted."""
    paired = paired_dimensions(op, "batching")[side] + paired_dimensions(op, "contracting")[side]
    return [axis for axis in range(len(shape_of(op.operands[side]))) if axis not in paired]


def _fits_any_tile(op: Op) -> bool:
    """A product with more axes than a matrix has needs tiles of size 1 along the others, so it picks its own."""
    if op.name != DOT:
        return True
    return not paired_dimensions(op, "batching")[0] and len(free_axes(op, 0)) <= 1 and len(free_axes(op, 1)) <= 1


def _size(value: Value) -> int:
    return math.prod(shape_of(value))


def _repeats(op: Op, operand: Value) -> bool:
    """Whether the op needs one tile of the operand for several of its own."""
    return op.name == DOT or (op.name != WRITE and _size(operand) < _size(op.result))


class Fusion:
    """Each root gets a nest of loops, and its result lives in global memory.

    A computation goes into a root's nest if no other needs it, and if the nest needs each of its tiles only once.
    """

    def __init__(self, module: Module) -> None:
        self.uses = Uses(module)
        self.roots: set[Op] = set()
        self.inlined: dict[Op, dict[Op, bool]] = {}
        """For each op that has no loops of its own, the roots that compute it, and whether they do so repeatedly."""
        self.places: dict[Op, tuple[Block, int]] = {}
        self._depths: dict[Op, int] = {}
        self._visit(module.op)

    def _visit(self, owner: Op) -> None:
        for block in (block for region in owner.regions for block in region.blocks):
            self.places.update({op: (block, position) for position, op in enumerate(block.ops)})
            for op in reversed(block.ops):
                if op.name == WRITE:
                    source = self.uses.definition(op["value"])
                    if source and self._beside(op, source) and is_tileable(source) and slice_axes(op) is not None:
                        self.roots.add(op)
                elif is_tileable(op):
                    self._decide(op)
                elif op.regions and (op.name in _CONTROL or not op.name.startswith(_WHOLE_TENSOR)):
                    self._visit(op)

    def _beside(self, op: Op, other: Op) -> bool:
        return op in self.places and other in self.places and self.places[op][0] is self.places[other][0]

    def _decide(self, op: Op) -> None:
        users = self.uses.users(op.result)
        tiled = [user for user in users if self._beside(op, user) and (user in self.roots or user in self.inlined)]
        nests: dict[Op, bool] = {}
        for user in tiled:
            for root, is_repeated in self.inlined.get(user, {user: False}).items():
                nests[root] = nests.get(root, False) or is_repeated or _repeats(user, op.result)
        depth = 1 + max((self._depths.get(user, 0) for user in tiled), default=0)
        is_cheap = is_layout(op) or (list(nests.values()) == [False] and _fits_any_tile(op))
        if users and len(tiled) == len(users) and is_cheap and depth < MAX_DEPTH:
            self.inlined[op], self._depths[op] = nests, depth
        elif users and op.operands and max(map(_size, op.operands + op.results)) > 1:
            self.roots.add(op)
