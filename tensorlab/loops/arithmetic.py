"""Making expressions. Index arithmetic becomes sums, whichever dialect and idiom it was written in."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, reduce
from typing import Any

from tensorlab.ir import (
    NO_ATTRS,
    ComplexType,
    DictAttr,
    FloatType,
    IntegerType,
    OpDecl,
    Type,
    i1,
    i64,
    index,
    number_attr,
    op_decl,
    single_number,
)
from tensorlab.ir.affine import AffineExpr, Constant, Variable
from tensorlab.loops.expressions import Apply, Choice, Expr, Load, Number, Sum, as_expr, total, wrapped

MIN, MAX = "arith.minsi", "arith.maxsi"
NEGATED = {"slt": "sge", "sge": "slt", "sgt": "sle", "sle": "sgt", "eq": "ne", "ne": "eq"}


def constant(number: Any, type: Type) -> Expr:
    if isinstance(type, ComplexType):
        return complex_of(constant(number.real, type.part), constant(number.imag, type.part))
    return as_expr(number) if type is index else Number(number_attr(number, type), type)


def complex_of(real: Expr, imaginary: Expr) -> Expr:
    return apply("complex.create", real, imaginary, type=ComplexType(real.type))


def known(expr: Expr) -> Any:
    """The number that a scalar constant of any type is, or `None`."""
    return single_number(expr.attribute) if isinstance(expr, Number) and expr.type.scalar is expr.type else expr.number


def args_of(expr: Expr, name: str) -> tuple[Expr, ...]:
    """The operands, if the expression applies the op of this name."""
    return expr.args if isinstance(expr, Apply) and expr.name == name else ()


def chained(expr: Expr, *names: str) -> Iterator[Expr]:
    """The operands of a chain of these ops, however it is grouped: the factors of a product, say."""
    if isinstance(expr, Apply) and expr.name in names:
        yield from (operand for arg in expr.args for operand in chained(arg, *names))
    else:
        yield expr


def as_choice(expr: Expr) -> tuple[Expr, ...]:
    """The condition and the two sides, if it is a `Choice` or a select."""
    return expr.parts if isinstance(expr, Choice) or (isinstance(expr, Apply) and "select" in expr.decl.traits) else ()


def predicate_of(condition: Expr) -> str:
    """That of a comparison of integers, and otherwise nothing."""
    return condition.attr("predicate") if isinstance(condition, Apply) and condition.name == "arith.cmpi" else ""


def constant_divisor(term: Expr) -> int:
    """The `d` of `x // d`, if that is a positive constant, and otherwise 0."""
    return max(0, sides[1].number or 0) if (sides := args_of(term, "arith.floordivsi")) else 0


def unwrapped(subscript: Expr) -> Expr:
    """A subscript as it was written, before a negative one is counted back from the size."""
    return (args_of(subscript, "loop.wrap") or [subscript])[0]


def apply(name: str, *args: Expr, type: Type | None = None, **attrs: object) -> Expr:
    """An op on expressions. It has the type of its last operand, unless one is given."""
    decl = op_decl(name)
    return applied(decl, args, type or args[-1].type, decl.wrap_attrs(attrs) if attrs else NO_ATTRS)


def applied(decl: OpDecl, args: tuple[Expr, ...], type: Type, attrs: DictAttr, **source: Any) -> Expr:
    """An `Apply`, or its normal form."""
    expr = Apply(decl, args, type, attrs, **source)
    if decl.name == "arith.select":
        return _selection(expr, *args)
    if type is i1 and (decided := _decided(expr)):
        return decided
    return _index_form(expr) if type is index else expr


def choice(condition: Expr, then: Expr, otherwise: Expr, **source: Any) -> Expr:
    return _selection(Choice(condition, then, otherwise, **source), condition, then, otherwise)


def compare(predicate: str, a: Expr | int, b: Expr | int) -> Expr:
    """`arith.cmpi` or `arith.cmpf`, by the type of the operands."""
    a, b = as_expr(a), as_expr(b)
    return apply("arith.cmpf" if isinstance(a.type, FloatType) else "arith.cmpi", a, b, type=i1, predicate=predicate)


def all_of(conditions: Iterable[Expr]) -> Expr:
    return reduce(lambda a, b: apply("arith.andi", a, b), conditions, constant(True, i1))


def in_range(at: Expr, start: Expr | int, stop: Expr | int) -> tuple[Expr, Expr]:
    """The two conditions for `start <= at < stop`."""
    return compare("sge", at, start), compare("slt", at, stop)


def conjuncts(condition: Expr) -> list[Expr]:
    """The opposite of `all_of`."""
    return list(chained(condition, "arith.andi"))


def negation(condition: Expr) -> Expr:
    if (predicate := predicate_of(condition)) in NEGATED:
        return compare(NEGATED[predicate], *condition.parts)
    return apply("arith.xori", condition, constant(True, i1))


def times(a: Expr, b: Expr) -> Expr:
    """By a constant, it is exact."""
    return a * b.number if b.number is not None else b * a.number if a.number is not None else apply("arith.muli", a, b)


def floordiv(a: Expr, b: Expr | int) -> Expr:
    return apply("arith.floordivsi", a, as_expr(b))


def ceildiv(a: Expr, b: Expr | int) -> Expr:
    """By a constant, it is a `floordiv`, whose dividend is exact."""
    if not (divisor := as_expr(b).number):
        return apply("arith.ceildivsi", a, as_expr(b))
    return floordiv((a if divisor > 0 else -a) + (abs(divisor) - 1), abs(divisor))


def mod(a: Expr, b: Expr | int) -> Expr:
    return a - times(floordiv(a, b), as_expr(b))


def minimum(*indices: Expr | int) -> Expr:
    return reduce(lambda a, b: apply(MIN, a, b), map(as_expr, indices))


def maximum(*indices: Expr | int) -> Expr:
    return reduce(lambda a, b: apply(MAX, a, b), map(as_expr, indices))


_OPERATORS: dict[str, Callable[[Expr, Expr], Expr]] = {
    "+": Expr.__add__,
    "*": times,
    "floordiv": floordiv,
    "ceildiv": ceildiv,
    "mod": mod,
}


def evaluated(results: Iterable[AffineExpr], dims: Sequence[Expr], symbols: Sequence[Expr]) -> tuple[Expr, ...]:
    """The results of an affine map, for these operands."""

    def leaf(expr: Constant | Variable) -> Expr:
        return as_expr(expr.pick(dims, symbols))

    return tuple([expr.fold(leaf, lambda name, a, b: _OPERATORS[name](a, b)) for expr in results])


def alternatives(expr: Expr, name: str) -> list[Expr]:
    """What an index is the least of, given `MIN`, or the greatest of, given `MAX`."""
    opposite = MAX if name == MIN else MIN
    for term, scale in expr.linear.terms.items():
        if sides := args_of(term, name if scale > 0 else opposite):
            return [each for side in sides for each in alternatives(expr + (side - term) * scale, name)]
    return [expr]


def solved(inequality: Expr, var: Expr) -> tuple[int, Expr] | None:
    """For `inequality >= 0`: the variable's coefficient, and its start if that is positive, or else its stop."""
    scale, rest = inequality.along(var)
    if not scale or rest.values & var.values:
        return None
    return scale, ceildiv(-rest, scale) if scale > 0 else floordiv(rest - scale, -scale)


@lru_cache(maxsize=4096)
def as_index(expr: Expr) -> Expr:
    """A signed integer as an index. 64-bit arithmetic is seen through, since it wraps as an index's does."""
    if expr.type is index:
        return expr
    if (number := known(expr)) is not None:
        return as_expr(-int(number) if expr.type is i1 else int(number))
    if isinstance(expr, Apply) and (expr.name == "arith.extsi" or expr.type is i64):
        if expr.name in ("arith.index_cast", "arith.extsi"):
            return as_index(expr.args[0])
        if expr.name in _INDEX_OPS:
            return applied(expr.decl, tuple(map(as_index, expr.args)), index, expr.attrs)
    return Apply(op_decl("arith.index_cast"), (expr,), index, NO_ATTRS)


def is_speculatable(expr: Expr) -> bool:
    """Whether it can be computed where the program would not have computed it."""
    for part in expr.walk():
        if isinstance(part, Load) and part.indices:
            return False
        if isinstance(part, Apply) and "pure" not in part.decl.traits:
            divisor = known(part.args[-1]) if len(part.args) == 2 and isinstance(part.type, _INTEGERS) else None
            if divisor is None or divisor <= 0:
                return False
    return True


def sure_loads(expressions: Iterable[Expr]) -> list[Load]:
    """Those that are made whenever the expressions are computed, the outermost first."""
    parts = list(dict.fromkeys(expressions))
    seen = set(parts)
    for expr in parts:
        for part in expr.parts[:1] if isinstance(expr, Choice) else expr.parts:
            if part not in seen and part.reads:
                seen.add(part)
                parts.append(part)
    return [part for part in parts if isinstance(part, Load)]


_INTEGERS = (IntegerType, type(index))
_INDEX_OPS = {f"arith.{name}" for name in ("addi", "subi", "muli", "floordivsi", "ceildivsi", "minsi", "maxsi")}


def _index_form(expr: Apply) -> Expr:
    def computed(exact: Expr) -> Expr:
        return exact if "overflowFlags" in expr.attrs and "nsw" in expr.attr("overflowFlags") else wrapped(exact)

    match expr.name.partition(".")[2], expr.args:
        case "index_cast", [a]:
            return as_index(a)
        case "addi", [a, b]:
            return computed(a + b)
        case "subi", [a, b]:
            return computed(a - b)
        case ("muli", [a, Sum((), scale)]) | ("muli", [Sum((), scale), a]):
            return computed(a * scale)
        case "ceildivsi", [a, Sum((), divisor)] if divisor == 1 or (divisor and a.number is not None):
            return wrapped(ceildiv(a, divisor)) if a.number is not None else a
        case "floordivsi", [a, Sum((), divisor)] if divisor > 0:
            return _quotient(expr, a, divisor)
        case "minsi" | "maxsi" as name, [a, b] if (excess := (a - b).number) is not None:
            return a if (excess < 0) == (name == "minsi") else b
        case "wrap", [Sum((), number) as a, size]:
            return a + size if number < 0 else a
    return expr


def _quotient(expr: Apply, dividend: Expr, divisor: int) -> Expr:
    """Terms that the divisor divides come out of the division."""
    terms, offset = dividend.linear
    whole = total([(term, scale // divisor) for term, scale in terms.items() if scale % divisor == 0])
    rest = total([(term, scale) for term, scale in terms.items() if scale % divisor], offset)
    if rest.number is not None:
        return whole + rest.number // divisor
    if isinstance(rest, Sum) and any(args_of(term, "arith.floordivsi") for term in whole.linear.terms):
        return expr  # `x % 4 + 1` is small, where the `x + 1` that would be left of it may overflow.
    return expr if rest is dividend else whole + floordiv(rest, divisor)


def _decided(expr: Apply) -> Expr | None:
    """A condition without its constant operands."""
    numbers = [known(arg) for arg in expr.args]
    if expr.name in ("arith.andi", "arith.ori") and numbers != [None, None]:
        fixed, other = expr.args if numbers[0] is not None else reversed(expr.args)
        return other if bool(known(fixed)) == (expr.name == "arith.andi") else fixed
    if expr.name == "arith.xori" and None not in numbers:
        return constant(bool(numbers[0]) != bool(numbers[1]), i1)
    return None


def _selection(expr: Expr, condition: Expr, then: Expr, otherwise: Expr) -> Expr:
    """Recognises the least, the greatest and the remainder among choices between integers."""
    if (holds := known(condition)) is not None or then is otherwise:
        return then if holds else otherwise
    if not (predicate := predicate_of(condition)):
        return expr
    a, b = condition.parts
    if predicate[0] == "s" and {a, b} == {then, otherwise}:
        return apply(MIN if (predicate[1] == "l") == (then is a) else MAX, b, a)
    if predicate == "slt" and b.number == 0 and otherwise is a and (sides := args_of(a, "arith.remsi")):
        dividend, divisor = sides
        if (divisor.number or 0) > 0 and wrapped(then) is wrapped(a + divisor):
            return mod(dividend, divisor)
    return expr
