"""Writing statements back as a function: in SSA form, and in `affine` wherever it can be."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from tensorlab.ir import UNKNOWN, Block, Cloner, FunctionType, Op, Region, Value, is_removable, types_of, use_counts
from tensorlab.loops.exactness import safe_alternatives
from tensorlab.loops.expressions import Buffer, Whole
from tensorlab.loops.reductions import combined
from tensorlab.loops.statements import (
    Body,
    Declare,
    Effect,
    If,
    Loop,
    Nest,
    Scope,
    Statement,
    Store,
    While,
    buffers_in,
    declared_in,
    inputs,
    walk,
)
from tensorlab.loops.writing_values import Values


def write(nest: Nest) -> Op:
    """The nest's function with a new body. Its type follows the nest's arguments and results."""
    args = tuple(argument.value for argument in nest.arguments if argument.value)
    assert len(args) == len(nest.arguments)
    writer = _Writer(nest, args)
    writer.body(nest.body, lambda: writer.create(nest.function.body.terminator.decl, map(writer.value, nest.results)))
    block = Block(tuple(writer.top), args)
    type = FunctionType(types_of(args), types_of(block.terminator.operands))
    function = nest.function.replace(attrs={"function_type": type}, regions=[Region((block,))])
    return function.with_regions((_without_unused(function.regions[0], use_counts([function])),))


def _without_unused(region: Region, counts: dict[Value, int]) -> Region:
    """Drops the values that were computed for an affine map that turned out not to be one, or for nothing at all."""
    if len(region.blocks) != 1:
        return region
    kept = []
    for op in reversed(region.entry.ops):
        if op.results and not op.regions and is_removable(op) and not any(counts[value] for value in op.results):
            for operand in op.operands:
                counts[operand] -= 1
        else:
            kept.append(op.with_regions(tuple(_without_unused(inner, counts) for inner in op.regions)))
    return Region((region.entry.with_ops(kept[::-1]),))


def _end_of(op: Op) -> str | None:
    return None if "no_terminator" in op.decl.traits else op.body.terminator.name


class _Writer(Values):
    def __init__(self, nest: Nest, args: Sequence[Value]) -> None:
        super().__init__(nest.function.location, args)
        self.memrefs = {each: each.value for each in nest.arguments if isinstance(each, Buffer) and each.value}
        statements = list(walk(nest.body))
        passed = [each.args for each in statements if isinstance(each, Effect | Scope)]
        self.in_memory = set(buffers_in(arg for args in (*passed, nest.results) for arg in args))
        """Locals without a shape that must stay memrefs."""
        self.in_memory.update(buffer for each in statements if isinstance(each, Loop) for buffer in each.no_deps)
        for scope in statements:
            if isinstance(scope, Scope) and not scope.op.decl.results:
                inner = declared_in(scope.body)
                self.in_memory |= scope.writes - inner

    def body(self, body: Body, end: Callable[[], object] | None = None) -> None:
        for statement in body:
            around = self.builder.location
            self.builder.location = around if statement.location is UNKNOWN else statement.location
            self.statement(statement)
            self.forget(statement.writes)
            self.builder.location = around
        for statement in body:
            if isinstance(statement, Declare) and statement.freed and statement.buffer not in self.variables:
                self.create("memref.dealloc", [self.memrefs[statement.buffer]])
        if end:
            end()

    def statement(self, statement: Statement) -> None:
        match statement:
            case Declare(buffer):
                self._declare(buffer)
            case Store():
                self._store(statement)
            case Loop():
                self._loop(statement)
            case If():
                self._branch(statement)
            case While():
                self._while(statement)
            case Scope(op, args, body):
                operands, changed = [*map(self.value, args)], self._changed_by(statement)
                region = self.region((), lambda: self._then_yield(body, changed), _end_of(op))
                types = [buffer.element for buffer in changed]
                self._set(changed, self.create(op.decl, operands, attrs=op.attrs, results=types, regions=[region]))
            case Effect(op, args, results):
                (copy,) = Cloner(zip(inputs(op), map(self.value, args), strict=True)).ops([op])
                self._set(results, self.builder.add(copy))

    # Memory and variables.

    def _declare(self, buffer: Buffer) -> None:
        self.forget(frozenset([buffer]))
        if buffer.is_variable and buffer not in self.in_memory:
            self.variables[buffer] = None
            return
        sizes = [self.value(size) for size, dim in zip(buffer.shape, buffer.type.shape, strict=True) if dim is None]
        name = "memref.alloca" if buffer.home == "stack" else "memref.alloc"
        self.memrefs[buffer] = self.builder.build(name, sizes, [], results=buffer.type, name=buffer.name)

    def _store(self, store: Store) -> None:
        buffer, kind = store.buffer, store.reduction
        if buffer in self.variables:
            expr = combined(kind, store.target, store.value) if kind else store.value
            self.variables[buffer] = self.value(expr, buffer.name)
            return
        operands = [self.value(store.value), self.value(Whole(buffer))]
        if kind is None:
            self.access("store", operands, store.indices)
        elif binding := self.binding(store.indices, of_anything=True):
            attrs = {"kind": kind, "map": binding.function, "atomic": store.atomic}
            self.create("loop.reduce", [*operands, *binding.operands], attrs=attrs)

    def _changed_by(self, statement: Statement) -> list[Buffer]:
        return [buffer for buffer in self.variables if buffer in statement.writes]

    def _current(self, buffers: Iterable[Buffer]) -> list[Value]:
        return [self.value(buffer[()]) for buffer in buffers]

    def _then_yield(self, body: Body, buffers: Iterable[Buffer]) -> list[Value]:
        self.body(body)
        return self._current(buffers)

    def _set(self, buffers: Sequence[Buffer], op: Op) -> None:
        """Assigns the results of the op that was just added, and names them after their variables."""
        pairs = list(zip(buffers, op.results, strict=True))
        results = [replace(value, name=value.name or buffer.name) for buffer, value in pairs]
        self.builder.ops[-1] = op.replace(results=results)
        if self.builder.ops is self.top:
            self.symbols.update(results)
        for buffer, value in zip(buffers, results, strict=True):
            if buffer in self.variables:
                self.variables[buffer] = value
            else:
                self.access("store", [value, self.memrefs[buffer]], ())

    def _carry(self, buffers: Sequence[Buffer], values: Sequence[Value]) -> None:
        self.variables.update(zip(buffers, values, strict=True))

    # Control flow.

    def _branch(self, branch: If) -> None:
        changed = self._changed_by(branch)
        then, otherwise = (lambda body=body: self._then_yield(body, changed) for body in branch.bodies)
        self._set(changed, self.branch(branch.condition, then, otherwise if branch.otherwise or changed else None))

    def _loop(self, loop: Loop) -> None:
        changed = self._changed_by(loop)
        inits, counter = self._current(changed), replace(loop.variable)
        lower = self.binding(safe_alternatives(loop.start, "arith.maxsi", self.facts))
        upper = self.binding(safe_alternatives(loop.stop, "arith.minsi", self.facts))
        if lower and upper and (loop.step.number or 0) > 0:
            dialect, bounds = "affine", [lower.operands, upper.operands]
            attrs = {"lowerBoundMap": lower.function, "upperBoundMap": upper.function, "step": loop.step.number}
            self.dims.add(counter)
        else:
            dialect, bounds, attrs = "scf", [(self.value(each),) for each in loop.expressions], {}
        carries = [Value(buffer.element, buffer.name) for buffer in changed]

        def trip() -> list[Value]:
            self.known[loop.var] = counter
            self._carry(changed, carries)
            for buffer in loop.no_deps:
                self.create("loop.no_deps", [self.value(Whole(buffer))])
            return self._then_yield(loop.body, changed)

        self.forget(loop.writes)
        around, self.facts = self.facts, self.facts.inside(loop)
        region = self.region([counter, *carries], trip, f"{dialect}.yield")
        self.facts = around
        self.builder.build(f"{dialect}.for", *bounds, inits, region=region, **attrs)
        self._set(changed, self.builder.ops[-1].replace(attrs=dict(loop.marks)))

    def _while(self, loop: While) -> None:
        changed = self._changed_by(loop)
        inits = self._current(changed)
        tested, carried = ([Value(buffer.element, buffer.name) for buffer in changed] for _ in range(2))

        def test() -> list[Value]:
            self._carry(changed, tested)
            current = self._then_yield(loop.before, changed)
            return [self.value(loop.condition), *current]

        def trip() -> list[Value]:
            self._carry(changed, carried)
            return self._then_yield(loop.body, changed)

        self.forget(loop.writes)
        regions = [self.region(tested, test, "scf.condition"), self.region(carried, trip, "scf.yield")]
        self._set(changed, self.create("scf.while", inits, results=types_of(inits), regions=regions))
