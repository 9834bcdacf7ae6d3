"""Terms over the extended reals, where `1 / 0` is infinite and `0 / 0` is NaN: fewer ops, and when all is finite."""

from __future__ import annotations

from collections.abc import Callable, Container
from functools import partial, reduce

import numpy as np

from tensorlab.checking.proofs.reals.signs import ANY, DOMAINS, Signs, signs_of
from tensorlab.checking.proofs.terms import Term, apply, constant, subterms, translate

_ROUNDINGS = frozenset(["floor", "ceil", "trunc", "rint", "narrow"])
SMOOTH = _ROUNDINGS | {"sin", "cos", "arctan", "arcsinh", "cbrt", "erf", "erfc"}
"""Functions of which nothing is used but that each real number has one real result."""

_KEEP_INFINITY = frozenset(["add", "subtract", "multiply", "negative", "absolute", "sqrt", "log", "astype", "narrow"])
_KEEP_NAN = _KEEP_INFINITY | SMOOTH | {"inverse", "exp", "maximum", "minimum"}
_REAL = _KEEP_NAN | {"where", "copysign", "arctan2"}
_EXPONENTS = [halves / 2 for halves in range(-32, 33)]


def is_float(term: Term) -> bool:
    return term.dtype.kind not in "biu"


def sure_to_be(root: Term, finite: bool, known: Container[Term] = ()) -> set[Term]:
    """The terms that are finite, or else those that are not NaN, wherever the root is finite."""
    found, stack = set(), [root]
    while stack:
        if (term := stack.pop()) not in found and term not in known and is_float(term):
            found.add(term)
            stack += term.args if term.op in (_KEEP_INFINITY if finite else _KEEP_NAN) else ()
    return found


def _number(value: float, like: Term) -> Term:
    return constant(value, like.dtype)


def _is(term: Term, *values: float) -> bool:
    return term.op == "constant" and float(term.value) in values


_add, _exp = partial(apply, "add"), partial(apply, "exp")


def _multiply(a: Term, b: Term) -> Term:
    return b if _is(a, 1) else a if _is(b, 1) else apply("multiply", a, b)


def _log_of(value: float, like: Term) -> Term:
    """Left as a formula. A constant would be rounded."""
    return apply("negative", apply("log", apply("inverse", _number(value, like))))


class Extended:
    """Rewrites by laws that also hold for infinities and NaN, up to rounding."""

    def __init__(self, has_specials: bool = False) -> None:
        self.has_specials = has_specials
        self.real: dict[Term, Signs] = {}
        """The signs of each simplified term that is a real number for all finite inputs, as all its parts are."""
        self._simplified: dict[Term, Term] = {}
        self._seen: set[Term] = set()

    def simplified(self, root: Term) -> Term:
        return translate(root, self._step, self._simplified)

    def _step(self, term: Term, *args: Term) -> Term:
        found = self._rewritten(term.op, *args) if args and is_float(term) else None
        if term.op == "narrow" and args[0].op == "astype" and args[0].args[0].dtype == term.dtype:
            found = args[0].args[0]
        found = found or (term if args == term.args else apply(term.op, *args, dtype=term.dtype, name=term.value))
        for each in [*subterms([found], self._seen)]:
            self._seen.add(each)
            if self._is_real(each):
                self.real[each] = signs_of(each, *(self.real[arg] for arg in each.args))
        return found

    def _is_real(self, term: Term) -> bool:
        if term.op == "constant":
            return bool(np.isfinite(term.value))
        if not all(arg in self.real for arg in term.args):
            return False
        if term.op == "input" and is_float(term):
            return not self.has_specials
        if term.op in DOMAINS:
            return self.real[term.args[0]] <= DOMAINS[term.op]
        return term.op in _REAL or not is_float(term)

    def _rewritten(self, op: str, *args: Term) -> Term | None:
        if op in _FORMULAS:
            return _FORMULAS[op](*args)
        infinite = [arg for arg in args if _is(arg, np.inf, -np.inf)]
        others = [arg for arg in args if arg not in infinite]
        match op, args:
            case "maximum" | "minimum", _ if infinite and _is(infinite[0], -np.inf if op == "maximum" else np.inf):
                return args[args[0] is infinite[0]]
            case "add" | "subtract", (a, b) if len(infinite) == 1 and others[0] in self.real:
                return a if a in infinite else b if op == "add" else apply("negative", b)
            case "power", (x, y) if _is(y, *_EXPONENTS):
                return _power(x, float(y.value))
            case "exp", (x,) if x.op == "log":
                return _power(apply("sqrt", x.args[0]), 2)
            case "power", (x, y) if self.real.get(x, ANY) == {1} and y in self.real:
                return _exp(_multiply(y, apply("negative", apply("log", _inverse(x)))))
            case "where", (test, a, b) if a.op == "constant" and np.isnan(a.value) and self._finds_no_nan(test):
                return b
        return None

    def _finds_no_nan(self, test: Term) -> bool:
        """Such a test only passes a NaN on. One that replaces it must stay, since an input may be NaN."""
        stack = [test]
        while stack:
            if (term := stack.pop()).op == "bitwise_or":
                stack += term.args
            elif term.op != "invert" or term not in self.real or tested_for_nan(term.args[0]) is None:
                return False
        return True


def tested_for_nan(term: Term) -> Term | None:
    """The `x` of `x == x`."""
    return term.args[0] if term.op == "equal" and term.args[0] is term.args[1] else None


def _inverse(root: Term) -> Term:
    """Factor by factor, so that each is known not to be zero wherever the whole is."""
    inverses: dict[Term, Term] = {}
    stack = [root]
    while stack:
        x = stack[-1]
        if x.op in ("multiply", "negative") and (missing := [arg for arg in x.args if arg not in inverses]):
            stack += missing
        elif x.op in ("multiply", "negative"):
            inverses[stack.pop()] = apply(x.op, *(inverses[arg] for arg in x.args))
        else:
            inverses[stack.pop()] = x.args[0] if x.op == "inverse" else apply("inverse", x)
    return inverses[root]


def _power(x: Term, exponent: float) -> Term:
    if not exponent:
        return _number(1, x)
    root, count = (x, abs(exponent)) if exponent % 1 == 0 else (apply("sqrt", x), abs(2 * exponent))
    product = reduce(_multiply, [root] * int(count))
    return product if exponent > 0 else _inverse(product)


def _hyperbolic(op: str, x: Term) -> Term:
    return _multiply(apply(op, _exp(x), _exp(apply("negative", x))), _number(0.5, x))


def _tanh(x: Term) -> Term:
    below = _add(_exp(_multiply(x, _number(2, x))), _number(1, x))
    return apply("subtract", _number(1, x), _multiply(_number(2, x), _inverse(below)))


_FORMULAS: dict[str, Callable[..., Term]] = {
    "multiply": _multiply,
    "divide": lambda a, b: _multiply(a, _inverse(b)),
    "reciprocal": _inverse,
    "fma": lambda a, b, c: _add(_multiply(a, b), c),
    "expm1": lambda x: apply("subtract", _exp(x), _number(1, x)),
    "log1p": lambda x: apply("log", _add(x, _number(1, x))),
    "exp2": lambda x: _exp(_multiply(x, _log_of(2, x))),
    "log2": lambda x: _multiply(apply("log", x), _inverse(_log_of(2, x))),
    "log10": lambda x: _multiply(apply("log", x), _inverse(_log_of(10, x))),
    "sinh": partial(_hyperbolic, "subtract"),
    "cosh": partial(_hyperbolic, "add"),
    "tanh": _tanh,
}
