"""Expression trees: what a statement computes, with no name for each step.

Expressions are interned, so equal ones are identical, and a tree may share its parts. Make them with the
operators here and the functions of `arithmetic`, which keep index arithmetic in one normal form, the `Sum`.
A sum is exact: it is known or declared not to wrap around. One that may is `Wrapped`.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from tensorlab.ir import UNKNOWN, Attribute, DictAttr, Location, MemRefType, OpDecl, Type, Value, index, single_number
from tensorlab.ir.interning import Interned
from tensorlab.ir.linear import Linear, combination

MAX_DEPTH = 48
"""Of an expression, since trees are walked by recursion. A variable cuts one that would be deeper."""
_WRAPPING = ("arith.addi", "arith.subi", "arith.muli", "arith.ceildivsi")


@dataclass(frozen=True, eq=False, repr=False)
class Buffer:
    """A memref, or a variable: a local without a shape, which may be of any type and is written back as SSA."""

    name: str | None
    element: Type
    shape: tuple[Expr, ...] = ()
    home: Literal["heap", "stack", "argument", "global"] = "heap"
    space: Attribute | None = None
    declared: MemRefType | None = None
    """The type of an argument or a global, or of a local whose type says less than its shape does."""
    value: Value | None = None
    """The function's argument, if it is one."""

    @property
    def is_local(self) -> bool:
        return self.home in ("heap", "stack")

    @property
    def is_variable(self) -> bool:
        return self.is_local and not self.shape

    @property
    def type(self) -> MemRefType:
        return self.declared or MemRefType(tuple(size.number for size in self.shape), self.element, None, self.space)

    @property
    def title(self) -> str:
        """What a run's error calls it."""
        return f"%{self.name}" if self.name and not self.name.isdigit() else "a memref"

    def __getitem__(self, indices: Expr | Value | int | Sequence[Expr | Value | int]) -> Load:
        return Load(self, tuple(map(as_expr, indices if isinstance(indices, Sequence) else (indices,))))

    def __repr__(self) -> str:
        return self.name or "tmp"


class Expr(metaclass=Interned):
    """`+`, `-` and `*` by an integer are for expressions of type `index`, and are those of unbounded integers."""

    __match_args__: tuple[str, ...] = ()
    type: Type

    def _key(self) -> Hashable:
        return tuple([getattr(self, name) for name in self.__match_args__])

    def __reduce__(self) -> tuple[object, ...]:
        """Through the constructor, which interns."""
        return type(self), tuple(getattr(self, name) for name in self.__match_args__)

    @property
    def parts(self) -> tuple[Expr, ...]:
        return ()

    @property
    def number(self) -> int | None:
        """Its value, if it is a constant index."""
        return None

    @cached_property
    def reads(self) -> frozenset[Buffer]:
        """The buffers whose contents it depends on."""
        own = frozenset([self.buffer] if isinstance(self, Load) else [])
        return own.union(*[part.reads for part in self.parts])

    @cached_property
    def values(self) -> frozenset[Value]:
        """The loop variables and the arguments that it depends on."""
        own = frozenset([self.value] if isinstance(self, Var) else [])
        return own.union(*[part.values for part in self.parts])

    @cached_property
    def depth(self) -> int:
        return 1 + max([part.depth for part in self.parts], default=0)

    @cached_property
    def choices(self) -> int:
        """How many it has, counting a shared part each time that it is used."""
        return isinstance(self, Choice) + sum([part.choices for part in self.parts])

    @cached_property
    def may_wrap(self) -> bool:
        """Whether it has integer arithmetic that has not been shown to be exact."""
        is_arithmetic = isinstance(self, Apply) and self.name in _WRAPPING
        return is_arithmetic or isinstance(self, Wrapped) or any(part.may_wrap for part in self.parts)

    def walk(self) -> Iterator[Expr]:
        """Each distinct part once, after its own parts, and then itself."""
        seen: dict[Expr, None] = {}

        def visit(expr: Expr) -> None:  # Nested generators would take time in the square of the depth.
            for part in expr.parts:
                if part not in seen:
                    visit(part)
            seen[expr] = None

        visit(self)
        return iter(seen)

    @property
    def linear(self) -> Linear[Expr]:
        """An index as the coefficient of each term, and a constant."""
        return Linear({self: 1})

    def along(self, term: Expr) -> tuple[int, Expr]:
        """The coefficient of a term, such as a loop's variable, and the rest of the index."""
        scale = self.linear.terms.get(term, 0)
        return scale, total([(self, 1), (term, -scale)]) if scale else self

    @property
    def modulo_width(self) -> Expr:
        """An index with the same 64 bits, whose coefficients and constant are indices too."""
        terms, offset = self.linear
        return total([(term, index.wrap(scale)) for term, scale in terms.items()], index.wrap(offset))

    def __add__(self, other: Expr | int) -> Expr:
        return total([(self, 1)], other) if isinstance(other, int) else total([(self, 1), (as_expr(other), 1)])

    def __sub__(self, other: Expr | int) -> Expr:
        return total([(self, 1)], -other) if isinstance(other, int) else total([(self, 1), (as_expr(other), -1)])

    def __rsub__(self, other: int) -> Expr:
        return total([(self, -1)], other)

    def __mul__(self, scale: int) -> Expr:
        return total([(self, scale)])

    def __neg__(self) -> Expr:
        return self * -1

    __radd__, __rmul__ = __add__, __mul__

    def __repr__(self) -> str:
        return _spell(self)


@dataclass(frozen=True, eq=False, repr=False)
class Var(Expr):
    """A loop's variable, or an argument that is not a memref."""

    value: Value

    def __post_init__(self) -> None:
        vars(self).update(type=self.value.type)


@dataclass(frozen=True, eq=False, repr=False)
class Size(Expr):
    """A dynamic size of a memref argument."""

    argument: Value
    axis: int
    type = index


@dataclass(frozen=True, eq=False, repr=False)
class Number(Expr):
    """What `arith.constant` gives, if that is not an index."""

    attribute: Attribute
    type: Type


@dataclass(frozen=True, eq=False, repr=False)
class Sum(Expr):
    """`constant + sum(coefficient * term)`, of type `index`. Without terms, it is a constant."""

    terms: tuple[tuple[Expr, int], ...]
    constant: int
    type = index

    @property
    def parts(self) -> tuple[Expr, ...]:
        return tuple([term for term, _ in self.terms])

    @property
    def number(self) -> int | None:
        return None if self.terms else self.constant

    @cached_property
    def linear(self) -> Linear[Expr]:
        return Linear(dict(self.terms), self.constant)


@dataclass(frozen=True, eq=False, repr=False)
class Wrapped(Sum):
    """A sum that may wrap around at 64 bits. To an analysis it is one term, about which its own terms tell nothing."""

    @property
    def linear(self) -> Linear[Expr]:
        return Linear({self: 1})

    @property
    def exact(self) -> Expr:
        """What it is if it does not wrap around."""
        return total(self.terms, self.constant)


@dataclass(frozen=True, eq=False, repr=False)
class Sourced(Expr):
    """Remembers the op that it was first read from, which plays no part in what it is equal to."""

    location: Location = field(default=UNKNOWN, kw_only=True)
    hint: str | None = field(default=None, kw_only=True)
    """The name of that op's result."""


@dataclass(frozen=True, eq=False, repr=False)
class Load(Sourced):
    """An element, as it is when the statement starts."""

    buffer: Buffer
    indices: tuple[Expr, ...] = ()

    def __post_init__(self) -> None:
        vars(self).update(type=self.buffer.element)

    @property
    def parts(self) -> tuple[Expr, ...]:
        return self.indices


@dataclass(frozen=True, eq=False, repr=False)
class Apply(Sourced):
    """An op with one result and no effect, such as `arith.addf` or `math.exp`."""

    decl: OpDecl
    args: tuple[Expr, ...]
    type: Type
    attrs: DictAttr

    @property
    def name(self) -> str:
        return self.decl.name

    @property
    def parts(self) -> tuple[Expr, ...]:
        return self.args

    def attr(self, name: str) -> Any:
        """The plain value of an attribute that is present, such as a comparison's `predicate`."""
        return self.decl.attrs[name].kind.unwrap(self.attrs[name])


@dataclass(frozen=True, eq=False, repr=False)
class Choice(Sourced):
    """Computes only the side that it gives, so the other may be out of bounds. `arith.select` computes both."""

    condition: Expr
    then: Expr
    otherwise: Expr

    def __post_init__(self) -> None:
        vars(self).update(type=self.then.type)

    @property
    def parts(self) -> tuple[Expr, ...]:
        return self.condition, self.then, self.otherwise


@dataclass(frozen=True, eq=False, repr=False)
class Whole(Expr):
    """A buffer itself: as the operand of an `Effect`, or as a result of the function."""

    buffer: Buffer

    def __post_init__(self) -> None:
        vars(self).update(type=self.buffer.type)


def as_expr(expr: Expr | Value | int) -> Expr:
    return expr if isinstance(expr, Expr) else Var(expr) if isinstance(expr, Value) else Sum((), int(expr))


def total(terms: Iterable[tuple[Expr, int]], constant: int = 0) -> Expr:
    """The sum of indices, each times its coefficient, with like terms gathered."""
    gathered, constant = combination([(expr.linear, scale) for expr, scale in terms], constant)
    kept = tuple(gathered.items())
    if len(kept) == 1 and kept[0][1] == 1 and not constant:
        return kept[0][0]
    return Sum(kept, constant)


def wrapped(expr: Expr) -> Expr:
    """The index that 64-bit arithmetic gives for a sum. It makes no difference where on the way that wraps around."""
    terms, offset = expr.linear
    opened = [(term.exact if isinstance(term, Wrapped) else term, scale) for term, scale in terms.items()]
    flat = total(opened, offset).modulo_width
    return Wrapped(flat.terms, flat.constant) if isinstance(flat, Sum) and flat.terms else flat


# Expressions as Python would spell them, for messages and diagrams.

_SIGNS = {"addf": "+", "addi": "+", "subf": "-", "subi": "-", "mulf": "*", "muli": "*", "divf": "/"}
_SIGNS |= {"floordivsi": "//", "andi": "&", "ori": "|", "xori": "^"}
_CHAINS = {"+", "-"}, {"*", "/"}
"""Signs that group to the left, so that `a + b - c` needs no parentheses."""
_TESTS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}
_CALLS = {"minsi": "min", "maxsi": "max", "absf": "abs"}

_MAX_SPELLED_DEPTH = 8
"""A tree that shares its parts can be exponentially long when it is spelled out."""


def _spell(expr: Expr, depth: int = 0) -> str:
    def inner(part: Expr) -> str:
        return _spell(part, depth + 1)

    def operand(part: Expr) -> str:
        while isinstance(part, Apply) and part.name in ("arith.index_cast", "arith.extsi"):
            part = part.args[0]
        is_infix = isinstance(part, Choice) or (isinstance(part, Sum) and part.terms) or _sign_of(part)
        return f"({inner(part)})" if is_infix else inner(part)

    is_scalar = expr.type.scalar is expr.type
    if (number := single_number(expr.attribute) if isinstance(expr, Number) and is_scalar else expr.number) is not None:
        return f"{number:g}" if isinstance(number, float) else str(number)
    if depth > _MAX_SPELLED_DEPTH and expr.parts:
        return "..."
    match expr:
        case Var(value):
            return value.name or "arg"
        case Size(argument, axis):
            return f"{argument.name or 'arg'}.shape[{axis}]"
        case Whole(buffer) | Load(buffer, ()):
            return repr(buffer)
        case Load(buffer, indices):
            return f"{buffer}[{', '.join(map(inner, indices))}]"
        case Choice(condition, then, otherwise):
            return f"{operand(then)} if {inner(condition)} else {operand(otherwise)}"
        case Sum(terms, offset):
            pieces = [(scale, f"{abs(scale)} * " * (abs(scale) != 1) + operand(term)) for term, scale in terms]
            pieces += [(offset, str(abs(offset)))] if offset else []
            text = "".join(f" {'-' if scale < 0 else '+'} {piece}" for scale, piece in pieces)
            return text[3:] if text[1] == "+" else f"-{text[3:]}"
        case Apply(decl, args):
            name = decl.name.rpartition(".")[2]
            if sign := _sign_of(expr):
                is_chain = any({sign, _sign_of(args[0])} <= level for level in _CHAINS)
                return f"{inner(args[0]) if is_chain else operand(args[0])} {sign} {operand(args[1])}"
            if name in ("index_cast", "extsi"):
                return inner(args[0])
            if name == "cmpf" and expr.attr("predicate") == "uno" and args[0] is args[1]:
                return f"isnan({inner(args[0])})"
            if name == "negf":
                return f"-{operand(args[0])}"
            return f"{_CALLS.get(name, name)}({', '.join(map(inner, args))})"
    return "constant"


def _sign_of(expr: Expr) -> str | None:
    if not isinstance(expr, Apply) or not expr.name.startswith("arith."):
        return None
    return _TESTS.get(expr.attr("predicate")[-2:]) if "predicate" in expr.attrs else _SIGNS.get(expr.name[6:])
