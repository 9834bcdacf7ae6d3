"""Complex numbers as pairs of floats, in variables and in memory, for an engine that knows only real numbers."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from tensorlab.ir import ComplexType, Location, UnsupportedError
from tensorlab.loops.arithmetic import apply, args_of, as_choice, complex_of
from tensorlab.loops.building import initialised
from tensorlab.loops.expressions import Apply, Buffer, Expr, Load, Var, Whole, as_expr
from tensorlab.loops.rewriting import Copier, transform, with_parts
from tensorlab.loops.statements import Body, Declare, Effect, Loop, Nest, Statement, Store, buffers_in, walk
from tensorlab.loops.views import reshaped

BY_PARTS = {"complex.add": "arith.addf", "complex.sub": "arith.subf", "complex.neg": "arith.negf"}
"""The arithmetic that a nest may still have, so that its sums are read as reductions. The rest must be expanded."""


def as_pairs(nest: Nest) -> Nest:
    """The nest without complex numbers.

    A local becomes two. Memory that is seen from outside keeps its layout, as floats with a last axis of two, and a
    complex argument or result becomes an array of two.
    """
    expressions = [*nest.results, *(expr for each in walk(nest.body) for expr in each.expressions)]
    buffers = [each.buffer for each in walk(nest.body) if isinstance(each, Declare)]
    everything = [*nest.arguments, *buffers, *(part for expr in expressions for part in expr.walk())]
    if not any(isinstance(each.type.scalar, ComplexType) for each in everything):
        return nest
    splitter = _Splitter(frozenset(buffers_in(expressions)))
    arguments = tuple(map(splitter.argument, nest.arguments))
    body, results, end = splitter.body(nest.body), [], nest.function.body.terminator.location
    for result in map(splitter.expr, nest.results):
        if isinstance(result.type, ComplexType):
            pair = Buffer("result", result.type.part, (as_expr(2),))
            body += (Declare(pair, location=end), *(Store(pair, (as_expr(n),), x) for n, x in enumerate(result.parts)))
            result = Whole(pair)
        results.append(result)
    return Nest(nest.function, arguments, body, tuple(results))


class _Splitter(Copier):
    """It turns each complex expression into a `complex.create`, whose operands are what its user then takes."""

    def __init__(self, used_whole: frozenset[Buffer]) -> None:
        super().__init__()
        self.used_whole = used_whole
        self.homes: dict[Buffer, tuple[Buffer, ...]] = {}

    def argument(self, argument: Buffer | Var) -> Buffer | Var:
        if isinstance(argument, Buffer):
            return self._homes(argument)[0]
        if not isinstance(argument.type, ComplexType):
            return argument
        pair = Buffer(argument.value.name, argument.type.part, (as_expr(2),), "argument")
        self.replacements[argument] = complex_of(pair[0], pair[1])
        return pair

    def _homes(self, buffer: Buffer) -> tuple[Buffer, ...]:
        """The buffers that take its place."""
        if not isinstance(buffer.element, ComplexType):
            return (buffer,)
        if buffer not in self.homes:
            real = replace(reshaped(buffer, map(self.expr, buffer.shape)), element=buffer.element.part)
            if buffer.is_local and buffer not in self.used_whole:
                self.homes[buffer] = real, replace(real)
            else:
                self.homes[buffer] = (reshaped(real, [*real.shape, as_expr(2)]),)
        return self.homes[buffer]

    def _places(self, element: Load) -> list[Load]:
        """Where its two parts are."""
        first, *second = self._homes(element.buffer)
        places = [(each, ()) for each in (first, *second)] if second else [(first, (as_expr(n),)) for n in (0, 1)]
        return [Load(home, (*element.indices, *last), location=element.location) for home, last in places]

    def expr(self, expr: Expr) -> Expr:
        return transform(expr, lambda part: self._split(self._rebound(part)), self.replacements)

    def _split(self, expr: Expr) -> Expr:
        """Its own parts have been split."""
        if isinstance(expr, Whole):
            return Whole(self._homes(expr.buffer)[0])
        is_real = not any(isinstance(each.type, ComplexType) for each in (expr, *expr.parts))
        if is_real or args_of(expr, "complex.create"):
            return expr
        if isinstance(expr, Load):
            return complex_of(*self._places(expr))
        if sides := as_choice(expr):
            like = replace(expr, type=sides[1].parts[0].type) if isinstance(expr, Apply) else expr
            return complex_of(*(with_parts(like, (sides[0], *x)) for x in _by_parts(sides[1:])))
        assert isinstance(expr, Apply)
        if expr.name in ("complex.re", "complex.im"):
            return expr.args[0].parts[expr.name == "complex.im"]
        if expr.name in BY_PARTS:
            return complex_of(*(apply(BY_PARTS[expr.name], *x) for x in _by_parts(expr.args)))
        if isinstance(expr.type, ComplexType) and not expr.args:  # Such as poison.
            return complex_of(*[replace(expr, type=expr.type.part)] * 2)
        raise _refusal(expr.name, expr.location)

    def body(self, body: Iterable[Statement]) -> Body:
        return tuple(new for old in body for new in self._statements(old))

    def _statements(self, statement: Statement) -> Body:
        match statement:
            case Declare(buffer) if isinstance(buffer.element, ComplexType):
                return tuple(statement.replace(buffer=each) for each in self._homes(buffer))
            case Store(buffer) if isinstance(buffer.element, ComplexType):
                return self._stores(statement)
            case Loop(no_deps=promised):
                statement = statement.replace(no_deps=tuple(home for each in promised for home in self._homes(each)))
            case Effect(op) if any(isinstance(x.type, ComplexType) for x in (*op.operands, *op.results)):
                raise _refusal(op.name, op.location)
        return (self.statement(statement),)

    def _stores(self, store: Store) -> Body:
        """The real part goes first, so what the other needs of its old value is held in variables."""
        first, second = self._places(replace(store.target, indices=tuple(map(self.expr, store.indices))))
        real, imaginary = self.expr(store.value).parts
        made: list[Statement] = []

        def held(expr: Expr) -> Expr:
            if first.buffer not in expr.reads:
                return expr
            made.extend(initialised(variable := Buffer(None, expr.type), expr, store.location))
            return variable[()]

        last = store.replace(buffer=second.buffer, indices=tuple(map(held, second.indices)), value=held(imaginary))
        return *made, store.replace(buffer=first.buffer, indices=first.indices, value=real), last


def _by_parts(numbers: Iterable[Expr]) -> Iterable[tuple[Expr, ...]]:
    """All their real parts, and then all their imaginary parts."""
    return zip(*(z.parts for z in numbers), strict=True)


def _refusal(name: str, location: Location) -> UnsupportedError:
    return UnsupportedError(f"'{name}' cannot take a complex number as two floats.", location)
