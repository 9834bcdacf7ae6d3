"""Reading blocks, and keeping values safe from the writes between their definitions and their uses.

A value becomes part of each expression that uses it. That moves its loads down to the user, so before a statement
writes a buffer, the values that read it and are still needed are saved in variables.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Sequence
from functools import cached_property

from tensorlab.ir import Block, Interface, MemRefType, Op, Uses, Value, effects_of, free_values
from tensorlab.ir.memory_access import ALLOCATION, VIEW, element_access
from tensorlab.ir.region_flow import FOR_LOOP, region_flow
from tensorlab.ir.uses import last_uses
from tensorlab.loops.arithmetic import known
from tensorlab.loops.expressions import MAX_DEPTH, Apply, Buffer, Load
from tensorlab.loops.memrefs import is_defined
from tensorlab.loops.reading.sharing import shared_values
from tensorlab.loops.reading.values import CONDITIONS, Values, is_expression, refuse
from tensorlab.loops.reductions import assignment
from tensorlab.loops.statements import Body, Declare, Effect, If, Scope, Statement, Store, inputs

STATEMENTS: Interface[Callable[[Reader, Op], None]] = Interface("statements")
"""How an op becomes statements. A row protects what they write, appends them, and binds the op's results."""

_MAX_CHOICES = 16
"""A variable cuts an expression with more, since each side of a choice is simplified and written on its own."""


class Reader:
    def __init__(self, function: Op, shared: Container[Value] | None, is_for_run: bool) -> None:
        self.function, self.is_for_run = function, is_for_run
        self.values = Values()
        self.env = self.values.env
        self.shared = shared_values(function.body) if shared is None else shared
        self.homes: dict[Value, Buffer] = {}
        """Results that are computed in place, in the variable that they are yielded to."""
        self.updates: dict[Value, Buffer] = {}
        """New contents for variables whose old contents nothing else uses, so that they may be stored at any time."""
        self.statements: list[Statement] = []
        self.allocated: dict[Buffer, tuple[list[Statement], int]] = {}
        """For each allocation that is not yet freed, the statements of its block, and where they declare it."""
        self.needed: dict[Value, int] = {}
        """The values that read a buffer and that the present block still needs, with the position of their last use."""
        self.op, self.position = function, 0
        self.exchanged: set[Buffer] = set()
        """Those in which an atomic update has become a read and a write."""
        self.addresses: dict[Buffer, int] = {}

    @cached_property
    def uses(self) -> Uses:
        return Uses(self.function)

    # Variables.

    def variable(self, like: Value) -> Buffer:
        if isinstance(like.type, MemRefType):
            why = "that depends on data" if self.op.regions else "that is neither a plain allocation nor a view"
            raise refuse(self.op, f"gives a memref {why}")
        buffer = Buffer(like.name if like.is_named else None, like.type)
        self.statements.append(Declare(buffer, location=self.op.location))
        return buffer

    def save(self, value: Value) -> None:
        if buffer := self.updates.get(value):
            self.statements += assignment(buffer, (), self.env[value], self.op.location)
        else:
            buffer = self.variable(value)
            self.statements.append(Store(buffer, (), self.env[value], location=self.op.location))
        self.env[value] = Load(buffer)

    def settle(self, values: Iterable[Value]) -> None:
        """Saves those that read memory, since the sizes and the offsets of a memref never change."""
        for value in values:
            if self.env[value].reads:
                self.save(value)

    def protect(self, written: Iterable[Buffer], also: Iterable[Value] = ()) -> None:
        """Saves what these writes would spoil, of the values that later ops need and those in `also`."""
        written = frozenset(written)
        self.needed = {value: last for value, last in self.needed.items() if last > self.position}
        for value in dict.fromkeys([*self.needed, *also]):
            if value in self.env and not written.isdisjoint(self.env[value].reads):
                self.save(value)

    def assign(self, buffers: Sequence[Buffer], values: Sequence[Value]) -> None:
        """Sets variables all at once, so each is set only when no other still needs its old contents."""
        pending = {
            buffer: value for buffer, value in zip(buffers, values, strict=True) if self.env[value] is not Load(buffer)
        }
        while pending:
            is_read = [b for b in pending if any(b in self.env[pending[c]].reads for c in pending if c is not b)]
            buffer = next((each for each in pending if each not in is_read), next(iter(pending)))
            expr = self.env[pending.pop(buffer)]
            self.protect([buffer], pending.values())
            self.statements += assignment(buffer, (), expr, self.op.location)

    def result_variables(self, results: Sequence[Value], names: Sequence[Value] = ()) -> list[Buffer]:
        pairs = zip(results, names or results, strict=True)
        return [self.homes.get(result) or self.variable(named) for result, named in pairs]

    def written_by(self, op: Op) -> set[Buffer]:
        """The memrefs from outside that the op may change. Under a name that it makes for one, it may change any."""
        changed = {memref for effect, memref in effects_of(op) if effect not in ("read", "allocate")}
        made = (result for inner in op.walk() if inner.decl not in ALLOCATION for result in inner.results)
        renames = any(isinstance(result.type, MemRefType) for result in made)
        memrefs = [value for value in free_values(op) if isinstance(value.type, MemRefType)]
        buffers = {self.values.view(value).buffer for value in memrefs if renames or changed & {value, None}}
        return buffers.union(self.values.globals.values()) if renames else buffers

    def enter(self, op: Op) -> list[Buffer]:
        """Gets ready for an op that runs one of its regions once, and gives the variables for its results."""
        results = self.result_variables(op.results)
        self.protect([*results, *self.written_by(op)])
        return results

    def bind(self, values: Iterable[Value], buffers: Iterable[Buffer]) -> None:
        self.env.update(zip(values, map(Load, buffers), strict=True))

    # Blocks.

    def block(self, block: Block, targets: Sequence[Buffer] = (), end: Callable[[], None] | None = None) -> Body:
        """Ends by assigning what the block yields to `targets`, or else by calling `end`."""
        self._plan_homes(block, targets)
        around, uses = (self.statements, self.needed, self.op, self.position), last_uses(block)
        meant = {value: self.env[value] for value in uses if value in self.env}
        self.statements, self.needed = [], {value: uses[value] for value, expr in meant.items() if expr.reads}
        for self.position, self.op in enumerate(block.ops):
            if "terminator" in (op := self.op).decl.traits:
                break
            self._read(op)
            self.needed.update({v: uses[v] for v in op.results if v in uses and self.env[v].reads})
        if targets:
            self.assign(targets, without_memrefs(block.terminator.operands))
        elif end:
            end()
        body = tuple(self.statements)
        self.env.update(meant)  # Any variables that saved them end with the block.
        self.statements, self.needed, self.op, self.position = around
        return body

    def _plan_homes(self, block: Block, targets: Sequence[Buffer]) -> None:
        """Follows each yielded value back through the loops and branches that update it, so that a sum over several
        loops is one variable."""
        makers = {value: op for op in block.ops if op.regions and not is_expression(op) for value in op.results}
        for buffer, yielded in zip(targets, without_memrefs(block.terminator.operands) if targets else (), strict=True):
            value: Value | None = yielded
            while value and (op := makers.get(value)) and value not in self.homes:
                self.homes[value] = buffer
                is_loop = region_flow(op) is FOR_LOOP
                value = op.operands[op.results.index(value) - len(op.results)] if is_loop else None

    def _read(self, op: Op) -> None:
        if row := STATEMENTS.get(op.decl):
            row(self, op)
        elif op.decl in VIEW:
            self._view(op)
        elif is_expression(op):
            expr = self.env[op.result] = self.values.expression(op)
            if (op.result in self.shared and expr.parts) or expr.depth > MAX_DEPTH or expr.choices > _MAX_CHOICES:
                self.save(op.result)
        elif element_access(op):
            self._store(op)
        elif op.decl in CONDITIONS:
            self._branch(op)
        elif _is_scope(op):
            self.scope(op)
        else:
            self.effect(op)

    # Ops that need no row of their own.

    def _store(self, op: Op) -> None:
        (buffer, indices), value = self.values.element(op), self.env[op.operands[0]]
        self.protect([buffer])
        if element_access(op) == "update":
            self.statements.append(Store(buffer, indices, value, op["kind"], bool(op["atomic"]), location=op.location))
        else:
            self.statements += assignment(buffer, indices, value, op.location)

    def _view(self, op: Op) -> None:
        """A pass may take it that a view lies within its source. A run finds out."""
        self.settle(op.operands[1:])
        view = self.env[op.result] = self.values.expression(op)
        if view.depth > MAX_DEPTH:
            raise refuse(op, "ends too long a chain of views")
        if self.is_for_run and isinstance(view, Apply):
            is_filled, is_inside = is_defined(view)
            if not known(is_inside):
                self.statements.append(If(is_filled, (Effect.assuming(is_inside, op.location),), location=op.location))

    def effect(self, op: Op) -> None:
        args, results = self.values.of(inputs(op)), tuple(self.variable(result) for result in op.results)
        effect = Effect(op, args, results, location=op.location)
        self.protect(effect.writes | self.written_by(op))
        self.statements.append(effect)
        self.bind(op.results, results)

    def _branch(self, op: Op) -> None:
        results = self.enter(op)
        condition = CONDITIONS[op.decl](self.values, op)
        bodies = [self.block(region.entry, results) if region.blocks else () for region in op.regions]
        self.statements.append(If(condition, *bodies, location=op.location))
        self.bind(op.results, results)

    def scope(self, op: Op) -> None:
        results = self.enter(op)
        args = self.values.of(op.operands)
        self.statements.append(Scope(op, args, self.block(op.body, results), location=op.location))
        self.bind(op.results, results)


def without_memrefs(values: Iterable[Value]) -> list[Value]:
    """Those that a variable can hold."""
    return [value for value in values if not isinstance(value.type, MemRefType)]


def _is_scope(op: Op) -> bool:
    runs_once = "recursive" in op.decl.traits and op.decl.traits.isdisjoint(("loop", "isolated", "masks"))
    if not (runs_once and len(op.regions) == 1 and len(op.regions[0].blocks) == 1 and not op.body.args):
        return False
    return not op.results or len(op.results) == len(op.body.terminator.operands)
