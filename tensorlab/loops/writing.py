"""Writing statements back as a function: in SSA form, and in `affine` wherever it can be."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, reduce
from typing import Any

from tensorlab.dialects.affine.bindings import Binding, Inputs
from tensorlab.ir import (
    UNKNOWN,
    Block,
    Builder,
    Cloner,
    Error,
    FunctionType,
    Op,
    OpDecl,
    Region,
    Value,
    affine,
    index,
    is_removable,
    types_of,
    use_counts,
)
from tensorlab.ir.affine_maps import AffineMap, IntegerSet
from tensorlab.loops.arithmetic import MAX, MIN, constant_divisor, is_speculatable
from tensorlab.loops.bounds import GREATEST, LEAST
from tensorlab.loops.exactness import safe_alternatives
from tensorlab.loops.expressions import (
    Apply,
    Buffer,
    Choice,
    Expr,
    Load,
    Number,
    Size,
    Sourced,
    Sum,
    Var,
    Whole,
    Wrapped,
)
from tensorlab.loops.facts import Facts, constraints_of
from tensorlab.loops.reductions import value_after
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


class _Writer:
    """Adds ops at the end of the block that is being written."""

    def __init__(self, nest: Nest, args: Sequence[Value]) -> None:
        self.builder = Builder(nest.function.location)
        self.top = self.builder.ops
        """The function's own block. What is added there now comes before the loop that is being written."""
        self.arguments = frozenset(args)
        self.known: dict[Expr, Value] = {}
        """What has been computed on the way here, and is still true."""
        self.fixed: dict[Expr, Value] = {Var(value): value for value in self.arguments}
        """What holds for the rest of the function."""
        self.variables: dict[Buffer, Value | None] = {}
        self.facts: Callable[[], Facts] = Facts
        """Gives the bounds of the loops around, which few statements ask for."""
        self.dims: set[Value] = set()
        self.symbols: set[Value] = set(self.arguments)
        self.memrefs = {each: each.value for each in nest.arguments if isinstance(each, Buffer) and each.value}
        statements = list(walk(nest.body))
        passed = [each.args for each in statements if isinstance(each, Effect | Scope)]
        self.in_memory = set(buffers_in(arg for args in (*passed, nest.results) for arg in args))
        """Locals without a shape that must stay memrefs."""
        self.in_memory.update(buffer for each in statements if isinstance(each, Loop) for buffer in each.no_deps)
        for scope in statements:
            if isinstance(scope, Scope) and not scope.op.decl.results:
                self.in_memory |= scope.writes - declared_in(scope.body)

    def create(self, name: str | OpDecl, operands: Iterable[Value] = (), **parts: Any) -> Op:
        op = self.builder.create(name, operands, **parts)
        if self.builder.ops is self.top:
            self.symbols.update(op.results)
        return op

    def region(self, args: Sequence[Value], fill: Callable[[], Iterable[Value]], end: str | None) -> Region:
        """What is computed or assigned inside is forgotten afterwards."""
        known, variables, location = dict(self.known), dict(self.variables), self.builder.location

        def body(*_: Value) -> list[Value]:
            yielded = list(fill())
            self.builder.location = location
            return yielded

        region = self.builder.region(args, body, end)
        self.known, self.variables = known, variables
        return region

    def forget(self, written: frozenset[Buffer]) -> None:
        self.known = {expr: value for expr, value in self.known.items() if written.isdisjoint(expr.reads)}

    # Statements.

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
            self.variables[buffer] = self.value(value_after(store), buffer.name)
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
        lower, upper = self._bound(loop.start, MAX), self._bound(loop.stop, MIN)
        if lower and upper and (loop.step.number or 0) > 0:
            dialect, bounds = "affine", [lower.operands, upper.operands]
            attrs = {"lowerBoundMap": lower.function, "upperBoundMap": upper.function, "step": loop.step.number}
            self.dims.add(counter)
        else:
            dialect, bounds, attrs = "scf", [(self.value(each),) for each in loop.expressions], {}
        carries = [Value(buffer.element, buffer.name) for buffer in changed]

        def iteration() -> list[Value]:
            self.known[loop.var] = counter
            self._carry(changed, carries)
            for buffer in loop.no_deps:
                self.create("loop.no_deps", [self.value(Whole(buffer))])
            return self._then_yield(loop.body, changed)

        self.forget(loop.writes)
        around = self.facts
        self.facts = cache(lambda: around().inside(loop))
        region = self.region([counter, *carries], iteration, f"{dialect}.yield")
        self.facts = around
        self.builder.build(f"{dialect}.for", *bounds, inits, region=region, results=types_of(inits), **attrs)
        self._set(changed, self.builder.ops[-1].replace(attrs=dict(loop.marks)))

    def _bound(self, bound: Expr, name: str) -> Binding | None:
        if bound.number is not None and LEAST < bound.number <= GREATEST:
            return Binding(AffineMap.constant(bound.number), ())
        return self.binding(safe_alternatives(bound, name, self.facts()))

    def _while(self, loop: While) -> None:
        changed = self._changed_by(loop)
        inits = self._current(changed)
        tested, carried = ([Value(buffer.element, buffer.name) for buffer in changed] for _ in range(2))

        def test() -> list[Value]:
            self._carry(changed, tested)
            current = self._then_yield(loop.before, changed)
            return [self.value(loop.condition), *current]

        def iteration() -> list[Value]:
            self._carry(changed, carried)
            return self._then_yield(loop.body, changed)

        self.forget(loop.writes)
        regions = [self.region(tested, test, "scf.condition"), self.region(carried, iteration, "scf.yield")]
        self._set(changed, self.create("scf.while", inits, results=types_of(inits), regions=regions))

    # Expressions, each computed once.

    @contextmanager
    def _placed(self, expr: Expr, at_top: bool) -> Iterator[None]:
        around = self.builder.ops, self.builder.location, self.known
        if at_top and self.builder.ops is not self.top:
            self.builder.ops, self.known = self.top, {}
        if isinstance(expr, Sourced) and expr.location is not UNKNOWN:
            self.builder.location = expr.location
        yield
        self.builder.ops, self.builder.location = around[:2]
        self.known = around[2] if at_top else self.known

    def value(self, expr: Expr, name: str | None = None) -> Value:
        """`name` is for the result, if it is new and has none of its own."""
        if value := self.fixed.get(expr) or self.known.get(expr):
            return value
        if isinstance(expr, Load) and expr.buffer in self.variables:
            return self.variables[expr.buffer] or self.create("ub.poison", results=expr.type).result
        if isinstance(expr, Whole) and expr.buffer in self.memrefs:
            return self.memrefs[expr.buffer]
        with self._placed(expr, at_top := self._belongs_at_top(expr)):
            value = self._compute(expr, getattr(expr, "hint", None) or (name if expr.parts else None))
        (self.fixed if at_top else self.known)[expr] = value
        return value

    def _belongs_at_top(self, expr: Expr) -> bool:
        """Constants do, and so do indices that are fixed for the whole function, since that makes them symbols."""
        if not expr.parts:
            return not isinstance(expr, Load)
        if expr.type is not index or expr.reads or not expr.values <= self.arguments:
            return False
        return is_speculatable(expr) and not any(isinstance(part, Whole) for part in expr.walk())

    def _compute(self, expr: Expr, name: str | None) -> Value:
        match expr:
            case Number(attribute, type):
                return self.create("arith.constant", attrs={"value": attribute}, results=type).result
            case Size(argument, axis):
                return self.create("memref.dim", [argument, self.value(Sum((), axis))]).result
            case Whole(buffer) if buffer.home == "global":
                return self.create("memref.get_global", attrs={"name": buffer.name}, results=buffer.type).result
            case Sum():
                return self._sum(expr, name)
            case Load(buffer, indices):
                return self.access("load", [self.value(Whole(buffer))], indices, name).result
            case Apply(decl, args, type, attrs):
                return self.create(decl, [*map(self.value, args)], attrs=attrs, results=type, value_name=name).result
            case Choice(condition, then, otherwise):
                return self.branch(condition, lambda: [self.value(then)], lambda: [self.value(otherwise)], name).result
        raise Error(f"'{expr}' is used outside its scope.", self.builder.location)

    def _sum(self, expr: Sum, name: str | None) -> Value:
        if not expr.terms:
            self.symbols.add(value := self.builder.constant(index.wrap(expr.constant), index))
            return value
        if not isinstance(expr, Wrapped) and (binding := self.binding([expr])) and binding.dims:
            attrs = {"map": binding.function}
            return self.create("affine.apply", binding.operands, attrs=attrs, value_name=name).result

        def scaled(term: Expr, scale: int) -> Value:
            value = self.value(term)
            return value if scale == 1 else self.create("arith.muli", [value, self.value(Sum((), scale))]).result

        def add(total: Value, addend: tuple[Expr, int]) -> Value:
            is_negative = addend[1] == -1
            operand = scaled(addend[0], 1 if is_negative else addend[1])
            return self.create("arith.subi" if is_negative else "arith.addi", [total, operand]).result

        addends = (*expr.terms, (Sum((), expr.constant), 1)) if expr.constant else expr.terms
        return reduce(add, addends[1:], scaled(*addends[0]))

    # Affine maps and sets, wherever MLIR's rules allow one.

    def binding(self, indices: Iterable[Expr], of_anything: bool = False) -> Binding | None:
        """A map for these indices. There is none if one of their terms is neither a dimension nor a symbol."""
        inputs, misfits = Inputs(), []

        def translate(expr: Expr) -> affine.AffineExpr:
            if type(expr) is not Sum:
                return translate_term(expr)
            terms, offset = expr.linear
            return affine.total(translate_term(term) * scale for term, scale in terms.items()) + offset

        def translate_term(term: Expr) -> affine.AffineExpr:
            if constant_divisor(term):
                return translate(term.parts[0]) // translate(term.parts[1])
            value = self.value(term)
            if value not in self.dims and value not in self.symbols:
                misfits.append(value)
            return inputs.variable(value, value in self.symbols)

        try:
            binding = inputs.map([translate(expr) for expr in indices]).tidied()
        except Error:
            if of_anything:  # It overflows, or is too deep, as an affine expression.
                return Binding(AffineMap.identity(len(values := tuple(map(self.value, indices)))), values)
            return None
        return binding if of_anything or not misfits else None

    def access(self, verb: str, operands: list[Value], indices: Sequence[Expr], name: str | None = None) -> Op:
        if binding := self.binding(indices):
            attrs = {"map": binding.function}
            return self.create(f"affine.{verb}", [*operands, *binding.operands], attrs=attrs, value_name=name)
        return self.create(f"memref.{verb}", [*operands, *map(self.value, indices)], value_name=name)

    def branch(
        self,
        condition: Expr,
        then: Callable[[], Iterable[Value]],
        otherwise: Callable[[], Iterable[Value]] | None,
        name: str | None = None,
    ) -> Op:
        binding = self._integer_set(condition)
        dialect, operands = ("affine", binding.operands) if binding else ("scf", (self.value(condition),))
        regions = [self.region((), fill, f"{dialect}.yield") if fill else Region() for fill in (then, otherwise)]
        attrs = {"condition": binding.function} if binding else {}
        types = types_of(regions[0].entry.terminator.operands)
        return self.create(f"{dialect}.if", operands, attrs=attrs, results=types, regions=regions, value_name=name)

    def _integer_set(self, condition: Expr) -> Binding | None:
        constraints, is_exact = constraints_of(condition)
        if not (constraints and is_exact) or condition.reads:
            return None
        # The difference of two integers may overflow where their comparison does not.
        if not all(each.expr in condition.walk() or self.facts().fits(each.expr) for each in constraints):
            return None
        if not (binding := self.binding([each.expr for each in constraints])):
            return None
        map, equalities = binding.function, tuple(each.is_equality for each in constraints)
        return Binding(IntegerSet(map.dims, map.symbols, map.results, equalities), binding.operands)
