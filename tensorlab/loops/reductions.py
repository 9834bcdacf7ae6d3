"""Recognising `t = t + e` and its like as reductions, and spelling them out again."""

from __future__ import annotations

from tensorlab.dialects._reductions import KINDS, OF_SCALAR_OP
from tensorlab.ir import ComplexType, FloatType, Location, Type, i1
from tensorlab.loops.arithmetic import apply, args_of, as_choice, compare, constant, is_speculatable, known, negation
from tensorlab.loops.expressions import Apply, Buffer, Expr, Load, Sum, wrapped
from tensorlab.loops.statements import Body, If, Store

_NEGATIONS = {"arith.subf": "arith.negf", "complex.sub": "complex.neg"}


def identity(kind: str, type: Type) -> Expr:
    return constant(KINDS[kind].identity(type), type)


def beats(kind: str, element: Expr, value: Expr) -> Expr:
    """Whether a float is a new least or a new greatest."""
    return compare(f"o{KINDS[kind].order}", value, element)


def combined(kind: str, element: Expr, value: Expr) -> Expr:
    """What a reduction leaves in the element."""
    row = KINDS[kind]
    if isinstance(value.type, ComplexType):
        return apply(str(row.complex_op), element, value)
    if not isinstance(value.type, FloatType):
        return apply(str(row.integer_op), element, value)
    if row.float_op is None:
        return apply("arith.select", beats(kind, element, value), value, element)
    if kind == "add" and (negated := args_of(value, "arith.negf")):
        return apply("arith.subf", element, *negated)
    return apply(row.float_op, element, value)


def value_after(store: Store) -> Expr:
    """What a store, which may be a reduction, leaves in its element."""
    return combined(store.reduction, store.target, store.value) if store.reduction else store.value


def assignment(buffer: Buffer, indices: tuple[Expr, ...], value: Expr, location: Location) -> Body:
    """The statements for `buffer[indices] = value`: a reduction where it is one, and none if it changes nothing."""
    element = Load(buffer, indices)
    if value is element and buffer.is_variable:
        return ()
    if buffer in value.reads and value.type.scalar is value.type:
        if reduction := as_reduction(element, value):
            kind, operand = reduction
            return (Store(buffer, indices, operand, kind, location=location),)
        if buffer.is_variable and (sides := as_choice(value)) and buffer not in sides[0].reads:
            then, otherwise = (assignment(buffer, (), side, location) for side in sides[1:])
            if not then:
                return (If(negation(sides[0]), otherwise, location=location),)
            if buffer in sides[1].reads and buffer in sides[2].reads:
                return (If(sides[0], then, otherwise, location=location),)
    return (Store(buffer, indices, value, location=location),)


def as_reduction(element: Load, value: Expr) -> tuple[str, Expr] | None:
    """The kind and the operand, if putting the value in the element is a reduction: `t + e` gives `("add", e)`."""
    update = _update(element, value) if value.type.scalar is value.type else None
    return update if update and element not in update[1].walk() else None


def _update(element: Load, value: Expr) -> tuple[str, Expr] | None:
    """The kind and the operand, if the value is the element combined with something."""
    if isinstance(value, Sum) and (element, 1) in value.terms:
        return "add", wrapped(value - element)
    if isinstance(value, Apply) and element in value.args:
        if kind := OF_SCALAR_OP.get(value.name):
            return kind.name, value.args[value.args[0] is element]
        if value.name in _NEGATIONS and value.args[0] is element:
            return "add", apply(_NEGATIONS[value.name], value.args[1])
        if value.name == "arith.subi" and value.args[0] is element:
            return "add", apply("arith.subi", constant(0, value.type), value.args[1])
    if not (sides := as_choice(value)):
        return None
    condition, then, otherwise = sides
    if condition is element and value.type is i1:
        if known(otherwise) == 0 and is_speculatable(then):
            return "and", then
        if known(then) and is_speculatable(otherwise):
            return "or", otherwise
    if otherwise is element and isinstance(condition, Apply) and condition.name == "arith.cmpf":
        for name, opposite in ("min", "max"), ("max", "min"):
            spellings = (f"o{KINDS[name].order}", (then, element)), (f"o{KINDS[opposite].order}", (element, then))
            if (condition.attr("predicate"), condition.args) in spellings:
                return name, then
    return None
