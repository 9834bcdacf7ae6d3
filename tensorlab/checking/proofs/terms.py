"""Terms: formulas for single numbers. Equal terms are one object, so what two programs compute alike is shared.

The `op` of a term is one of these:

| `op` | `args` | `value` |
|---|---|---|
| `constant` | | A NumPy scalar |
| `input` | | Any name, such as `(argument, position)` |
| `call` | The arguments of a function of which nothing is known | Any name for the function |
| `where` | A condition, and what to give if it holds and if not | |
| `narrow` | A float that a program rounds to fewer digits on purpose, which counts even over the reals | |
| `astype`, `view` | A number to convert, or whose bits to read | |
| `agrees` | A float that the first program gives, and what the second gives in its place | |
| `poison` | A condition, and a number that is poison if it holds | |
| The name of a ufunc, or else of a row of the scalar table, such as `erf` | Of one dtype | |

Ufuncs mean what they do in NumPy, and for `maximum` and `minimum` -0.0 is less than 0.0. The only comparisons are
`equal`, `less` and `less_equal`. On booleans there are only `bitwise_and`, `bitwise_or`, `bitwise_xor` and `invert`.
The dtype `object` is that of Python's integers, which do not wrap.
`poison` is always outermost, so a decider never meets it.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Sequence
from functools import reduce
from typing import Any, TypeVar
from weakref import WeakValueDictionary
from zlib import crc32

import numpy as np

T = TypeVar("T")
DType = np.dtype[Any]
BOOL, BYTE = np.dtype(bool), np.dtype(np.int8)

_TESTS = frozenset(["equal", "less", "less_equal", "agrees", "isnan", "isinf", "signbit"])
_COMMUTATIVE = frozenset(["add", "multiply", "equal", "maximum", "minimum", "bitwise_and", "bitwise_or", "bitwise_xor"])


class Term:
    """Make one with the functions below, and compare with `is`."""

    __slots__ = ("__weakref__", "args", "digest", "dtype", "op", "value")

    def __init__(self, op: str, dtype: DType, args: tuple[Term, ...], value: Any) -> None:
        self.op, self.dtype, self.args, self.value = op, dtype, args, value
        self.digest: int = hash((crc32((op if args else str(value)).encode()), *[arg.digest for arg in args]))
        """For sorting. Unlike an address, it is the same in every run."""

    def __repr__(self) -> str:
        inner = ", ".join(f"{arg.op}(...)" if arg.args else repr(arg) for arg in self.args)
        return f"{self.op}({inner})" if self.args else str(self.value)


_terms: WeakValueDictionary[Hashable, Term] = WeakValueDictionary()


def _interned(op: str, dtype: DType, args: tuple[Term, ...] = (), value: Any = None) -> Term:
    key = op, dtype, args, value.tobytes() if isinstance(value, np.generic) else value
    if (term := _terms.get(key)) is None:
        term = _terms[key] = Term(op, dtype, args, value)
    return term


def constant(number: Any, dtype: DType | None = None) -> Term:
    array = np.asarray(number, dtype)
    return _interned("constant", array.dtype, value=array[()])


def unknown(name: Hashable, dtype: DType) -> Term:
    return _interned("input", dtype, value=name)


TRUE, FALSE = constant(True), constant(False)


def apply(op: str, *args: Term, dtype: DType | None = None, name: Hashable = None) -> Term:
    """The term for an op. `astype`, `view` and `call` need the `dtype` of the result, and `call` a `name`."""
    if any(arg.op == "poison" for arg in args):
        conditions, values = zip(*map(split_poison, args), strict=True)
        if op == "where":  # The side that is not chosen does no harm.
            conditions = conditions[0], apply("where", values[0], *conditions[1:])
        return poison(any_of(conditions), apply(op, *values, dtype=dtype, name=name))
    if dtype is None:
        dtype = BOOL if op in _TESTS else args[-1].dtype
    if op in _COMMUTATIVE and args[0].digest > args[1].digest:
        args = args[::-1]
    return _folded(op, args, dtype) or _simplified(op, args, dtype) or _interned(op, dtype, args, name)


def rebuilt(term: Term, *args: Term) -> Term:
    """With other arguments."""
    return apply(term.op, *args, dtype=term.dtype, name=term.value) if args else term


def _folded(op: str, args: tuple[Term, ...], dtype: DType) -> Term | None:
    if not all(isinstance(arg.value, np.generic) for arg in args) or dtype.kind == "O":
        return None
    values = [arg.value for arg in args]
    if op in ("maximum", "minimum") and dtype.kind not in "iu" and values[0] == values[1]:
        return args[bool(np.signbit(values[0])) == (op == "maximum")]
    with np.errstate(all="ignore"):
        if op in ("astype", "view"):
            return constant(getattr(values[0], op)(dtype))
        return constant(getattr(np, op)(*values), dtype) if hasattr(np, op) else None


def _simplified(op: str, args: tuple[Term, ...], dtype: DType) -> Term | None:
    """By laws that hold for every value. They keep conditions small, above all those that are never true."""
    match op, args:
        case "where", (condition, a, b) if condition.op == "constant" or a is b:
            return b if condition is FALSE else a
        case "astype" | "view", (x,) if x.dtype == dtype:
            return x
        case "invert", (x,) if x.op == "invert":
            return x.args[0]
        case "bitwise_and" | "bitwise_or", (a, b) if dtype == BOOL:
            neutral, absorbing = (TRUE, FALSE) if op == "bitwise_and" else (FALSE, TRUE)
            if absorbing in args or any(x.op == "invert" and x.args[0] in args for x in args):
                return absorbing
            return b if a is neutral or a is b else a if b is neutral else None
        case "equal" | "less_equal" | "less", (a, b) if a is b and a.dtype.kind in "iuO":
            return FALSE if op == "less" else TRUE
    return None


# Bytes. All that is known of those of a number is that together they are the number.


def byte_of(term: Term, at: int) -> Term:
    if term.op == "constant":
        return constant(np.array([term.value]).view(BYTE)[at])
    return apply("call", term, dtype=BYTE, name=("byte", at))


def from_bytes(dtype: DType, *parts: Term) -> Term:
    if all(part.op == "constant" for part in parts):
        return constant(np.array([part.value for part in parts]).view(dtype)[0])
    whole = parts[0].args[0] if parts[0].op == "call" else None
    if whole and parts == tuple(byte_of(whole, at) for at in range(whole.dtype.itemsize)):
        return apply("view", whole, dtype=dtype)
    return apply("call", *parts, dtype=dtype, name=("bytes",))


# Conditions.


def negation(condition: Term) -> Term:
    return apply("invert", condition)


def difference(first: Term, second: Term) -> Term:
    if first.dtype == BOOL:
        return apply("bitwise_xor", first, second)
    return negation(apply("equal" if first.dtype.kind in "iu" else "agrees", first, second))


def all_of(conditions: Iterable[Term]) -> Term:
    return reduce(lambda a, b: apply("bitwise_and", a, b), dict.fromkeys(conditions), TRUE)


def any_of(conditions: Iterable[Term]) -> Term:
    return reduce(lambda a, b: apply("bitwise_or", a, b), dict.fromkeys(conditions), FALSE)


def poison(condition: Term, term: Term) -> Term:
    """The term, which is now also poison where the condition holds, or is itself poison."""
    if condition is FALSE:
        return term
    before, value = split_poison(term)
    return _interned("poison", term.dtype, (any_of([before, *split_poison(condition)]), value))


def split_poison(term: Term) -> tuple[Term, Term]:
    """When a term is poison, and its value otherwise."""
    return (term.args[0], term.args[1]) if term.op == "poison" else (FALSE, term)


# Walking. Neither function recurses, since a long loop makes a deep term.


def subterms(roots: Iterable[Term], known: Container[Term] = ()) -> Iterator[Term]:
    """Each once, after its arguments. It does not enter those that are `known`."""
    seen: set[Term] = set()
    stack = [(root, False) for root in reversed([*roots])]
    while stack:
        term, is_ready = stack.pop()
        if is_ready:
            yield term
        elif term not in seen and term not in known:
            seen.add(term)
            stack += [(term, True), *((arg, False) for arg in reversed(term.args))]


def form_of(roots: Sequence[Term]) -> Hashable:
    """The same for terms that differ only in the names of their inputs."""
    numbers = {term: number for number, term in enumerate(subterms(roots))}
    rows = [
        x if x.op == "constant" else (x.op, x.dtype, x.args and x.value, *map(numbers.get, x.args)) for x in numbers
    ]
    return *rows, *map(numbers.get, roots)


def translate(root: Term, rule: Callable[..., T], done: dict[Term, T]) -> T:
    """`rule(term, *translated_arguments)`, from the leaves up. `done` keeps the results."""
    for term in subterms([root], done):
        done[term] = rule(term, *[done[arg] for arg in term.args])
    return done[root]
