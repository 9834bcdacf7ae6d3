"""What must hold for a statement to have a meaning."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from tensorlab.dialects._integers import integers
from tensorlab.ir import Location, Op
from tensorlab.ir.memory_access import element_access
from tensorlab.loops import Apply, Choice, Expr, Facts, Load, Loop, Statement, Store
from tensorlab.loops.arithmetic import all_of, args_of, as_index, compare, conjuncts, constant, known, negation
from tensorlab.loops.memrefs import may_leave_view
from tensorlab.loops.rewriting import substitute
from tensorlab.loops.simplifying import simplify_expr

_SIGNED_QUOTIENTS = ("arith.divsi", "arith.floordivsi", "arith.ceildivsi")
_DIVISIONS = (*_SIGNED_QUOTIENTS, "arith.remsi", "arith.divui", "arith.ceildivui", "arith.remui")
_ARITHMETIC = (*_DIVISIONS, "math.ipowi")
_CONTROL = ("affine.for", "affine.if", "scf.for", "scf.if", "scf.while")
"""What `write` makes of loops and branches. Nothing is known of the inside of any other op."""


class Requirement(NamedTuple):
    """What must hold where all the guards do."""

    condition: Expr
    message: str
    location: Location
    guards: tuple[Expr, ...] = ()


Requirements = Callable[[Statement], Iterable[Requirement]]


def assumptions(statement: Statement) -> Iterator[Requirement]:
    if statement.has_trait("assumes"):
        message = "a subscript is out of bounds, or another assumption is false."
        yield from (Requirement(each, message, statement.location) for each in conjuncts(statement.expressions[0]))


def preconditions(statement: Statement) -> Iterator[Requirement]:
    """Subscripts are in bounds, steps are positive, and divisions of integer scalars have a result."""
    for expr in statement.expressions:
        yield from _of_expression(expr, statement.location, (), set())
    if isinstance(statement, Store):
        yield from _in_bounds(statement.target, "writes", statement.location, ())
    if isinstance(statement, Loop):
        yield Requirement(compare("sgt", statement.step, 0), "a loop needs a positive step.", statement.location)


def _of_expression(expr: Expr, around: Location, guards: tuple[Expr, ...], seen: set[Expr]) -> Iterator[Requirement]:
    if expr in seen:
        return
    seen.add(expr)
    if isinstance(expr, Choice):
        yield from _of_expression(expr.condition, around, guards, seen)
        yield from _of_expression(expr.then, around, (*guards, expr.condition), set(seen))
        yield from _of_expression(expr.otherwise, around, (*guards, negation(expr.condition)), set(seen))
        return
    for part in expr.parts:
        yield from _of_expression(part, around, guards, seen)
    if isinstance(expr, Load):
        yield from _in_bounds(expr, "reads", expr.location if expr.location.line else around, guards)
    elif isinstance(expr, Apply) and expr.type.scalar is expr.type:
        for condition, message in _of_arithmetic(expr):
            yield Requirement(condition, message, expr.location if expr.location.line else around, guards)


def is_in_bounds(subscript: Expr, size: Expr) -> Expr:
    if (sides := args_of(subscript, "loop.wrap")) and sides[1] is size:
        subscript, size = sides[0] + size, size * 2
    return compare("ult", subscript, size)


def _in_bounds(element: Load, verb: str, location: Location, guards: tuple[Expr, ...]) -> Iterator[Requirement]:
    buffer = element.buffer
    for axis, (subscript, size) in enumerate(zip(element.indices, buffer.shape, strict=True)):
        extent = "" if size.number is None else f", whose size is {size.number}"
        message = f"this {verb} out of bounds on axis {axis} of {buffer.title}{extent}."
        message = f"this {verb} out of bounds of a view of {buffer.title}." if may_leave_view(subscript) else message
        yield Requirement(is_in_bounds(subscript, size), message, location, guards)


def _of_arithmetic(expr: Apply) -> Iterator[tuple[Expr, str]]:
    if expr.name in _DIVISIONS and _may_be(expr.args[1], 0):
        yield compare("ne", expr.args[1], constant(0, expr.type)), "this divides by zero."
    if expr.name in _SIGNED_QUOTIENTS and _may_be(expr.args[1], -1):
        lowest = int(integers(expr.type).lowest)
        if _may_be(expr.args[0], lowest):
            ends = (compare("eq", arg, constant(n, expr.type)) for arg, n in zip(expr.args, (lowest, -1), strict=True))
            yield negation(all_of(ends)), f"this overflows, dividing {lowest} by -1."
    if expr.name == "math.ipowi" and _may_be(expr.args[0], 0):
        zero = constant(0, expr.type)
        is_fraction = all_of([compare("eq", expr.args[0], zero), compare("slt", expr.args[1], zero)])
        yield negation(is_fraction), "this raises zero to a negative power, which divides by zero."


def _may_be(expr: Expr, number: int) -> bool:
    """Sees through the usual guard, `select(x == 0, 1, x)`."""
    if known(expr) is not None:
        return as_index(expr).number == number
    if sides := args_of(expr, "arith.select"):
        condition, then, otherwise = sides
        is_replaced = known(simplify_expr(substitute(condition, {otherwise: constant(number, expr.type)}), Facts()))
        return _may_be(then, number) or (not is_replaced and _may_be(otherwise, number))
    return True


def checked_ops(original: Op, checked: Op) -> frozenset[Op]:
    """The ops of a function that was written with its `preconditions` whose behaviour is surely defined."""
    # Any division of tensors that the original lacks stands for one of scalars.
    has_tensors = any(op.name in _ARITHMETIC and op.result.type.scalar is not op.result.type for op in original.walk())

    def visit(op: Op) -> Iterator[Op]:
        if element_access(op) or (op.name in _ARITHMETIC and not has_tensors):
            yield op
        elif op.name in _CONTROL:
            yield op
            for block in (block for region in op.regions for block in region.blocks):
                yield from (each for inner in block.ops for each in visit(inner))

    return frozenset(each for op in checked.body.ops for each in visit(op))
