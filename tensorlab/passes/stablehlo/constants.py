"""Which values of a program follow from its constants alone, and which of those are small enough to store."""

from __future__ import annotations

from collections.abc import Iterable

from tensorlab import ir
from tensorlab.analysis.liveness import bytes_of
from tensorlab.dialects.stablehlo.checks import type_of
from tensorlab.ir import DenseAttr, Module, Op, Value
from tensorlab.passes.stablehlo.elementwise import is_on_known_tensors

GROWTH = 4
"""How many times larger than its sources a result may be. Winograd's larger tiles take just this."""

SMALL_BYTES = 64 << 10


class Constants:
    def __init__(self, module: Module) -> None:
        self.sources: dict[Value, frozenset[DenseAttr]] = {}
        """For each such value, the constants that it is made of, other than splats."""
        stored = {data for op in module.walk() if isinstance(data := ir.constant_of(op), DenseAttr)}
        self.room = _room(stored)
        """The most bytes for any value on the way, and for all the large results together."""
        self._broadcasts: set[Value] = set()
        self.note(module.walk())

    def note(self, ops: Iterable[Op]) -> None:
        for op in ops:
            if len(op.results) != 1 or not is_on_known_tensors(op) or not self._fits(op.result):
                continue
            if isinstance(data := ir.constant_of(op), DenseAttr):
                self.sources[op.result] = frozenset(() if data.is_splat else [data])
            elif _only_computes(op) and all(value in self.sources for value in ir.free_values(op)):
                self.sources[op.result] = frozenset().union(*(self.sources[value] for value in ir.free_values(op)))
                if "broadcast" in op.decl.traits:
                    self._broadcasts.add(op.result)

    def _fits(self, value: Value) -> bool:
        return type_of(value).element.storage is not None and bytes_of(value.type) <= self.room

    def is_storable(self, value: Value) -> bool:
        """Not a broadcast, nor a narrow weight that was widened: those are cheaper to make again than to read."""
        if value not in self.sources or value in self._broadcasts:
            return False
        type, main = type_of(value), largest(self.sources[value])
        is_widened = main is not None and type.dtype.itemsize > main.data.itemsize
        return not is_widened and bytes_of(value.type) <= _room(self.sources[value])


def largest(constants: Iterable[DenseAttr]) -> DenseAttr | None:
    """The order is the same in every run."""
    return max(constants, key=lambda data: (data.data.size, -data.data.itemsize, data.brief()), default=None)


def _room(constants: Iterable[DenseAttr]) -> int:
    return max(GROWTH * sum(data.data.nbytes for data in constants), SMALL_BYTES)


def _only_computes(op: Op) -> bool:
    """A loop might never end, and a barrier is there to keep work where it is."""
    traits, is_barrier = op.decl.traits, op.name == "stablehlo.optimization_barrier"
    is_plain = traits.isdisjoint(("no_fold", "constant")) and (not op.regions or "reduction" in traits)
    return is_plain and ir.has_only(op) and not is_barrier
