"""How much memory a function holds at each op, and how much its ops read and write."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from tensorlab.analysis.entries import find_entry
from tensorlab.analysis.liveness import Liveness, Status, bytes_of
from tensorlab.ir import Block, Displayable, Error, Module, Op, UnsupportedError, Value, free_values
from tensorlab.ir.uses import weight_of
from tensorlab.rewrite import require_module

_KERNELS = "fused", "reduction", "tensor_or_memref"
"""The traits of ops that move only their operands and results, whatever their regions do."""


class Moment(NamedTuple):
    """The memory that is live while one op runs."""

    op: Op
    """The op."""
    live: int
    """The bytes that are live."""
    arguments: int
    """How many of those bytes belong to the function's arguments."""


class Lifetimes(Displayable):
    """A function's memory, if each value is allocated by the op that gives it and freed after its last use."""

    def __init__(self, module: Module, function: Op) -> None:
        if len(function.regions[0].blocks) > 1:
            raise UnsupportedError(f"@{function.symbol} has branches, so its ops have no one order.", function.location)
        self.function, self._symbols, self._liveness = function, module.symbols, Liveness(module.op)
        self._callees: dict[Op, tuple[int, int]] = {function: (0, 0)}
        self._weights = {op.result: data for op in module.walk() if (data := weight_of(op))}
        self.weights = sum(data.data.nbytes for data in set(self._weights.values()))
        """The bytes of the module's named weights. No op allocates or frees them, so `peak` leaves them out."""
        self.moments = self._moments(function.body)
        """For each op of the function's body: `.op`, the `.live` bytes, and how many of those are `.arguments`."""
        self.peak = max(moment.live for moment in self.moments)
        """The most bytes that are live at once."""
        self.traffic = self._traffic(function.body)
        """The bytes that its ops read and write, counting the body of a loop once."""
        self.saved = sum(traffic_saved(op) for op in function.walk() if "fused" in op.decl.traits)
        """How many more that would be without its fused regions."""

    def status(self, op: Op, value: Value) -> Status:
        """What an op may do with one of its values.

        It is producing a value that is `"not initialised"`, must leave a `"read-only"` value for a later op, and may
        overwrite or free a value at its `"last use"`.
        """
        if not isinstance(op, Op) or value not in (*op.results, *free_values(op)):
            raise Error(f"status takes an op and one of its operands or results, not {op!r} and {value!r}.")
        return self._liveness.status(op, value)

    def __repr__(self) -> str:
        return f"<Lifetimes of @{self.function.symbol}: peak {amount(self.peak)}, traffic {amount(self.traffic)}>"

    def _moments(self, block: Block) -> list[Moment]:
        """An argument that nothing uses is never live."""
        ended = {value for op in block.ops for value in self._liveness.ends(op)}
        arguments = ended.intersection(block.args)
        own = arguments.union(*(op.results for op in block.ops)).difference(self._weights)
        live = held = _total(arguments)
        moments = []
        for op in block.ops:
            live += _total(own.intersection(op.results))
            moments.append(Moment(op, live + self._scratch(op), held))
            ends = self._liveness.ends(op)
            live -= _total(own.intersection(ends))
            held -= _total(arguments.intersection(ends))
        return moments

    def _scratch(self, op: Op) -> int:
        """What an op holds besides its operands and results."""
        if callee := self._callee(op):
            return max(0, callee[0] - _total([*op.operands, *op.results]))
        blocks = [] if "fused" in op.decl.traits else op.blocks
        peak = max((each.live - each.arguments for block in blocks for each in self._moments(block)), default=0)
        return max(0, peak - _total(op.results))

    def _traffic(self, block: Block) -> int:
        total = 0
        for op in block.ops:
            if callee := self._callee(op):
                total += callee[1]
            elif "recursive" in op.decl.traits and op.decl.traits.isdisjoint(_KERNELS):
                total += sum(map(self._traffic, op.blocks))
            else:
                total += traffic_of(op)
        return total

    def _callee(self, op: Op) -> tuple[int, int] | None:
        """The peak and the traffic of a call. A recursive one counts as nothing."""
        function = self._symbols.get(op["callee"]) if "call" in op.decl.traits else None
        if function is None or len(function.regions[0].blocks) != 1:
            return None
        if function not in self._callees:
            self._callees[function] = 0, 0
            peak = max(moment.live for moment in self._moments(function.body))
            self._callees[function] = peak, self._traffic(function.body)
        return self._callees[function]


def lifetimes(m: Module, *, entry: str | None = None) -> Lifetimes:
    """The live memory of a function at each op. It displays as a chart, and has `.peak` and `.traffic` in bytes.

    Each value is allocated by its op and freed after its last use, arguments included. Only arrays of static shape
    count, in any dialect.

    Args:
        entry: The function. By default `main`, or the only public one.
    """
    require_module(m)
    return Lifetimes(m, find_entry(m, entry, "look at"))


def traffic_of(op: Op) -> int:
    """The bytes that an op moves, if it reads each operand once and writes each result once."""
    if not op.decl.traits.isdisjoint(("constant", "terminator", "drop")):
        return 0
    return _total([*free_values(op), *op.results])


def traffic_saved(fused: Op) -> int:
    return sum(map(traffic_of, fused.body.ops)) - traffic_of(fused)


def _total(values: Iterable[Value]) -> int:
    return sum(bytes_of(value.type) for value in values)


def amount(size: float) -> str:
    """`512 B`, `1.25 kB`, `40 MB`."""
    for unit in "B", "kB", "MB", "GB":
        if abs(size) < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:,.1f} TB"
