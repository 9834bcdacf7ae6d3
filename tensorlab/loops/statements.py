"""Statements: loops, branches and stores over expression trees. They are immutable, and compare by identity."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any, ClassVar, Self, TypeVar

from tensorlab.ir import UNKNOWN, Attribute, Builder, Location, Op, Value, effects_of, free_values, i1
from tensorlab.loops.expressions import Apply, Buffer, Expr, Load, Var, Whole, as_expr


@dataclass(frozen=True, eq=False, repr=False)
class Statement:
    location: Location = field(default=UNKNOWN, kw_only=True)
    label: str | None = field(default=None, kw_only=True)
    """What a schedule calls it. It is not written to the IR."""

    EXPRESSIONS: ClassVar[tuple[str, ...]] = ()
    """The fields that hold an expression, or a tuple of them."""
    BODIES: ClassVar[tuple[str, ...]] = ()

    @cached_property
    def expressions(self) -> tuple[Expr, ...]:
        """Its own, without those of the statements inside it."""
        held = [getattr(self, name) for name in self.EXPRESSIONS]
        return tuple([expr for each in held for expr in (each if isinstance(each, tuple) else (each,))])

    @property
    def parts(self) -> list[Expr]:
        """Every part of each of its own expressions."""
        return [part for expr in self.expressions for part in expr.walk()]

    @cached_property
    def bodies(self) -> tuple[Body, ...]:
        return tuple([getattr(self, name) for name in self.BODIES])

    @cached_property
    def inner(self) -> tuple[Statement, ...]:
        """The statements inside it, at any depth, each before those inside it."""
        return tuple(chain.from_iterable(map(walk, self.bodies)))

    @cached_property
    def reads(self) -> frozenset[Buffer]:
        """What it and the statements inside it read. A reduction counts as a write alone."""
        return frozenset().union(*map(reads_of, self.bodies), *[expr.reads for expr in self.expressions])

    @cached_property
    def writes(self) -> frozenset[Buffer]:
        return frozenset().union(*map(writes_of, self.bodies))

    @property
    def touches(self) -> frozenset[Buffer]:
        return self.reads | self.writes

    def has_trait(self, trait: str) -> bool:
        """Whether it is a `Scope` or an `Effect` whose op has this trait."""
        return isinstance(self, Scope | Effect) and trait in self.op.decl.traits

    @property
    def guarantee(self) -> Expr | None:
        """The condition that holds after it, if it is an assertion or an assumption."""
        return self.expressions[0] if self.has_trait("asserts") or self.has_trait("assumes") else None

    def replace(self, **changes: Any) -> Self:
        """A copy with these fields changed, or the statement itself if none differs."""
        return self if all(getattr(self, name) == new for name, new in changes.items()) else replace(self, **changes)

    def __repr__(self) -> str:
        return listing([self])


Body = tuple[Statement, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Declare(Statement):
    """A local with undefined contents, until the end of this body. In a loop, each iteration has its own."""

    buffer: Buffer
    freed: bool = False
    """Whether the body ends with a `memref.dealloc` of it."""

    @cached_property
    def expressions(self) -> tuple[Expr, ...]:
        return self.buffer.shape


@dataclass(frozen=True, eq=False, repr=False)
class Store(Statement):
    """`buffer[indices] = value`, or an update, if `reduction` is one of the kinds of `loop.reduce`."""

    buffer: Buffer
    indices: tuple[Expr, ...]
    value: Expr
    reduction: str | None = None
    atomic: bool = False

    EXPRESSIONS = ("indices", "value")

    @property
    def target(self) -> Load:
        return Load(self.buffer, self.indices, location=self.location)

    @cached_property
    def writes(self) -> frozenset[Buffer]:
        return frozenset([self.buffer])


@dataclass(frozen=True, eq=False, repr=False)
class Loop(Statement):
    """`for variable in range(start, stop, step)`. The step is positive, and the body changes none of the three."""

    variable: Value
    start: Expr
    stop: Expr
    body: Body
    step: Expr = field(default=as_expr(1))
    marks: Mapping[str, Attribute] = field(default_factory=dict)
    """Attributes for the op, such as `{PARALLEL: ir.UNIT}`."""
    no_deps: tuple[Buffer, ...] = ()

    EXPRESSIONS = ("start", "stop", "step")
    BODIES = ("body",)

    @cached_property
    def var(self) -> Var:
        return Var(self.variable)

    @cached_property
    def trip_count(self) -> int | None:
        """How often the body runs, if that is a constant."""
        start, stop, step = self.start.number, self.stop.number, self.step.number
        length = (self.stop - self.start).number if start is None or stop is None else stop - start  # Without wrapping.
        return None if length is None or not step else max(0, -(-length // step))

    @cached_property
    def _varying(self) -> frozenset[Buffer | Value]:
        return frozenset([*self.writes, *declared_in(self.body), *counters_in([self])])

    def is_invariant(self, expr: Expr) -> bool:
        """Whether an expression has one value all through the loop, and so could be computed before it."""
        return self._varying.isdisjoint(expr.reads) and self._varying.isdisjoint(expr.values)


@dataclass(frozen=True, eq=False, repr=False)
class If(Statement):
    condition: Expr
    then: Body
    otherwise: Body = ()

    EXPRESSIONS = ("condition",)
    BODIES = ("then", "otherwise")


@dataclass(frozen=True, eq=False, repr=False)
class While(Statement):
    """Runs `before`, stops unless the condition holds, runs `body`, and starts again.

    What `before` declares is in scope for the condition, but not for the body.
    """

    before: Body
    condition: Expr
    body: Body

    EXPRESSIONS = ("condition",)
    BODIES = ("before", "body")


@dataclass(frozen=True, eq=False, repr=False)
class Scope(Statement):
    """An op that runs its one region once, such as `loop.matmul`. Only `op`'s name and attributes count."""

    op: Op
    args: tuple[Expr, ...]
    body: Body

    EXPRESSIONS = ("args",)
    BODIES = ("body",)


@dataclass(frozen=True, eq=False, repr=False)
class Effect(Statement):
    """Any other op, such as an assertion or a copy. It takes `args` for its `inputs`, and sets the `results`."""

    op: Op
    args: tuple[Expr, ...]
    results: tuple[Buffer, ...] = ()

    EXPRESSIONS = ("args",)

    @classmethod
    def asserting(cls, condition: Expr, message: str, location: Location) -> Self:
        op = Builder(location).create("cf.assert", [Value(i1)], attrs={"msg": message})
        return cls(op, (condition,), location=location)

    @classmethod
    def assuming(cls, condition: Expr, location: Location) -> Self:
        return cls(Builder(location).create("loop.assume", [Value(i1)]), (condition,), location=location)

    @cached_property
    def reads(self) -> frozenset[Buffer]:
        return frozenset(buffers_in(self.args)).union(*[arg.reads for arg in self.args])

    @cached_property
    def writes(self) -> frozenset[Buffer]:
        changed = {memref for effect, memref in effects_of(self.op) if effect not in ("read", "allocate")}
        pairs = zip(inputs(self.op), self.args, strict=True)
        return frozenset([*self.results, *buffers_in(arg for value, arg in pairs if changed & {value, None})])


def op_of(expr: Apply) -> Op:
    """The op that an expression applies, with new values for its operands and its result."""
    operands = tuple(Value(arg.type) for arg in expr.args)
    return Op(expr.decl, operands, (Value(expr.type),), expr.attrs, location=expr.location)


def inputs(op: Op) -> list[Value]:
    """The op's operands, and then the other values that its regions use from outside."""
    return [*op.operands, *(value for value in free_values(op) if value not in op.operands)]


def buffers_in(expressions: Iterable[Expr]) -> list[Buffer]:
    """Those that are used whole."""
    return [part.buffer for expr in expressions for part in expr.walk() if isinstance(part, Whole)]


def walk(body: Iterable[Statement]) -> Iterator[Statement]:
    """Every statement, before those inside it."""
    for statement in body:
        yield statement
        if statement.BODIES:
            yield from statement.inner


def loops_in(statements: Iterable[Statement]) -> list[Loop]:
    """Those of these statements that are loops. It does not look inside them."""
    return [statement for statement in statements if isinstance(statement, Loop)]


def declared_in(body: Iterable[Statement]) -> frozenset[Buffer]:
    """The locals, at any depth."""
    return frozenset(each.buffer for each in walk(body) if isinstance(each, Declare))


def counters_in(body: Iterable[Statement]) -> frozenset[Value]:
    """The variables of the loops, at any depth."""
    return frozenset(loop.variable for loop in loops_in(walk(body)))


def parts_in(body: Iterable[Statement]) -> list[Expr]:
    """Each distinct part of an expression, at any depth."""
    return list(dict.fromkeys(part for each in walk(body) for part in each.parts))


def elements_in(body: Body) -> list[Load]:
    """Each element that is read or written, once."""
    targets = [each.target for each in walk(body) if isinstance(each, Store)]
    return [part for part in dict.fromkeys([*parts_in(body), *targets]) if isinstance(part, Load)]


def reads_of(body: Iterable[Statement]) -> frozenset[Buffer]:
    return frozenset().union(*[statement.reads for statement in body])


def writes_of(body: Iterable[Statement]) -> frozenset[Buffer]:
    return frozenset().union(*[statement.writes for statement in body])


@dataclass(frozen=True, eq=False, repr=False)
class Nest:
    """A function as statements."""

    function: Op
    """Gives the name and the attributes."""
    arguments: tuple[Buffer | Var, ...]
    body: Body
    results: tuple[Expr, ...]
    """Computed after the body, in its scope."""

    def __post_init__(self) -> None:
        verified(self)

    def __repr__(self) -> str:
        return f"{listing(self.body)}\nreturn {', '.join(map(repr, self.results))}".strip()


_T = TypeVar("_T", Nest, Body)

VERIFIERS: list[Callable[[Nest | Body], None]] = []
"""These see every nest that is made. There are none, except in the tests, which add `verify`."""


def verified(code: _T) -> _T:
    """Shows `VERIFIERS` a nest, or the body that one stage of a pass hands to the next."""
    for verify in VERIFIERS:
        verify(code)
    return code


# Statements as Python would spell them, for messages and diagrams.

_UPDATES = {None: "=", "add": "+=", "mul": "*=", "and": "&=", "or": "|="}


def heading(statement: Statement) -> str:
    """The statement without those inside it."""
    match statement:
        case Store(_, _, value, reduction):
            return f"{statement.target} {_UPDATES.get(reduction, f'{reduction}=')} {value}"
        case Declare(buffer):
            return f"{buffer}: {buffer.element}{list(buffer.shape) or ''}"
        case Loop(_, start, stop, _, step):
            bounds = [start, stop, step] if step.number != 1 else [start, stop] if start.number != 0 else [stop]
            return f"for {statement.var} in range({', '.join(map(repr, bounds))})"
        case If(condition):
            return f"if {condition}"
        case While(_, condition):
            return f"while {condition}"
        case Scope(op, args):
            return f"with {op.name}({', '.join(map(repr, args))})"
    assert isinstance(statement, Effect)
    results = f"{', '.join(map(repr, statement.results))} = " if statement.results else ""
    return f"{results}{statement.op.name}({', '.join(map(repr, statement.args))})"


def listing(body: Iterable[Statement], note: Callable[[Statement], str] | None = None) -> str:
    """With what `note` says of each statement in the left margin."""
    lines = [(note(statement) if note and statement else "", text) for statement, text in _lines(body)]
    width = max([len(margin) + 2 for margin, _ in lines if margin], default=0)
    return "\n".join(margin.ljust(width) + text for margin, text in lines)


def _lines(body: Iterable[Statement]) -> Iterator[tuple[Statement | None, str]]:
    for statement in body:
        headings = [heading(statement), "else"] if not isinstance(statement, While) else ["do", heading(statement)]
        if not statement.bodies:
            yield statement, headings[0]
        for title, inner in zip(headings, statement.bodies, strict=False):
            if inner or title not in ("else", "do"):
                yield None if title in ("else", "do") else statement, f"{title}:"
                yield from ((each, f"    {line}") for each, line in _lines(inner))
