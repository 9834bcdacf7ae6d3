"""Affine expressions.

Expressions are interned, so equal ones are identical. Their operators simplify as MLIR's do, which
gives a text and MLIR's print of it the same tree. A sum leans left and may be of any length, since
everything here loops over its `terms`. Other nesting is limited, so recursion on it is safe.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from math import gcd
from typing import Any, ClassVar, Literal, TypeVar

from tensorlab.ir.errors import Error
from tensorlab.ir.interning import Interned
from tensorlab.ir.limits import MAX_NESTING
from tensorlab.ir.linear import Linear, combination

T = TypeVar("T")
Operator = Literal["+", "*", "floordiv", "ceildiv", "mod"]
Namer = Callable[["Variable"], str]

ARITHMETIC: dict[Operator, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "*": operator.mul,
    "floordiv": operator.floordiv,
    "ceildiv": lambda a, b: a // b + (a % b != 0),
    "mod": operator.mod,
}
"""What each operator does, to integers, to arrays and (but for `ceildiv`) to expressions."""

_MAX_DEPTH = MAX_NESTING // 2
"""An expression prints with a bracket for each level, and must read back inside regions."""


class AffineExpr(metaclass=Interned):
    """Built from `Dim`, `Symbol` and integers with `+ - * // %` and `ceildiv`."""

    __match_args__: tuple[str, ...] = ()

    is_symbolic = True
    """Whether it mentions no dimension."""
    factor = 1
    """A number that is known to divide it."""
    depth = 0
    size = 1

    def _key(self) -> Hashable:
        return tuple([getattr(self, name) for name in self.__match_args__])

    def __reduce__(self) -> tuple[object, ...]:
        return (total, (self.terms,)) if _is(self, "+") else (type(self), self._key())

    def __add__(self, other: AffineExpr | int) -> AffineExpr:
        return _add(self, as_expr(other))

    def __mul__(self, other: AffineExpr | int) -> AffineExpr:
        return _multiply(self, as_expr(other))

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> AffineExpr:
        return self * -1

    def __sub__(self, other: AffineExpr | int) -> AffineExpr:
        return self + -other

    def __rsub__(self, other: int) -> AffineExpr:
        return -self + other

    def __floordiv__(self, other: AffineExpr | int) -> AffineExpr:
        return _divide("floordiv", self, as_expr(other))

    def ceildiv(self, other: AffineExpr | int) -> AffineExpr:
        return _divide("ceildiv", self, as_expr(other))

    def __mod__(self, other: AffineExpr | int) -> AffineExpr:
        return _modulo(self, as_expr(other))

    @property
    def terms(self) -> list[AffineExpr]:
        """What it is the sum of, from the left. Inside a map or a set, none of them is a sum."""
        rest, terms = self, []
        while isinstance(rest, Binary) and rest.operator == "+":
            terms.append(rest.right)
            rest = rest.left
        return [rest, *reversed(terms)]

    def walk(self) -> Iterator[AffineExpr]:
        """Itself and all its parts, from the left."""
        pending = [self]
        while pending:
            yield (expr := pending.pop())
            if isinstance(expr, Binary):
                pending += expr.right, expr.left

    def fold(self, leaf: Callable[[Constant | Variable], T], combine: Callable[[Operator, T, T], T]) -> T:
        """Computes upwards: `leaf` meets variables and constants, and `combine` an operator and its two sides."""
        if isinstance(self, Constant | Variable):
            return leaf(self)
        assert isinstance(self, Binary)
        first, *others = self.terms if self.operator == "+" else (self.left, self.right)
        result = first.fold(leaf, combine)
        for other in others:
            result = combine(self.operator, result, other.fold(leaf, combine))
        return result

    def evaluate(self, dims: Sequence[Any] = (), symbols: Sequence[Any] = ()) -> Any:
        """Its value, where the variables are these integers or arrays."""
        return self.fold(lambda leaf: leaf.pick(dims, symbols), lambda name, a, b: ARITHMETIC[name](a, b))

    def substitute(self, dims: Sequence[AffineExpr | int] = (), symbols: Sequence[AffineExpr | int] = ()) -> AffineExpr:
        """The simplified expression with these in place of its variables."""
        return self.fold(lambda leaf: as_expr(leaf.pick(dims, symbols)), combined)

    def linear(self) -> Linear[Variable] | None:
        """Its linear form. It has none if it divides, or multiplies variables."""
        parts = []
        for base, scale in map(_scaled, self.terms):
            if isinstance(base, Variable | Constant):
                parts.append((Linear({base: 1}) if isinstance(base, Variable) else Linear({}, base.number), scale))
            elif _is(base, "+") and (inner := base.linear()):
                parts.append((inner, scale))
            else:
                return None
        return combination(parts)

    def spell(self, name: Namer = str) -> str:
        """In MLIR's syntax, with the variables as `name` calls them."""
        first, *others = self.terms
        return _spell_term(first, name) + "".join([_spell_addend(term, name) for term in others])

    def __repr__(self) -> str:
        return self.spell()


@dataclass(frozen=True, eq=False, repr=False)
class Constant(AffineExpr):
    number: int

    def __post_init__(self) -> None:
        if abs(self.number) >> 63:
            raise Error("a constant in an affine expression must fit in 64 bits.")
        vars(self).update(factor=abs(self.number))

    def pick(self, dims: Sequence[object], symbols: Sequence[object]) -> int:
        return self.number


@dataclass(frozen=True, eq=False, repr=False)
class Variable(AffineExpr):
    position: int
    letter: ClassVar[str]

    def pick(self, dims: Sequence[T], symbols: Sequence[T]) -> T:
        return (symbols if self.is_symbolic else dims)[self.position]

    def __str__(self) -> str:
        return f"{self.letter}{self.position}"


class Dim(Variable):
    """A variable that may change inside a loop nest, as a loop's own does."""

    letter, is_symbolic = "d", False


class Symbol(Variable):
    """A variable that is fixed for a whole loop nest, as a size is."""

    letter = "s"


@dataclass(frozen=True, eq=False, repr=False)
class Binary(AffineExpr):
    """Match on it, but make it with the operators or `combined`, which simplify."""

    operator: Operator
    left: AffineExpr
    right: AffineExpr

    def __post_init__(self) -> None:
        left, right = self.left, self.right
        depth = max(left.depth + (not (self.operator == "+" and _is(left, "+"))), right.depth + 1)
        if depth > _MAX_DEPTH:
            raise Error(f"this affine expression is nested more than {_MAX_DEPTH} levels deep.")
        if self.operator != "+" and not right.is_symbolic:
            need = "one side of '*'" if self.operator == "*" else f"the right side of '{self.operator}'"
            raise Error(f"this is not affine: {need} must be made of constants and symbols.")
        symbolic, size = left.is_symbolic and right.is_symbolic, left.size + right.size + 1
        vars(self).update(is_symbolic=symbolic, factor=self._factor(), depth=depth, size=size)

    def _factor(self) -> int:
        left, right = self.left.factor, self.right.factor
        if self.operator in ("+", "mod"):
            return gcd(left, right)
        if self.operator == "*":
            return left * right
        return left // right if isinstance(self.right, Constant) and right and left % right == 0 else 1


def as_expr(expr: AffineExpr | int) -> AffineExpr:
    return expr if isinstance(expr, AffineExpr) else Constant(operator.index(expr))


def combined(name: Operator, left: AffineExpr, right: AffineExpr) -> AffineExpr:
    """Two expressions under the operator of this name."""
    return left.ceildiv(right) if name == "ceildiv" else as_expr(ARITHMETIC[name](left, right))


def total(terms: Iterable[AffineExpr]) -> AffineExpr:
    return reduce(_add, terms, as_expr(0))


# Simplification. Dimensions go left, then symbols, then constants.


def _is(expr: AffineExpr, name: Operator) -> bool:
    return isinstance(expr, Binary) and expr.operator == name


def _out_of_order(left: AffineExpr, right: AffineExpr) -> bool:
    if isinstance(left, Variable) and isinstance(right, Variable):
        return (left.is_symbolic, left.position) > (right.is_symbolic, right.position)
    return isinstance(left, Constant) or (left.is_symbolic and not right.is_symbolic)


def _scaled(expr: AffineExpr) -> tuple[AffineExpr, int]:
    match expr:
        case Binary("*", base, Constant(scale)):
            return base, scale
    return expr, 1


def _add(left: AffineExpr, right: AffineExpr) -> AffineExpr:
    match left, right:
        case Constant(a), Constant(b):
            return Constant(a + b)
        case _ if _out_of_order(left, right):
            return right + left
        case _, Constant(0):
            return left
        case Binary("+", rest, Constant(a)), Constant(b):
            return rest + (a + b)
    (base, scale), (other, other_scale) = _scaled(left), _scaled(right)
    if base is other:
        return base * (scale + other_scale)
    match left, right:
        case Binary("+", rest, Constant() as constant), _:
            return rest + right + constant
        case _, Binary("*", Binary("*", Binary("floordiv", x, q), r), Constant(-1)) if x is left and q is r:
            return x % q
        case _, Binary("*", Binary("floordiv", x, Constant(a)), Constant(b)) if x is left and a == -b > 0:
            return x % a
        case Binary("+", rest, last), Binary("*", Binary("floordiv")) if last + right is not Binary("+", last, right):
            return rest + (last + right)
    return Binary("+", left, right)


def _multiply(left: AffineExpr, right: AffineExpr) -> AffineExpr:
    match left, right:
        case Constant(a), Constant(b):
            return Constant(a * b)
        case _ if _out_of_order(left, right):
            return right * left
        case _, Constant(0 | 1 as number):
            return left if number else right
        case Binary("*", base, Constant(a)), Constant(b):
            return base * (a * b)
        case Binary("*", base, Constant() as constant), _:
            return base * right * constant
    return Binary("*", left, right)


def _divide(name: Operator, left: AffineExpr, right: AffineExpr) -> AffineExpr:
    if not isinstance(right, Constant) or not (divisor := right.number):
        return Binary(name, left, right)
    match left:
        case Constant(number):
            return Constant(ARITHMETIC[name](number, divisor))
        case _ if divisor == 1:
            return left
        case Binary("*", base, Constant(scale)) if scale % divisor == 0:
            return base * (scale // divisor)
    parts = []  # A sum divides piece by piece, as long as one of its two sides leaves no remainder.
    while name == "floordiv" and isinstance(left, Binary) and _has_multiple(left, divisor):
        parts.append(left.right)
        left = left.left
    return total([part // right for part in (left, *reversed(parts))]) if parts else Binary(name, left, right)


def _has_multiple(expr: Binary, divisor: int) -> bool:
    return expr.operator == "+" and not (expr.left.factor % divisor and expr.right.factor % divisor)


def _modulo(left: AffineExpr, right: AffineExpr) -> AffineExpr:
    while isinstance(right, Constant) and (divisor := right.number) > 0:
        match left:
            case Constant(number):
                return Constant(number % divisor)
            case _ if left.factor % divisor == 0:
                return Constant(0)
            case Binary(_, first, second) if _has_multiple(left, divisor):
                left = first if first.factor % divisor else second
            case Binary("mod", inner, Constant(number)) if number > 0 and number % divisor == 0:
                left = inner
            case _:
                break
    return Binary("mod", left, right)


def flattened(expr: AffineExpr) -> AffineExpr:
    """Without any `a + (b + c)`, which MLIR prints without brackets, and so reads back as `(a + b) + c`."""
    while any(isinstance(part, Binary) and part.operator == "+" and _is(part.right, "+") for part in expr.walk()):
        expr = _reread(expr)
    return expr


def _reread(expr: AffineExpr) -> AffineExpr:
    if not isinstance(expr, Binary):
        return expr
    if expr.operator != "+":
        return combined(expr.operator, _reread(expr.left), _reread(expr.right))
    terms = expr.terms
    while any(_is(term, "+") for term in terms):
        terms = [inner for term in terms for inner in term.terms]
    return total(map(_reread, terms))


# Printing.


def _spell_operand(expr: AffineExpr, name: Namer) -> str:
    return f"({expr.spell(name)})" if isinstance(expr, Binary) else expr.spell(name)


def _spell_term(term: AffineExpr, name: Namer) -> str:
    match term:
        case Binary("*", base, Constant(-1)):
            return f"-{_spell_operand(base, name)}"
        case Binary(sign, left, right) if sign != "+":
            return f"{_spell_operand(left, name)} {sign} {_spell_operand(right, name)}"
        case Constant(number):
            return str(number)
    return name(term) if isinstance(term, Variable) else _spell_operand(term, name)


def _spell_addend(term: AffineExpr, name: Namer) -> str:
    number = term.number if isinstance(term, Constant) else _scaled(term)[1]
    return f" - {_spell_term(-term, name)}" if number < 0 else f" + {_spell_term(term, name)}"
