"""Reading a function as statements.

A value becomes part of each expression that uses it. That moves its loads down to the user, so before a statement
writes a buffer, the values that read it and are still needed are saved in variables.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Literal

from tensorlab.dialects.affine.bindings import bindings_of
from tensorlab.dialects.affine.parallel import grouped
from tensorlab.dialects.affine.reductions import reductions_of
from tensorlab.dialects.loop.dialect import PARALLEL
from tensorlab.ir import UNIT, Block, IntegerType, MemRefType, Op, Value, effects_of, free_values, index
from tensorlab.ir.declaration import SEGMENTS
from tensorlab.loops.arithmetic import apply, as_index, compare, constant, maximum, minimum
from tensorlab.loops.exactness import with_exact_sums
from tensorlab.loops.expressions import Buffer, Expr, Load, Size, Var, Whole, as_expr
from tensorlab.loops.reading_values import Values, refuse
from tensorlab.loops.reductions import assignment
from tensorlab.loops.sharing import BRANCHES, is_expression, last_uses, shared_values
from tensorlab.loops.statements import Body, Declare, Effect, If, Loop, Nest, Scope, Statement, Store, While, inputs

_MAX_DEPTH = 48
"""A deeper expression is cut by a variable, since trees are walked by recursion."""
_MAX_CHOICES = 16
"""So is one with more choices: each side of a choice is simplified and written on its own, shared parts and all."""


def read(function: Op) -> Nest:
    """Raises `UnsupportedError` if the function branches between blocks, or chooses among memrefs."""
    if len(function.regions[0].blocks) != 1:
        raise refuse(function, "does not have exactly one block")
    ops = list(function.walk())
    if any(op.name == "memref.get_global" for op in ops) and any("call" in op.decl.traits for op in ops):
        raise refuse(function, "uses globals that its calls may change")
    reader = _Reader(function)
    arguments = tuple(_argument(function, value) for value in function.body.args)
    reader.env.update(
        zip(function.body.args, (Whole(x) if isinstance(x, Buffer) else x for x in arguments), strict=True)
    )
    body = reader.block(function.body)
    return with_exact_sums(Nest(function, arguments, body, reader.of(function.body.terminator.operands)))


def _argument(function: Op, value: Value) -> Buffer | Var:
    if not isinstance(type := value.type, MemRefType):
        return Var(value)
    if not type.is_ranked or type.layout is not None:
        raise refuse(function, f"takes {type}, which needs a rank and the default layout")
    return memref_argument(value)


def memref_argument(value: Value) -> Buffer:
    type = value.type
    assert isinstance(type, MemRefType)
    shape = tuple(Size(value, axis) if size is None else as_expr(size) for axis, size in enumerate(type.shape))
    return Buffer(value.name, type.element, shape, "argument", type.space, type, value)


class _Reader(Values):
    def __init__(self, function: Op) -> None:
        super().__init__()
        self.shared = shared_values(function.body)
        self.homes: dict[Value, Buffer] = {}
        """Results that are computed in place, in the variable that they are yielded to."""
        self.statements: list[Statement] = []
        self.needed: dict[Value, int] = {}
        """The values that read a buffer and that the present block still needs, with the position of their last use."""
        self.op, self.position = function, 0

    # Variables.

    def variable(self, like: Value) -> Buffer:
        if isinstance(like.type, MemRefType):
            raise refuse(self.op, "gives a memref that depends on data")
        buffer = Buffer(like.name if like.is_named else None, like.type)
        self.statements.append(Declare(buffer, location=self.op.location))
        return buffer

    def save(self, value: Value) -> None:
        buffer = self.variable(value)
        self.statements.append(Store(buffer, (), self.env[value], location=self.op.location))
        self.env[value] = Load(buffer)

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

    def result_variables(self, op: Op, names: Sequence[Value] = ()) -> list[Buffer]:
        pairs = zip(op.results, names or op.results, strict=True)
        return [self.homes.get(result) or self.variable(named) for result, named in pairs]

    def written_by(self, op: Op) -> set[Buffer]:
        """The memrefs from outside that the op may change."""
        changed = {memref for effect, memref in effects_of(op) if effect not in ("read", "allocate")}
        changed_inside = any(inner.name in ("memref.cast", "memref.get_global") for inner in op.walk())
        memrefs = [value for value in free_values(op) if isinstance(value.type, MemRefType)]
        buffers = {self.buffer(value) for value in memrefs if changed_inside or changed & {value, None}}
        return buffers.union(self.globals.values()) if changed_inside else buffers

    def bind(self, values: Iterable[Value], buffers: Iterable[Buffer]) -> None:
        self.env.update(zip(values, map(Load, buffers), strict=True))

    # Blocks.

    @contextmanager
    def _inside(self, block: Block) -> Iterator[dict[Value, int]]:
        around = self.statements, self.needed, self.op, self.position
        uses = last_uses(block)
        meant = {value: self.env[value] for value in uses if value in self.env}
        self.statements, self.needed = [], {value: uses[value] for value, expr in meant.items() if expr.reads}
        yield uses
        self.env.update(meant)  # Any variables that saved them end with the block.
        self.statements, self.needed, self.op, self.position = around

    def block(self, block: Block, targets: Sequence[Buffer] = (), end: Callable[[], None] | None = None) -> Body:
        """Ends by assigning what the block yields to `targets`, or else by calling `end`."""
        self._plan_homes(block, targets)
        with self._inside(block) as uses:
            for self.position, self.op in enumerate(block.ops):
                if "terminator" in (op := self.op).decl.traits:
                    break
                self._read(op)
                self.needed.update({v: uses[v] for v in op.results if v in uses and self.env[v].reads})
            if targets:
                self.assign(targets, block.terminator.operands)
            elif end:
                end()
            return tuple(self.statements)

    def _plan_homes(self, block: Block, targets: Sequence[Buffer]) -> None:
        """Follows each yielded value back through the loops and branches that update it, so that a sum over several
        loops is one variable."""
        makers = {value: op for op in block.ops if op.regions and not is_expression(op) for value in op.results}
        for buffer, yielded in zip(targets, block.terminator.operands if targets else (), strict=True):
            value: Value | None = yielded
            while value and (op := makers.get(value)) and value not in self.homes:
                self.homes[value] = buffer
                is_loop = op.name in ("affine.for", "scf.for")
                value = op.operands[op.results.index(value) - len(op.results)] if is_loop else None

    def _read(self, op: Op) -> None:
        if is_expression(op):
            expr = self.env[op.result] = self.expression(op)
            if (op.result in self.shared and expr.parts) or expr.depth > _MAX_DEPTH or expr.choices > _MAX_CHOICES:
                self.save(op.result)
        else:
            _READERS.get(op.name, _Reader._scope if _is_scope(op) else _Reader._effect)(self, op)

    # Memory.

    def _store(self, op: Op) -> None:
        buffer, indices, value = self.buffer(op.operands[1]), self.subscripts(op), self.env[op["value"]]
        self.protect([buffer])
        if op.name == "loop.reduce":
            self.statements.append(Store(buffer, indices, value, op["kind"], bool(op["atomic"]), location=op.location))
        else:
            self.statements += assignment(buffer, indices, value, op.location)

    def _alloc(self, op: Op) -> None:
        type, name = op.result.type, op.result.name if op.result.is_named else None
        assert isinstance(type, MemRefType)
        if type.layout is not None:
            raise refuse(op, "gives a memref with a layout")
        for size in op["dynamicSizes"]:
            if self.env[size].reads:
                self.save(size)
        sizes = iter(self.of(op["dynamicSizes"]))
        shape = tuple(next(sizes) if size is None else as_expr(size) for size in type.shape)
        home: Literal["heap", "stack"] = "heap" if op.name == "memref.alloc" else "stack"
        buffer = Buffer(name, type.element, shape, home, type.space, type if op["dynamicSizes"] else None)
        self.statements.append(Declare(buffer, location=op.location))
        self.env[op.result] = Whole(buffer)

    def _dealloc(self, op: Op) -> None:
        buffer = self.buffer(op.operands[0])
        for at, statement in enumerate(self.statements):
            if isinstance(statement, Declare) and statement.buffer is buffer and not statement.freed:
                self.protect([buffer])
                self.statements[at] = statement.replace(freed=True)
                return
        self._effect(op)

    def _effect(self, op: Op) -> None:
        args, results = self.of(inputs(op)), tuple(self.variable(result) for result in op.results)
        effect = Effect(op, args, results, location=op.location)
        self.protect(effect.writes | self.written_by(op))
        self.statements.append(effect)
        self.bind(op.results, results)

    # Control flow.

    def _branch(self, op: Op) -> None:
        results = self.result_variables(op)
        self.protect([*results, *self.written_by(op)])
        condition = self.condition(op)
        bodies = [self.block(region.entry, results) if region.blocks else () for region in op.regions]
        self.statements.append(If(condition, *bodies, location=op.location))
        self.bind(op.results, results)

    def _index_switch(self, op: Op) -> None:
        results = self.result_variables(op)
        self.protect([*results, *self.written_by(op)])
        chosen, *cases = [self.block(region.entry, results) for region in op.regions]
        for number, body in reversed(list(zip(op["cases"], cases, strict=True))):
            chosen = (If(compare("eq", self.env[op["arg"]], number), body, chosen, location=op.location),)
        self.statements += chosen
        self.bind(op.results, results)

    def _scope(self, op: Op) -> None:
        results = self.result_variables(op)
        self.protect([*results, *self.written_by(op)])
        self.statements.append(Scope(op, self.of(op.operands), self.block(op.body, results), location=op.location))
        self.bind(op.results, results)

    def _enter_loop(self, op: Op, carries: Sequence[Buffer], inits: Sequence[Value]) -> None:
        """A loop's bounds and what its body takes from outside must hold for every trip."""
        inside = [value for region in op.regions for value in last_uses(region.entry) if value in self.env]
        self.protect([*carries, *self.written_by(op)], [*op.operands[: len(op.operands) - len(inits)], *inside])
        self.assign(carries, inits)

    def _for(self, op: Op) -> None:
        if op.name == "scf.for" and op["unsignedCmp"]:
            raise refuse(op, "compares its bounds as unsigned")
        (counter, *carried), inits = op.body.args, op.operands[len(op.operands) - len(op.results) :]
        carries = self.result_variables(op, carried)
        self._enter_loop(op, carries, inits)
        if op.name == "affine.for":
            lower, upper = map(self.results, bindings_of(op))
            start, stop, step = maximum(*lower), minimum(*upper), as_expr(op["step"])
        else:
            start, stop, step = map(as_index, self.of(op.operands[:3]))
        var = Var(counter if counter.type is index else Value(index, counter.name))
        self.env[counter] = var if counter.type is index else apply("arith.index_cast", var, type=counter.type)
        self.bind(carried, carries)
        body = self.block(op.body, carries)
        promises = [each for each in body if isinstance(each, Effect) and each.op.name == "loop.no_deps"]
        no_deps = tuple(self.buffer(each.op.operands[0]) for each in promises)
        marks = {name: attr for name, attr in op.attrs.entries if name not in op.decl.attrs and name != SEGMENTS}
        body = tuple(each for each in body if each not in promises)
        self.statements.append(Loop(var.value, start, stop, body, step, marks, no_deps, location=op.location))
        self.bind(op.results, carries)

    def _while(self, op: Op) -> None:
        before, after = (region.entry for region in op.regions)
        condition, *passed = before.terminator.operands
        carries = [self.variable(value) for value in before.args]
        results = carries if tuple(passed) == before.args else [self.variable(value) for value in after.args]
        self._enter_loop(op, carries, op.operands)
        self.bind(before.args, carries)
        tested: list[Expr] = []

        def test() -> None:
            self.assign(results, passed)
            tested.append(self.env[condition])

        first = self.block(before, end=test)
        self.bind(after.args, results)
        self.statements.append(While(first, tested[0], self.block(after, carries), location=op.location))
        self.bind(op.results, results)

    def _parallel(self, op: Op) -> None:
        totals, counters = [self.variable(result) for result in op.results], op.body.args
        if op.name == "scf.parallel":
            self._enter_loop(op, totals, op["initVals"])
            starts, stops, steps = (list(self.of(op[name])) for name in ("lowerBound", "upperBound", "step"))
            combiners = op.body.terminator.regions
        else:
            if any(isinstance(result.type, IntegerType) and result.type.sign for result in op.results):
                raise refuse(op, "reduces integers with a sign, for which arith has no ops")
            self._enter_loop(op, (), ())
            lower, upper = map(self.results, bindings_of(op))
            starts = [maximum(*group) for group in grouped(op, "lower", lower)]
            stops, steps = [minimum(*group) for group in grouped(op, "upper", upper)], [*map(as_expr, op["steps"])]
            combiners = tuple(each.region(type, "affine.yield", op.location) for each, type in reductions_of(op))
            for total, (each, type) in zip(totals, reductions_of(op), strict=True):
                self.statements.append(Store(total, (), constant(each.identity(type), type), location=op.location))

        def combine() -> None:
            for total, value, region in zip(totals, op.body.terminator.operands, combiners, strict=True):
                self.env.update(zip(region.entry.args, (Load(total), self.env[value]), strict=True))
                self.statements += self.block(region.entry, [total])

        self.env.update({counter: Var(counter) for counter in counters})
        body = self.block(op.body, end=combine)
        updates = [each for each in body if isinstance(each, Store) and each.buffer in totals]
        marks = {PARALLEL: UNIT} if sum(bool(each.reduction) for each in updates) == len(totals) else {}
        for counter, start, stop, step in reversed(list(zip(counters, starts, stops, steps, strict=True))):
            body = (Loop(counter, start, stop, body, step, marks, location=op.location),)
        self.statements += body
        self.bind(op.results, totals)


_READERS: dict[str, Callable[[_Reader, Op], None]] = {
    **dict.fromkeys(["affine.store", "memref.store", "loop.reduce"], _Reader._store),
    **dict.fromkeys(["memref.alloc", "memref.alloca"], _Reader._alloc),
    **dict.fromkeys(["affine.for", "scf.for"], _Reader._for),
    **dict.fromkeys(["affine.parallel", "scf.parallel"], _Reader._parallel),
    **dict.fromkeys(BRANCHES, _Reader._branch),
    "memref.dealloc": _Reader._dealloc,
    "scf.index_switch": _Reader._index_switch,
    "scf.while": _Reader._while,
}


def _is_scope(op: Op) -> bool:
    runs_once = "recursive" in op.decl.traits and op.decl.traits.isdisjoint(("loop", "isolated"))
    if not (runs_once and len(op.regions) == 1 and len(op.regions[0].blocks) == 1 and not op.body.args):
        return False
    return not op.results or len(op.results) == len(op.body.terminator.operands)
