"""Where the ops go. Blocks stay open until the whole function is read, since a later path can add to an earlier one."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tensorlab.dialects.flow.exits import as_scf_if
from tensorlab.frontends.python.bounds import Bounds
from tensorlab.frontends.python.copies import Copies
from tensorlab.frontends.python.formulas import Formulas
from tensorlab.frontends.python.values import (
    Buffer,
    Kind,
    Object,
    Shape,
    Size,
    numpy_kind,
    require_plain,
    sequence_like,
    static,
)
from tensorlab.ir import (
    Block,
    Builder,
    Location,
    MemRefType,
    Op,
    Region,
    TensorType,
    UnsupportedError,
    Value,
    number_attr,
    op_decl,
    type_of_dtype,
)
from tensorlab.ir.region_flow import exits_in

MAX_OPS = 30_000
"""Helpers are inlined and loops over tuples are unrolled, so a short source can stand for a long program."""


@dataclass(eq=False)
class Draft:
    """A block that can still grow before its terminator."""

    parent: Draft | None = None
    args: tuple[Value, ...] = ()
    ops: list[Op] = field(default_factory=list)
    end: Op | None = None
    """Without one, it ends with an empty yield."""
    is_nested: bool = False
    """Whether its op has been added, so that its parent may already go on past it."""


Binding: TypeAlias = Any
"""What a name has: a `Slot`, a `View`, a `Choice`, a `Number` that never changes, something known, or a tuple."""

Names = dict[str, Binding]


class Path(NamedTuple):
    """The end of a block, and how the names are bound there."""

    block: Draft
    names: Names


class Code(Builder):
    def __init__(self, location: Location, avoids_copies: bool, has_tags: bool) -> None:
        super().__init__(location)
        self.avoids_copies = avoids_copies
        """Whether an array that depends on the path is a `Choice`, where it can be."""
        self.has_tags = has_tags
        """Whether a number whose type depends on the path comes with a tag that tells its type."""
        self.entry = self.block = Draft(ops=self.ops)
        self.prologue = Draft()
        """Comes first in the function: the sizes of its arguments, and the arrays that it captures."""
        self.slots: dict[Value, list[Op]] = {}
        """The ops that make each scalar variable, which come next."""
        self.bounds = Bounds()
        self.assignee: str | None = None
        """The variable that is being assigned, after which a new array is named."""
        self.copies = Copies()
        self.formulas = Formulas(self.copies.loops)
        self.clock = 0
        """How many ops were added, and statements read."""
        self.globals: list[Op] = []
        self.lookups: dict[tuple[int, str], tuple[Callable[[], object], object]] = {}
        """The names and attributes from outside that were read: how to find each, and what was found."""
        self.raised: dict[str, Callable[[], BaseException]] = {}
        """By the text of an assertion, what makes the exception that Python would raise."""
        self._captured: dict[int, tuple[Object, Buffer]] = {}
        self._drafts: dict[Op, tuple[Draft, ...]] = {}
        self._defined_in: dict[Value, Draft] = {}
        self._postponed: dict[Value, tuple[Location, Callable[[], None]]] = {}
        self._initialisers: dict[Value, Draft] = {}

    def tick(self) -> None:
        self.clock += 1
        if self.clock > MAX_OPS:
            raise UnsupportedError(f"the function has over {MAX_OPS:,} ops and statements, its helpers included.")

    def add(self, op: Op) -> Op:
        self.resume(*op.operands)
        self.tick()
        self.bounds.learn(op)
        self.copies.note_uses(op.operands, self.clock)
        self._defined_in.update(dict.fromkeys(op.results, self.block))
        return super().add(op)

    def emit(self, op: str, *operands: Any, **parts: Any) -> Value:
        """Adds an op of one result."""
        result: Value = self.build(op, *operands, **parts)
        return result

    def postpone(self, memref: Value, fill: Callable[[], None]) -> None:
        """Leaves room, right after an allocation, for the ops that fill it. Unless it is used, neither is kept."""
        self._postponed[memref], self._initialisers[memref] = (self.location, fill), self.child()

    def prefill(self, memref: Value, fill: Callable[[], None]) -> None:
        """Adds the ops that fill an earlier allocation, unless it has some."""
        if memref not in self._initialisers:
            self.postpone(memref, fill)
            self.resume(memref)

    def resume(self, *used: Value) -> None:
        for value in filter(self._postponed.__contains__, used):
            location, fill = self._postponed.pop(value)
            with self.inside(self._initialisers[value]), self.at(location):
                fill()

    @contextmanager
    def inside(self, block: Draft) -> Iterator[Draft]:
        outer, self.block, self.ops = self.block, block, block.ops
        try:
            yield block
        finally:
            self.block, self.ops = outer, outer.ops

    @contextmanager
    def at(self, location: Location) -> Iterator[None]:
        outer, self.location = self.location, location
        try:
            yield
        except UnsupportedError as error:
            error.at(location)
            raise
        finally:
            self.location = outer

    def sees(self, value: Size) -> bool:
        """Whether an op that is added now can use this value."""
        if isinstance(value, int):
            return True
        home, block = self._defined_in.get(value), self.block
        while block is not home and block.parent:
            block = block.parent
        return home in (block, self.prologue) or value in self.prologue.args

    def drop(self, count: int) -> None:
        """Keeps only this many of the present block's ops."""
        for op in self.ops[count:]:
            for result in op.results:
                del self._defined_in[result]
        del self.ops[count:]

    def look_up(self, scope: object, name: str, find: Callable[[], object]) -> Object:
        """What a name in a scope outside the function stands for now."""
        self.lookups[id(scope), name] = find, (found := find())
        return self.capture(name, found)

    def capture(self, name: str, x: Object) -> Object:
        """What a Python object from outside stands for. An array becomes a constant, with the contents that it has."""
        if isinstance(x, list) or x.__class__ is tuple:
            return sequence_like(x, (self.capture(name, item) for item in x))
        if not isinstance(x, np.ndarray):
            return x
        if id(x) not in self._captured:
            require_plain(name, x)
            kind = numpy_kind(x.dtype)
            type, symbol = MemRefType(x.shape, type_of_dtype(kind.dtype)), f"{name}_{len(self.globals)}"
            contents = number_attr(x.astype(kind.dtype), TensorType(x.shape, type.element))
            b = Builder(self.location)
            b.memref.global_(
                sym_name=symbol, sym_visibility="private", type=type, initial_value=contents, constant=True
            )
            self.globals += b.ops
            with self.inside(self.prologue):
                memref = self.create("memref.get_global", attrs={"name": symbol}, results=type, value_name=name).result
            self._captured[id(x)] = x, Buffer(memref, kind, x.shape, is_captured=True)
        return self._captured[id(x)][1].whole

    def note_copy(self, source: Buffer, target: Buffer, is_shared: bool, is_view: bool = False) -> None:
        self.copies.record(source, target, is_shared, is_view, self.clock, self.location)

    def child(self, *args: Value) -> Draft:
        block = Draft(self.block, args)
        self._defined_in.update(dict.fromkeys(args, block))
        return block

    def finish(self, block: Draft, name: str, *operands: Value) -> None:
        self.resume(*operands)
        self.copies.note_uses(operands, self.clock + 1)
        block.end = Op(op_decl(name), operands, location=self.location)

    def nest(self, name: str, operands: list[Value], *blocks: Draft, **attrs: Any) -> None:
        """Adds an op without results, whose regions will be these blocks."""
        decl = op_decl(name)
        op = self.add(Op(decl, tuple(operands), (), decl.wrap_attrs(attrs), location=self.location))
        self._drafts[op] = blocks
        for block in blocks:
            block.is_nested = True

    def allocate(self, kind: Kind, shape: Shape, name: str | None = None) -> Buffer:
        type = MemRefType(static(shape), type_of_dtype(kind.dtype))
        memref = self.emit("memref.alloc", [size for size in shape if isinstance(size, Value)], results=type, name=name)
        return Buffer(memref, Kind(kind.dtype), shape, self.clock)

    def close(self, block: Draft, location: Location, end: str = "flow.yield") -> Region:
        """The finished block. Loops and branches that no exit leaves are stated in `scf`."""
        return Region((Block((*self._closed(block), block.end or Op(op_decl(end), location=location)), block.args),))

    def _closed(self, block: Draft) -> Iterator[Op]:
        for op in block.ops:
            if self._postponed.keys().isdisjoint(op.results):
                yield self._close_op(op) if op in self._drafts else op
                for memref in filter(self._initialisers.__contains__, op.results):
                    yield from self._closed(self._initialisers[memref])

    def _close_op(self, op: Op) -> Op:
        blocks, end = self._drafts[op], "scf.yield" if op.name.startswith("scf.") else "flow.yield"
        regions = [self.close(block, op.location, end) for block in blocks]
        if op.name == "flow.if" and not (blocks[1].ops or blocks[1].end):
            regions[1] = Region()
        op = op.replace(regions=regions)
        return as_scf_if(op) if op.name == "flow.if" and not any(exits_in(op)) else op
